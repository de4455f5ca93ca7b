"""Several nodes at once: what fits them all, and what two of them share."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hetvec.models.paths.steps import Step
from hetvec.ui.data.atlas import Atlas, Node, top

_IS_A = ("isa", "subclassof")
_NARROWER_LEVELS = 3
_FOCUS = 0.1


class Match(NamedTuple):
    """`through` is the chosen node itself, or a narrower kind of it."""

    chosen: Node
    through: Node
    step: Step


class Fit(NamedTuple):
    """`score` lies between 0 and 1. The node has `of` links of the types that could match."""

    node: Node
    score: float
    matches: list[Match]
    of: int


class Overlap(NamedTuple):
    """Two nodes' neighbours over one step, as node numbers."""

    step: Step
    only_first: np.ndarray
    shared: np.ndarray
    only_second: np.ndarray


def fitting_labels(atlas: Atlas, chosen: Sequence[Node]) -> list[str]:
    """The labels that the chosen nodes are linked to, the most linked first."""
    links: Counter[str] = Counter()
    for node in chosen:
        for step in atlas.steps_from(node.label):
            if not _is_hierarchy(step):
                links[step.end] += len(atlas.neighbours(node, step))
    return [label for label, _ in links.most_common()]


def best_fits(atlas: Atlas, chosen: Sequence[Node], label: str, count: int) -> list[Fit]:
    """Rank a label's nodes by the share of the chosen nodes that they are linked to.

    A chosen node that few are linked to weighs more. A node with many other links of the same
    types loses a little, since it would match many choices.
    """
    size = len(atlas.graph.nodes[label])
    shares, matched, whole = np.zeros(size), np.zeros(size), 0.0
    links = []
    for node in chosen:
        kinds = _with_narrower(atlas, node)
        linked = np.zeros(size, bool)
        for step, matrix in atlas.paths.steps.items():
            if (step.start, step.end) == (node.label, label) and not _is_hierarchy(step):
                edges = matrix[kinds].tocoo()
                linked[edges.col] = True
                links.append((node, step, kinds[edges.row], edges.col))
        weight = np.log1p(size / max(linked.sum(), 1))
        shares += weight * linked
        matched += linked
        whole += weight
    shares[[node.row for node in chosen if node.label == label]] = 0
    degrees = np.zeros(size, np.int64)
    for step in {step for _, step, _, _ in links}:
        degrees += np.diff(atlas.paths.steps[step.back].indptr)
    scores = shares / whole * np.minimum(matched / np.maximum(degrees, 1), 1) ** _FOCUS
    scores[shares == 0] = np.nan
    return [
        Fit(
            atlas.at(label, row),
            float(scores[row]),
            [
                Match(node, atlas.at(node.label, through[0]), step)
                for node, step, kinds, rows in links
                if len(through := kinds[rows == row])
            ],
            int(degrees[row]),
        )
        for row in top(scores, count)
    ]


def overlaps(atlas: Atlas, first: Node, second: Node) -> list[Overlap]:
    """By step, the most shared first. A rarer shared neighbour says more, so it comes first."""
    found = []
    for step in atlas.steps:
        mine, theirs = atlas.neighbours(first, step), atlas.neighbours(second, step)
        both = np.intersect1d(mine, theirs, assume_unique=True)
        if len(mine) or len(theirs):
            own = (np.setdiff1d(each, both, assume_unique=True) for each in (mine, theirs))
            only_first, only_second = (x[np.argsort(-atlas.degrees[x], stable=True)] for x in own)
            shared = both[np.argsort(atlas.degrees[both], stable=True)]
            found.append(Overlap(step, only_first, shared, only_second))
    return sorted(found, key=lambda overlap: -len(overlap.shared))


def _with_narrower(atlas: Atlas, node: Node) -> np.ndarray:
    """A node's row, and then those of its kinds: a dry cough is a cough."""
    found = level = np.array([node.row])
    downs = [
        matrix
        for step, matrix in atlas.paths.steps.items()
        if step.start == node.label and _is_hierarchy(step) and not step.forward
    ]
    for _ in range(_NARROWER_LEVELS if downs else 0):
        level = np.setdiff1d(np.concatenate([down[level].indices for down in downs]), found)
        found = np.concatenate([found, level])
    return found


def _is_hierarchy(step: Step) -> bool:
    return step.start == step.end and step.relation.type.casefold().replace("_", "") in _IS_A
