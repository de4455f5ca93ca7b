"""Where each node can go in one step of a metapath."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numba import njit

from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Relation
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
    bases, parts, lists = {}, [], 0
    for step in steps:
        bases[step] = lists - graph.offsets[step.source]
        for relation in dict.fromkeys(step.forward + step.backward):
            edges, mass = graph.edges[relation], weights[relation]
            along, against = relation in step.forward, relation in step.backward
            shifts = lists, graph.offsets[step.target]
            if along:
                parts.append((edges.source, edges.target, mass, True, *shifts))
            if against:
                # A self-loop is one edge, and going along it has already counted it.
                parts.append((edges.target, edges.source, mass, not along, *shifts))
        lists += len(graph.nodes[step.source])

    indptr = np.zeros(lists + 2, np.int64)
    for part in parts:
        _count(*part, indptr[2:])
    np.cumsum(indptr, out=indptr)
    items = np.empty(indptr[-1], np.int32)
    weighted = any(len(mass) for mass in weights.values())
    masses = np.ones(len(items) if weighted else 0, np.float32)
    for part in parts:
        _fill(*part, indptr[1:], items, masses)
    return make_choices(indptr[:-1], items, masses if weighted else None), bases


def edge_weights(graph: Graph, relation: Relation, name: str) -> np.ndarray:
    """A relation's weights, or an empty array if it has none.

    They are scaled to a mean of 1, which is also what an edge without a value gets, so that
    relations in different units can pool.
    """
    column = graph.edges[relation].properties.get(name)
    if column is None or column.null_count == len(column):
        return np.empty(0, np.float32)
    advice = 'Set weight="" to ignore weights, or name another property.'
    try:
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{name!r} on {relation} is no number: {error}. {advice}") from None
    if bad := np.count_nonzero((values < 0) | np.isinf(values)):
        raise InputError(f"{bad:,} {relation} edges have a negative or infinite {name!r}. {advice}")
    known = ~np.isnan(values)
    mean = values[known].mean() if known.any() else 1
    return np.where(known, values / (mean or 1), 1).astype(np.float32)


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
