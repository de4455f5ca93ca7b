"""Neighbours and values that nearly give a class away, as a fatal reaction does an outcome.

They may be fair evidence, so they stay. The run names them, and gives the score without them too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import bdtrc

from hetvec.graph.features.conventions import why_no_input
from hetvec.graph.graph import Graph
from hetvec.graph.naming import node_names
from hetvec.models.base import ClassProblem
from hetvec.models.paths.steps import Step
from hetvec.tasks.records.joins import step_ends
from hetvec.tasks.restating import Property, descriptions, value_matrix, without

_FEWEST_NODES = 10
_LEAST_PRECISION = 0.9
_LEAST_COVERAGE = 0.1
# Where a class is the usual one, so is a value that comes with it.
_MOST_CHANCE = 1e-5
_ERRORS_LEFT = 0.25


@dataclass(frozen=True)
class Giveaway:
    """Of the training `nodes` that have value or neighbour number `column`, `right` are `of`."""

    holder: str | Step
    column: int
    text: str
    of: str
    nodes: int
    right: int

    def __str__(self) -> str:
        return f"{self.text} gives {self.of!r} for {self.right:,} of {self.nodes:,} nodes"


def find_giveaways(graph: Graph, problem: ClassProblem) -> list[Giveaway]:
    """Those that the training rows show, the one that tells of most nodes first."""
    truth = csr_array(problem.train_targets, dtype=np.float32)
    sizes, found = problem.train_targets.sum(axis=0), []
    for holder, values in descriptions(graph, problem.label):
        if isinstance(holder, str) and why_no_input(graph, problem.label, holder):
            continue
        values = values[problem.train]
        together = (values.T @ truth).tocoo()
        column, of, right = together.row, together.col, together.data.astype(int)
        nodes, usual = values.sum(axis=0)[column].astype(int), sizes[of] / len(problem.train)
        telling = np.flatnonzero(
            (right >= np.maximum(_FEWEST_NODES, _LEAST_COVERAGE * sizes[of]))
            & (right >= _LEAST_PRECISION * nodes)
            & (nodes - right <= _ERRORS_LEFT * (1 - usual) * nodes)
        )
        telling = telling[bdtrc(right[telling] - 1, nodes[telling], usual[telling]) < _MOST_CHANCE]
        texts = _texts(graph, problem.label, holder, column[telling]) if len(telling) else []
        found += [
            Giveaway(
                holder,
                int(column[at]),
                text,
                problem.classes[of[at]],
                int(nodes[at]),
                int(right[at]),
            )
            for at, text in zip(telling, texts, strict=True)
        ]
    return sorted(found, key=lambda each: (-each.right, each.text))


def without_giveaways(graph: Graph, label: str, found: Sequence[Giveaway]) -> Graph:
    """A gap would tell as much, so a property goes whole, as does a relation to one neighbour."""
    for holder in dict.fromkeys(each.holder for each in found):
        if isinstance(holder, str):
            graph = without(graph, [Property(label, holder)])
            continue
        own, other = step_ends(graph, holder)
        kept = ~np.isin(other, [each.column for each in found if each.holder == holder])
        kept &= np.bincount(own, minlength=1).max() > 1
        graph = graph.with_edges(holder.relation, graph.edges[holder.relation].where(kept))
    return graph


def _texts(graph: Graph, label: str, holder: str | Step, columns: np.ndarray) -> list[str]:
    if isinstance(holder, str):
        values = value_matrix(graph.nodes[label].properties[holder])[1].take(columns)
        return [f"{holder} = {str(value)[:80]!r}" for value in values.to_pylist()]
    names = node_names(graph.nodes[holder.end]).take(columns).to_pylist()
    return [f"{holder.relation.type} {holder.end} {name[:80]!r}" for name in names]
