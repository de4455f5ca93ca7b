"""Shrink a graph by merging pairs of nodes: first those around one hub, then those on an edge."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array


def hierarchy(matrix: csr_array, smallest: int) -> list[tuple[np.ndarray, csr_array]]:
    """Ever coarser graphs, until few nodes have an edge. Each comes with the node that every node
    of the graph before it became.
    """
    levels = []
    matrix = merged(matrix, np.arange(matrix.shape[0]))
    while np.count_nonzero(np.diff(matrix.indptr)) > smallest:
        stars = _groups(matrix, by_hub=True)
        matrix = merged(matrix, stars)
        pairs = _groups(matrix, by_hub=False)
        matrix = merged(matrix, pairs)
        if matrix.nnz:
            levels.append((pairs[stars], matrix))
    return levels


def merged(matrix: csr_array, groups: np.ndarray) -> csr_array:
    """The graph among the groups. Weights add up, and edges inside a group go."""
    edges = matrix.tocoo()
    rows, columns = groups[edges.row], groups[edges.col]
    apart, size = rows != columns, groups.max() + 1
    return csr_array((edges.data[apart], (rows[apart], columns[apart])), shape=(size, size))


def _groups(matrix: csr_array, by_hub: bool) -> np.ndarray:
    """Each node's group, where the pairs of a maximal matching merge, or `by_hub` those that are
    tied most closely to the same neighbour.
    """
    strengths = matrix.sum(axis=1)
    # An edge to a node that has few others says most.
    ties = matrix.data / strengths[matrix.indices]
    order = np.argsort(strengths, kind="stable")
    leaders = _pair_up(matrix.indptr.astype(np.int64), matrix.indices, ties, order, by_hub)
    return np.unique(leaders, return_inverse=True)[1].astype(np.int32)


@njit(nogil=True, cache=True)
def _pair_up(
    indptr: np.ndarray, indices: np.ndarray, ties: np.ndarray, order: np.ndarray, by_hub: bool
) -> np.ndarray:
    leaders = np.arange(len(order))
    matched, waiting = np.zeros(len(order), np.bool_), np.full(len(order), -1)
    for node in order:
        best, closest = -1, -1.0
        for slot in range(indptr[node], indptr[node + 1]):
            if ties[slot] > closest and not matched[indices[slot]]:
                best, closest = indices[slot], ties[slot]
        if best < 0 or matched[node]:
            continue
        if not by_hub:
            leaders[best], matched[best], matched[node] = node, True, True
        elif waiting[best] < 0:
            waiting[best] = node
        else:
            leaders[node], waiting[best] = waiting[best], -1
    return leaders
