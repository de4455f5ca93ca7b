"""The CPU's skip-gram kernel. Threads run it on the same tables without locks, as in word2vec.

A tile is 16 consecutive centres, one to a lane, against the positions around them and the noise
that the centres drew. Its rows are copied to a block, where three small matrix products keep the
processor's multipliers busy.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from hetvec.models.lanes import WIDTH, aligned_zeros, load, prefetch, splat, store, total

# Rows of a product that are summed at once, in registers.
_GROUP = 4
_inlined = njit(fastmath=True, error_model="numpy", _nrt=False, forceinline=True)


class _Tile(NamedTuple):
    """Scratch space. Its rows are the context positions, then the noise nodes."""

    rows: np.ndarray
    row_kinds: np.ndarray
    weights: np.ndarray
    centres: np.ndarray
    centres_by_column: np.ndarray
    contexts: np.ndarray
    pairs_by_kind: np.ndarray
    draws_by_kind: np.ndarray
    masses: np.ndarray
    centre_rates: np.ndarray
    row_rates: np.ndarray


def train_walks(
    nodes: np.ndarray,
    noise: np.ndarray,
    length: int,
    vectors: np.ndarray,
    context: np.ndarray,
    kinds: np.ndarray,
    rates: tuple[float, float],
    pace: np.ndarray,
    pair_weights: np.ndarray,
    negatives: int,
) -> None:
    """Train on int32 walks laid end to end, skipping negative entries.

    `noise` has a node for each position, `rates` are for the two tables, and `pair_weights` for
    pairs from one step apart to the window.
    """
    real = np.flatnonzero(nodes >= 0)
    nodes, noise = nodes[real], noise[real]
    # Lanes past the end belong to no walk.
    walk = np.append(real // length, np.full(WIDTH, -1)).astype(np.float32)
    window = len(pair_weights)
    nearness = by_offset(pair_weights, window + WIDTH)
    own_kinds = kinds[nodes]
    stride, most = vectors.shape[1], 2 * (WIDTH + 2 * window) + _GROUP
    # A spare cache line on each row, or a column's lines would all compete for a few cache sets.
    tile = _Tile(
        np.zeros(most, np.int32),
        np.zeros(most, np.int64),
        aligned_zeros(most, WIDTH),
        aligned_zeros(WIDTH, stride + WIDTH),
        aligned_zeros(stride, WIDTH),
        aligned_zeros(most, stride + WIDTH),
        aligned_zeros(own_kinds.max() + 1, WIDTH),
        np.zeros(own_kinds.max() + 1, np.int64),
        *np.zeros((3, most), np.float32),
    )
    _train(
        nodes,
        noise,
        own_kinds,
        walk,
        nearness,
        window,
        negatives,
        vectors,
        context,
        *rates,
        pace,
        tile,
    )


def by_offset(pair_weights: np.ndarray, reach: int) -> np.ndarray:
    """The weight of a pair at each offset from `-reach` to `reach`."""
    weights = np.zeros(2 * reach + 1, np.float32)
    weights[reach + 1 :][: len(pair_weights)] = pair_weights
    return weights + weights[::-1]


@_inlined
def _sigmoid(x: Any) -> Any:
    """Within 1e-5, by a short series for exp(-x / 32) that is then squared five times."""
    x = np.minimum(np.maximum(x, splat(-16)), splat(16)) * splat(-1 / 32)
    power = splat(1) + x * (splat(1) + x * (splat(1 / 2) + x * (splat(1 / 6) + x * splat(1 / 24))))
    for _ in range(5):
        power = power * power
    return splat(1) / (splat(1) + power)


@_inlined
def _product(left: np.ndarray, first: int, right: np.ndarray, column: int, depth: int) -> Any:
    """Four rows by one cache line of `left[:, :depth] @ right[:depth]`."""
    s0 = s1 = s2 = s3 = splat(0)
    row = np.uint64(first)
    one = np.uint64(1)
    for k in range(np.uint64(depth)):
        line = load(right, np.int64(k) * right.shape[1] + column)
        s0 = s0 + splat(left[row, k]) * line
        s1 = s1 + splat(left[row + one, k]) * line
        s2 = s2 + splat(left[row + one + one, k]) * line
        s3 = s3 + splat(left[row + one + one + one, k]) * line
    return s0, s1, s2, s3


@_inlined
def _copy_row(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    for d in range(0, source.shape[1], WIDTH):
        store(target, place * target.shape[1] + d, load(source, row * source.shape[1] + d))


@_inlined
def _add(table: np.ndarray, row: int, column: int, rate: float, change: Any) -> None:
    at = row * table.shape[1] + column
    store(table, at, load(table, at) + splat(rate) * change)


@_inlined
def _limit_rates(
    rates: np.ndarray, rows: np.ndarray, masses: np.ndarray, rate: float, pace: np.ndarray
) -> None:
    """Each row's rate, lowered where its errors, over all its repeats, would make it overshoot."""
    for k in range(len(rows)):
        mass = np.float32(1e-9)
        for other in range(len(rows)):
            mass += masses[other] * np.float32(rows[other] == rows[k])
        rates[k] = min(rate * pace[rows[k]], 1 / mass)


@_inlined
def _fill_tile(
    tile: _Tile,
    start: int,
    nodes: np.ndarray,
    noise: np.ndarray,
    kinds: np.ndarray,
    walk: np.ndarray,
    nearness: np.ndarray,
    window: int,
    negatives: int,
) -> tuple[int, int]:
    """List the tile's rows with each one's weight per centre. Count contexts, and all rows."""
    stop = min(start + WIDTH, len(nodes))
    first, last = max(start - window, 0), min(stop + window, len(nodes))
    while walk[first] != walk[start]:
        first += 1
    while walk[last - 1] != walk[stop - 1]:
        last -= 1
    for at in range(first, last):
        store(tile.pairs_by_kind, kinds[at] * WIDTH, splat(0))
        tile.draws_by_kind[kinds[at]] = 0
    for at in range(start, stop):
        tile.draws_by_kind[kinds[at]] += 1
    count = last - first
    for at in range(first, last):
        apart = load(walk, start) - splat(walk[at])
        same_walk = np.maximum(splat(1) - apart * apart, splat(0))
        pairs = same_walk * load(nearness, window + WIDTH + start - at)
        tile.rows[at - first] = nodes[at]
        store(tile.weights, (at - first) * WIDTH, pairs)
        _add(tile.pairs_by_kind, kinds[at], 0, 1, pairs)
        # A context of a kind that no centre has must bring its own noise.
        if start <= at < stop or tile.draws_by_kind[kinds[at]] == 0:
            tile.draws_by_kind[kinds[at]] = max(tile.draws_by_kind[kinds[at]], 1)
            tile.rows[count], tile.row_kinds[count] = noise[at], kinds[at]
            count += 1
    for k in range(last - first, count):
        kind = tile.row_kinds[k]
        share = splat(negatives / tile.draws_by_kind[kind])
        store(tile.weights, k * WIDTH, share * load(tile.pairs_by_kind, kind * WIDTH))
    return last - first, count


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy", _nrt=False)
def _train(
    nodes: np.ndarray,
    noise: np.ndarray,
    kinds: np.ndarray,
    walk: np.ndarray,
    nearness: np.ndarray,
    window: int,
    negatives: int,
    vectors: np.ndarray,
    context: np.ndarray,
    vector_rate: float,
    context_rate: float,
    pace: np.ndarray,
    tile: _Tile,
) -> None:
    stride, errors = vectors.shape[1], tile.weights
    for start in range(0, len(nodes), WIDTH):
        true, count = _fill_tile(
            tile, start, nodes, noise, kinds, walk, nearness, window, negatives
        )
        centres = min(WIDTH, len(nodes) - start)
        for c in range(centres):
            _copy_row(vectors, nodes[start + c], tile.centres, c)
        for d in range(stride):
            for c in range(WIDTH):
                tile.centres_by_column[d, c] = tile.centres[c, d]
        for k in range(count):
            _copy_row(context, tile.rows[k], tile.contexts, k)

        centre_masses = splat(0)
        for k in range(0, count, _GROUP):
            scores = _product(tile.contexts, k, tile.centres_by_column, 0, stride)
            for i in range(_GROUP):
                weight = load(tile.weights, (k + i) * WIDTH) * splat(k + i < count)
                error = (splat(k + i < true) - _sigmoid(scores[i])) * weight
                store(errors, (k + i) * WIDTH, error)
                mass = np.maximum(error, splat(0) - error)
                tile.masses[k + i], centre_masses = total(mass), centre_masses + mass
        _limit_rates(tile.row_rates, tile.rows[:count], tile.masses, context_rate, pace)
        store(tile.masses, 0, centre_masses)
        _limit_rates(
            tile.centre_rates, nodes[start : start + centres], tile.masses, vector_rate, pace
        )

        for d in range(0, stride, WIDTH):
            for c in range(0, centres, _GROUP):
                changes = _product(errors.T, c, tile.contexts, d, count)
                for i in range(_GROUP):
                    if c + i < centres:
                        _add(vectors, nodes[start + c + i], d, tile.centre_rates[c + i], changes[i])
                    # The next tile's rows arrive while this one computes.
                    ahead = min(start + WIDTH + c + i, len(nodes) - 1)
                    prefetch(vectors, nodes[ahead] * stride + d)
                    prefetch(context, noise[ahead] * stride + d)
                    prefetch(context, nodes[min(ahead + window, len(nodes) - 1)] * stride + d)
        for k in range(0, count if context_rate else 0, _GROUP):
            for d in range(0, stride, WIDTH):
                changes = _product(errors, k, tile.centres, d, WIDTH)
                for i in range(_GROUP):
                    if k + i < count:
                        _add(context, tile.rows[k + i], d, tile.row_rates[k + i], changes[i])
