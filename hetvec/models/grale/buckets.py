"""Candidate pairs: the points that a locality-sensitive hash puts in one bucket."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from hetvec.models.grale.points import Points

# Gives each point a code, or -1 if it has nothing to hash.
Hash = Callable[[np.random.Generator], np.ndarray]

_NARROW = 2
_SPARE_BITS = 2
_JOB_PAIRS = 2**16


class Buckets:
    """Each point's bucket under each hash. No bucket holds more than `size` points."""

    def __init__(self, points: Points, hashes: int, size: int, rng: np.random.Generator) -> None:
        if len(points) <= size:
            self._table = np.zeros((len(points), 1), np.int32)
            return
        families = _families(points, size)
        self._table = np.empty((len(points), hashes), np.int32)
        for column, family in enumerate(np.resize(rng.permutation(len(families)), hashes)):
            code, finer = families[family](rng), families[rng.integers(len(families))](rng)
            self._table[:, column] = _split(code, finer, size, rng)

    def jobs(self) -> Iterator[Callable[[], np.ndarray]]:
        """Functions whose int32 [pairs, 2] together hold every candidate pair, once."""
        for column in range(self._table.shape[1]):
            order = np.argsort(self._table[:, column], kind="stable").astype(np.int32)
            sizes = np.bincount(self._table[:, column])
            starts, pairs = np.append(0, np.cumsum(sizes)), np.cumsum(sizes * (sizes - 1) // 2)
            cuts = np.unique(np.searchsorted(pairs, np.arange(0, pairs[-1], _JOB_PAIRS)))
            for low, high in zip(cuts, np.append(cuts[1:], len(sizes)), strict=False):
                yield partial(_new_pairs, self._table, column, order, starts[low : high + 1])


def hyperplane_bits(table: np.ndarray, bits: int, rng: np.random.Generator) -> np.ndarray:
    """The sides of random hyperplanes. Two rows agree on a bit with chance 1 - angle / pi."""
    sides = table @ rng.standard_normal((table.shape[1], bits), np.float32) > 0
    return np.where(table.any(axis=1), sides @ (1 << np.arange(bits)), -1)


def min_hash(bags: csr_array, rng: np.random.Generator) -> np.ndarray:
    """A column of each row, drawn by weight, and the same for all rows as far as may be."""
    return _first_to_arrive(
        bags.indptr, bags.indices, bags.data, rng.exponential(size=bags.shape[1])
    )


def _families(points: Points, size: int) -> list[Hash]:
    """A way to hash each kind of feature. Numbers have little to tell apart, so they share one."""
    families: list[Hash] = [
        partial(min_hash, points.sparse[:, np.flatnonzero(points.sparse_kind == kind)])
        for kind in np.unique(points.sparse_kind)
    ]
    widths = np.bincount(points.dense_kind)
    group = np.where(widths[points.dense_kind] > _NARROW, points.dense_kind, -1)
    bits = int(np.log2(len(points) / size)) + _SPARE_BITS
    for each in np.unique(group):
        families.append(partial(hyperplane_bits, points.dense[:, group == each], bits))
    return families


def _split(code: np.ndarray, finer: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Number the buckets, cutting a large one evenly, in order of `finer` and then of chance."""
    shuffled = rng.permutation(len(code))
    order = shuffled[np.argsort((code << 31 | finer + 1)[shuffled], kind="stable")]
    ordered = code[order]
    starts = np.flatnonzero((np.diff(ordered, prepend=-2) != 0) | (ordered < 0))
    sizes = np.diff(starts, append=len(code))
    pieces = -(-sizes // size)
    own = np.repeat(np.arange(len(starts)), sizes)
    piece = (np.arange(len(code)) - starts[own]) * pieces[own] // sizes[own]
    buckets = np.empty(len(code), np.int32)
    buckets[order] = (np.cumsum(pieces) - pieces)[own] + piece
    return buckets


@njit(nogil=True, cache=True)
def _first_to_arrive(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    codes = np.full(len(indptr) - 1, -1, np.int64)
    for row in range(len(codes)):
        fastest = 0.0
        for slot in range(indptr[row], indptr[row + 1]):
            pace = abs(data[slot]) / distances[indices[slot]]
            if pace > fastest:
                fastest, codes[row] = pace, indices[slot]
    return codes


@njit(nogil=True, cache=True)
def _new_pairs(table: np.ndarray, column: int, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The pairs in these buckets of one hash that no earlier hash has put together."""
    most = 0
    for bucket in range(len(starts) - 1):
        most += (starts[bucket + 1] - starts[bucket]) ** 2 // 2
    pairs, count = np.empty((most, 2), np.int32), 0
    for bucket in range(len(starts) - 1):
        for place in range(starts[bucket], starts[bucket + 1]):
            for later in range(place + 1, starts[bucket + 1]):
                first, second, met = table[order[place]], table[order[later]], False
                for earlier in range(column):
                    met |= first[earlier] == second[earlier]
                pairs[count, 0], pairs[count, 1] = order[place], order[later]
                count += not met
    return pairs[:count]
