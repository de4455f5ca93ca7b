"""Walks whose next step depends on the last node alone: along metapaths, or over a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.graph import Graph
from hetvec.models.walks.choices import Choices, choose, make_choices, random_bits
from hetvec.models.walks.corpus import END, GraphWalks, shuffled_starts
from hetvec.models.walks.metapaths import Metapath, Step, parse_metapath, propose_metapaths
from hetvec.models.walks.steps import step_choices

# How many neighbours a step tries, looking for one from which the metapath can go on.
TRIES = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Walks(GraphWalks):
    """First-order walks, which a GPU can make too.

    `menus` lists each node's metapaths. `bases[metapath, position]` plus a node's index is its
    list in `neighbours` for the step that leaves that position.
    """

    menus: Choices
    bases: np.ndarray
    metapaths: Sequence[Metapath] = ()

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.empty((count, self.length), np.int32)
        _walk(walks, first, self.seed, self.starts, self.menus, self.neighbours, self.bases)
        return walks

    def around(self, nodes: np.ndarray, length: int) -> Self:
        return replace(super().around(nodes, length), bases=self.bases[:, :length].copy())


def uniform_walks(
    matrix: csr_array, length: int, seed: int, repeats: np.ndarray | None = None
) -> Walks:
    """Walks over a square matrix whose entries are positive weights.

    Each row is among the starts `repeats` times; by default once, if it has an entry.
    """
    nodes = matrix.shape[0]
    starts, seed = shuffled_starts(np.diff(matrix.indptr) > 0 if repeats is None else repeats, seed)
    equal = matrix.data.min() == matrix.data.max()
    return Walks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=make_choices(matrix.indptr, matrix.indices, None if equal else matrix.data),
        step_bases={range(nodes): [0]},
        menus=make_choices(np.arange(nodes + 1), np.zeros(nodes, np.int32), np.ones(nodes)),
        bases=np.zeros((1, length), np.int64),
    )


def metapath_walks(
    graph: Graph, texts: Sequence[str], length: int, weight: str, seed: int, anywhere: bool = False
) -> Walks:
    """Walks along the given metapaths or, given none, along those that the schema suggests.

    They start on a metapath's first label or, with `anywhere`, on any of its labels.
    """
    relations = [relation for relation, edges in graph.edges.items() if len(edges)]
    if not relations:
        raise InputError("The graph has no edges, so there is nothing to walk along.")
    metapaths = [parse_metapath(text, graph.nodes, relations) for text in texts]
    if anywhere:
        metapaths = [
            path._replace(steps=path.steps[turn:] + path.steps[:turn])
            for path in metapaths
            for turn in range(len(path.steps))
        ]
    needed = metapaths or propose_metapaths(relations, lambda _: 0)
    steps = list(dict.fromkeys(step for metapath in needed for step in metapath.steps))
    neighbours, bases = step_choices(graph, steps, weight)

    def lists(step: Step) -> np.ndarray:
        span = graph.span(step.source)
        return neighbours.indptr[bases[step] + span.start : bases[step] + span.stop + 1]

    def able_rows(path: Metapath) -> np.ndarray:
        first = lists(path.steps[0])
        if len(path.steps) <= 2:
            return np.flatnonzero(np.diff(first))
        return np.flatnonzero(_lead_on(first, neighbours, bases[path.steps[1]]))

    metapaths = metapaths or propose_metapaths(relations, lambda s: _perplexity(np.diff(lists(s))))
    menus = _menus(graph, metapaths, [able_rows(path) for path in metapaths])
    if not len(menus.items):
        raise InputError(
            f"No node can follow {' or '.join(path.text for path in metapaths)}: the edges do "
            "not join up that way, or all have weight 0."
        )
    table = np.array([np.resize([bases[s] for s in path.steps], length) for path in metapaths])
    by_label: dict[range, list[int]] = {}
    for step, base in bases.items():
        by_label.setdefault(range(graph.num_nodes)[graph.span(step.source)], []).append(base)
    starts, seed = shuffled_starts(np.diff(menus.indptr) > 0, seed)
    return Walks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=neighbours,
        step_bases=by_label,
        menus=menus,
        bases=table,
        metapaths=metapaths,
    )


def _perplexity(degrees: np.ndarray) -> float:
    shares = degrees[degrees > 0] / max(degrees.sum(), 1)
    return round(float(np.exp(-(shares * np.log(shares)).sum())))


def _menus(graph: Graph, metapaths: Sequence[Metapath], rows: Sequence[np.ndarray]) -> Choices:
    """The metapaths that each node can begin: half its walks for short ones, half for long."""
    sizes = list(map(len, rows))
    nodes = np.concatenate(
        [graph.offsets[path.steps[0].source] + r for path, r in zip(metapaths, rows, strict=True)]
    )
    halves = 2 * nodes + np.repeat([len(path.steps) > 2 for path in metapaths], sizes)
    shares = 1 / np.bincount(halves)[halves]
    order = np.argsort(nodes, kind="stable")
    indptr = np.append(0, np.bincount(nodes, minlength=graph.num_nodes).cumsum())
    return make_choices(indptr, np.repeat(np.arange(len(metapaths)), sizes)[order], shares[order])


@njit(inline="always")
def _can_step(neighbours: Choices, row: int) -> bool:
    return neighbours.indptr[row + 1] > neighbours.indptr[row]


@njit(nogil=True, cache=True)
def _lead_on(lists: np.ndarray, neighbours: Choices, next_base: int) -> np.ndarray:
    """For each list, whether it holds a node that can take the next step."""
    found = np.zeros(len(lists) - 1, np.bool_)
    for row in range(len(found)):
        for slot in range(lists[row], lists[row + 1]):
            if _can_step(neighbours, next_base + neighbours.items[slot]):
                found[row] = True
                break
    return found


@njit(nogil=True, cache=True, error_model="numpy")
def _walk(
    walks: np.ndarray,
    first: int,
    seed: int,
    starts: np.ndarray,
    menus: Choices,
    neighbours: Choices,
    bases: np.ndarray,
) -> None:
    count, length = walks.shape
    paths = np.empty(count, np.int32)
    for w in range(count):
        walks[w, 0] = starts[(first + w) % len(starts)]
        paths[w] = choose(menus, walks[w, 0], random_bits(seed, (first + w) * length * TRIES))
    # All walks take a step before any takes the next, so that their cache misses overlap.
    for position in range(1, length):
        for w in range(count):
            here, node = walks[w, position - 1], END
            row = bases[paths[w], position - 1] + here
            if here != END and _can_step(neighbours, row):
                counter = ((first + w) * length + position) * TRIES
                for attempt in range(TRIES):
                    node = choose(neighbours, row, random_bits(seed, counter + attempt))
                    if _can_step(neighbours, bases[paths[w], position] + node):
                        break
            walks[w, position] = node
