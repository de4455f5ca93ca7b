"""Where each node can go in one step of a metapath."""

from collections.abc import Callable, Sequence

import numpy as np
from numba import njit

from hetvec.graph.graph import Graph
from hetvec.models.adjacency import edge_weights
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
    bases, lists = {}, 0
    parts: dict[Step, list[tuple]] = {step: [] for step in steps}
    for step, own in parts.items():
        bases[step] = lists - graph.offsets[step.source]
        for relation in dict.fromkeys(step.forward + step.backward):
            edges, mass = graph.edges[relation], weights[relation]
            along, against = relation in step.forward, relation in step.backward
            shifts = lists, graph.offsets[step.target]
            if along:
                own.append((edges.source, edges.target, mass, True, *shifts))
            if against:
                # A self-loop is one edge, and going along it has already counted it.
                own.append((edges.target, edges.source, mass, not along, *shifts))
        lists += len(graph.nodes[step.source])

    def run(kernel: Callable[..., object], *outputs: np.ndarray) -> None:
        """Steps fill lists of their own, so they can run side by side."""
        list(in_parallel(lambda own: [kernel(*part, *outputs) for part in own], parts.values()))

    indptr = np.zeros(lists + 2, np.int64)
    run(_count, indptr[2:])
    np.cumsum(indptr, out=indptr)
    items = np.empty(indptr[-1], np.int32)
    weighted = any(len(mass) for mass in weights.values())
    masses = np.ones(len(items) if weighted else 0, np.float32)
    run(_fill, indptr[1:], items, masses)
    return make_choices(indptr[:-1], items, masses if weighted else None), bases


@njit(inline="always")
def _usable(source: np.ndarray, target: np.ndarray, mass: np.ndarray, loops: bool, i: int) -> bool:
    return (loops or source[i] != target[i]) and (len(mass) == 0 or mass[i] > 0)


@njit(nogil=True, cache=True)
def _count(
    source: np.ndarray,
    target: np.ndarray,
    mass: np.ndarray,
    loops: bool,
    first_list: int,
    first_node: int,
    counts: np.ndarray,
) -> None:
    for i in range(len(source)):
        counts[first_list + source[i]] += _usable(source, target, mass, loops, i)


@njit(nogil=True, cache=True)
def _fill(
    source: np.ndarray,
    target: np.ndarray,
    mass: np.ndarray,
    loops: bool,
    first_list: int,
    first_node: int,
    cursors: np.ndarray,
    items: np.ndarray,
    masses: np.ndarray,
) -> None:
    for i in range(len(source)):
        if _usable(source, target, mass, loops, i):
            slot = cursors[first_list + source[i]]
            cursors[first_list + source[i]] += 1
            items[slot] = first_node + target[i]
            if len(mass):
                masses[slot] = mass[i]
