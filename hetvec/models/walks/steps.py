"""Where each node can go in one step of a metapath."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from hetvec.graph.graph import Graph, Relation
from hetvec.models.adjacency import edge_weights
from hetvec.models.kernels import kernel
from hetvec.models.parallel import in_parallel
from hetvec.models.walks.choices import Choices, make_choices
from hetvec.models.walks.metapaths import Step


def step_choices(
    graph: Graph, steps: Sequence[Step], weight: str
) -> tuple[Choices, dict[Step, int]]:
    """All steps' neighbour lists end to end. A node's list is at `bases[step]` plus its index.

    Parallel edges and relations pool, so a neighbour joined twice is twice as likely.
    """
    relations = {relation for step in steps for relation in step.forward + step.backward}
    weights = {relation: edge_weights(graph, relation, weight) for relation in relations}
    sizes = [len(graph.nodes[step.source]) for step in steps]
    firsts = dict(zip(steps, accumulate(sizes, initial=0), strict=False))
    # Filling a list moves its cursor to its end, so the cursors stand one place late in `indptr`.
    indptr = np.zeros(sum(sizes) + 2, np.int64)
    for step, first in firsts.items():
        for source, _, _ in _usable_edges(graph, step, weights):
            np.add.at(indptr[first + 2 :], source, 1)
    np.cumsum(indptr, out=indptr)
    items = np.empty(indptr[-1], np.int32)
    weighted = any(len(mass) for mass in weights.values())
    masses = np.ones(len(items) if weighted else 0, np.float32)

    def fill(step: Step) -> None:
        for edges in _usable_edges(graph, step, weights):
            _fill(*edges, graph.offsets[step.target], indptr[firsts[step] + 1 :], items, masses)

    list(in_parallel(fill, steps))
    bases = {step: first - graph.offsets[step.source] for step, first in firsts.items()}
    return make_choices(indptr[:-1], items, masses if weighted else None), bases


def _usable_edges(
    graph: Graph, step: Step, weights: Mapping[Relation, np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The rows that a step's edges leave and reach, and any weights, a relation at a time."""
    for relation in dict.fromkeys(step.forward + step.backward):
        source, target = graph.edges[relation].source, graph.edges[relation].target
        mass = weights[relation]
        kept = mass > 0 if len(mass) else np.ones(len(source), bool)
        if relation in step.forward:
            yield source[kept], target[kept], mass[mass > 0]
            # A self-loop is one edge, and going along it has counted it.
            kept &= source != target
        if relation in step.backward:
            yield target[kept], source[kept], mass[kept] if len(mass) else mass


@kernel
def _fill(
    source: np.ndarray,
    target: np.ndarray,
    mass: np.ndarray,
    first_node: int,
    cursors: np.ndarray,
    items: np.ndarray,
    masses: np.ndarray,
) -> None:
    for i in range(len(source)):
        slot = cursors[source[i]]
        cursors[source[i]] += 1
        items[slot] = first_node + target[i]
        if len(mass):
            masses[slot] = mass[i]
