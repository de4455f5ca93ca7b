"""Ego-splitting (Epasto, Lattanzi and Paes Leme, KDD 2017): a persona for each circle of a node."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array


def persona_graph(matrix: csr_array, smallest: int) -> tuple[csr_array, np.ndarray]:
    """The graph among personas, which has the same edges, and the node that each belongs to.

    A node's circles are the components of the graph among its neighbours. Those with fewer than
    `smallest` neighbours share one persona. A loop goes with the circle of lone neighbours.
    """
    nodes = matrix.shape[0]
    rows = np.repeat(np.arange(nodes, dtype=np.int32), np.diff(matrix.indptr))
    # A *slot* is a position in `matrix.indices`: one end of an edge.
    mirrors = np.argsort(matrix.indices, kind="stable")
    rank = np.argsort(np.argsort(np.diff(matrix.indptr), kind="stable"))
    upward = np.flatnonzero(rank[rows] < rank[matrix.indices])
    starts = np.searchsorted(rows[upward], np.arange(nodes + 1))
    circles = _circles(starts, upward, matrix.indices[upward], mirrors)
    small = (np.bincount(circles)[circles] < smallest) | (rows == matrix.indices)
    keys = rows * np.int64(matrix.nnz + 1) + np.where(small, matrix.nnz, circles)
    _, first, personas = np.unique(keys, return_index=True, return_inverse=True)
    ends = personas.astype(np.int32), personas[mirrors].astype(np.int32)
    return csr_array((matrix.data, ends), shape=(len(first), len(first))), rows[first]


@njit(inline="always")
def _root(parents: np.ndarray, slot: int) -> int:
    while parents[slot] != slot:
        parents[slot] = parents[parents[slot]]
        slot = parents[slot]
    return slot


@njit(nogil=True, cache=True)
def _circles(
    starts: np.ndarray, slots: np.ndarray, others: np.ndarray, mirrors: np.ndarray
) -> np.ndarray:
    """For each slot, one that stands for its circle. A triangle joins two slots at each corner.

    Only edges towards a higher degree are followed, so the time is O(edges^1.5) at worst.
    """
    parents = np.arange(len(mirrors))
    slot_of = np.full(len(starts), -1)
    for u in range(len(starts) - 1):
        for at in range(starts[u], starts[u + 1]):
            slot_of[others[at]] = slots[at]
        for at in range(starts[u], starts[u + 1]):
            v, uv = others[at], slots[at]
            for onward in range(starts[v], starts[v + 1]):
                vw, uw = slots[onward], slot_of[others[onward]]
                if uw >= 0:
                    for one, other in ((uv, uw), (mirrors[uv], vw), (mirrors[uw], mirrors[vw])):
                        parents[_root(parents, one)] = _root(parents, other)
        for at in range(starts[u], starts[u + 1]):
            slot_of[others[at]] = -1
    for slot in range(len(parents)):
        parents[slot] = _root(parents, slot)
    return parents
