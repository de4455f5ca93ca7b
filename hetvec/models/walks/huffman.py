"""The Huffman tree over a corpus's nodes, for hierarchical softmax."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Tree(NamedTuple):
    """Each node's path from the root, in CSR form. A turn is 2 * its fork's number + 0 or 1."""

    indptr: np.ndarray
    turns: np.ndarray
    depth: int


def huffman_tree(visits: np.ndarray) -> Tree:
    """Frequent nodes get short paths, and a node without visits gets none."""
    seen = np.flatnonzero(visits)
    leaves = seen[np.argsort(visits[seen], kind="stable")]
    indptr, turns = _paths(leaves, visits[leaves].astype(np.float64), len(visits))
    return Tree(indptr, turns, int(np.diff(indptr).max()))


@njit(nogil=True, cache=True)
def _paths(leaves: np.ndarray, masses: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    # Leaves, lightest first, and then forks, which come into being in order of mass too.
    size = len(leaves)
    mass, turn_into = np.zeros(2 * size - 1), np.zeros(2 * size - 1, np.int64)
    mass[:size] = masses
    leaf, joined = 0, size
    for fork in range(size - 1):
        for side in range(2):
            if leaf < size and (joined == size + fork or mass[leaf] <= mass[joined]):
                lightest, leaf = leaf, leaf + 1
            else:
                lightest, joined = joined, joined + 1
            turn_into[lightest] = 2 * fork + side
            mass[size + fork] += mass[lightest]

    depths = np.zeros(2 * size - 1, np.int64)
    for vertex in range(2 * size - 3, -1, -1):
        depths[vertex] = depths[size + turn_into[vertex] // 2] + 1
    indptr = np.zeros(nodes + 1, np.int64)
    for leaf in range(size):
        indptr[leaves[leaf] + 1] = depths[leaf]
    for node in range(nodes):
        indptr[node + 1] += indptr[node]
    turns = np.empty(indptr[-1], np.int32)
    for leaf in range(size):
        vertex = leaf
        for level in range(depths[leaf] - 1, -1, -1):
            turns[indptr[leaves[leaf]] + level] = turn_into[vertex]
            vertex = size + turn_into[vertex] // 2
    return indptr, turns
