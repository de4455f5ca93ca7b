"""struc2vec's distance between two nodes: how unlike the degrees are at each distance from them.

Three things keep it near-linear. A ring is a histogram of degrees, in bins a fifth apart. A node
is compared with a few likely others. And its rings end where finding the next one would
mean reading too many edges.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hetvec.models.kernels import inlined
from hetvec.models.threads import thread_count
from hetvec.models.walks.skipgram import over_rows

_BINS_TO_DOUBLE = 4
_MOST_CANDIDATES = 24
# Edges that all nodes together may read, and the least that one may.
_ALL_READS, _FEWEST_READS = 2**30, 2**12


class Rings(NamedTuple):
    """`counts[node, k - 1, bin]` nodes lie exactly k hops away, and have about `levels[bin]` edges.

    Degrees are weighted and, as in the authors' code, half an edge higher.
    """

    degrees: np.ndarray
    levels: np.ndarray
    counts: np.ndarray


def find_rings(matrix: csr_array, layers: int) -> Rings:
    """The rings of layers 1 to `layers - 1`. Layer 0 is the node itself."""
    nodes = matrix.shape[0]
    degrees = matrix.sum(axis=1, dtype=np.float64) + 0.5
    _, bins = np.unique(np.round(np.log2(degrees) * _BINS_TO_DOUBLE), return_inverse=True)
    levels = np.bincount(bins, degrees) / np.bincount(bins)
    counts = np.zeros((nodes, layers - 1, len(levels)), np.int32)
    reads = max(_ALL_READS // nodes, _FEWEST_READS)
    over_rows(range(nodes), _search, matrix.indptr, matrix.indices, bins, reads, counts)
    return Rings(degrees, levels, counts)


@njit(nogil=True, cache=True)
def _search(
    indptr: np.ndarray,
    indices: np.ndarray,
    bins: np.ndarray,
    reads: int,
    counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    seen_from, queue = np.full(len(bins), -1, np.int32), np.empty(len(bins), np.int32)
    for node in range(start, stop):
        queue[0] = seen_from[node] = node
        ring_start, size, needed = 0, 1, 0
        for layer in range(counts.shape[1]):
            ring, ring_start = queue[ring_start:size], size
            for member in ring:
                for other in indices[indptr[member] : indptr[member + 1]]:
                    if seen_from[other] != node:
                        seen_from[other], queue[size] = node, other
                        size += 1
                        counts[node, layer, bins[other]] += 1
                        needed += indptr[other + 1] - indptr[other]
            if needed > reads:
                break


def candidate_pairs(rings: Rings, nodes: np.ndarray, seed: int) -> np.ndarray:
    """Each of `nodes` with those whose rings hold the most alike numbers of edges: [pairs, 2].

    Twins, which agree in all of those numbers, can be most of a graph. They are searched as one
    point and drawn at random, so that a walk mixes among them, and they fill half a list at most.
    """
    edges = [rings.degrees, *(ring @ rings.levels for ring in rings.counts.swapaxes(0, 1))]
    outlines = np.log1p(np.column_stack(edges)[nodes]).round(6)
    points, group, sizes = np.unique(outlines, axis=0, return_inverse=True, return_counts=True)
    members, firsts = nodes[np.argsort(group, kind="stable")], sizes.cumsum() - sizes
    each = min(2 * len(nodes).bit_length(), _MOST_CANDIDATES)
    ranks = range(1, min(each, len(points)) + 1)
    _, nearest = KDTree(points).query(points, ranks, workers=thread_count())

    rng, keys = np.random.default_rng(seed), []
    room = np.full(len(nodes), each + 1)
    for others in nearest[group].T:
        taken = np.minimum(room, sizes[others].clip(max=each // 2))
        room -= taken
        owner = np.repeat(np.arange(len(nodes)), taken)
        # A run of members from a random place, so all of a group that is small enough.
        place = rng.integers(sizes[others])[owner] + np.arange(len(owner))
        one, other = nodes[owner], members[firsts[others[owner]] + place % sizes[others[owner]]]
        low, high = np.minimum(one, other).astype(np.int64), np.maximum(one, other)
        keys.append((low << 32 | high)[one != other])
    ordered = np.sort(np.concatenate(keys))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    return np.column_stack([distinct >> 32, distinct & 0xFFFFFFFF]).astype(np.int32)


def distances(rings: Rings, pairs: np.ndarray) -> np.ndarray:
    """f_k as float32 [layers, pairs], for int32 [pairs, 2]. An empty ring makes it infinite."""
    found = np.full((rings.counts.shape[1] + 1, len(pairs)), np.inf, np.float32)
    levels = rings.levels
    costs = np.maximum.outer(levels, levels) / np.minimum.outer(levels, levels) - 1
    over_rows(range(len(pairs)), _compare, rings, costs, pairs, found)
    return found


@njit(nogil=True, cache=True, error_model="numpy")
def _compare(
    rings: Rings, costs: np.ndarray, pairs: np.ndarray, found: np.ndarray, start: int, stop: int
) -> None:
    filled, row = np.empty(len(costs), np.int64), np.empty(len(costs))
    for pair in range(start, stop):
        one, other = pairs[pair, 0], pairs[pair, 1]
        a, b = rings.degrees[one], rings.degrees[other]
        found[0, pair] = distance = max(a, b) / min(a, b) - 1
        for layer in range(len(found) - 1):
            distance += _warp(
                rings.counts[one, layer], rings.counts[other, layer], costs, filled, row
            )
            if distance == np.inf:
                break
            found[layer + 1, pair] = distance


@inlined
def _warp(
    one: np.ndarray, other: np.ndarray, costs: np.ndarray, filled: np.ndarray, row: np.ndarray
) -> float:
    """Dynamic time warping over the filled bins, each match costing by the larger count."""
    size = 0
    for level in range(len(other)):
        filled[size], row[size] = level, np.inf
        size += other[level] > 0
    corner = 0.0
    for level in range(len(one)):
        if one[level]:
            left, diagonal, corner = np.inf, corner, np.inf
            for j in range(size):
                cost = costs[level, filled[j]] * max(one[level], other[filled[j]])
                left = cost + min(left, min(diagonal, row[j]))
                diagonal, row[j] = row[j], left
    return row[size - 1] if size else np.inf
