"""What the CPU's skip-gram kernels share. Threads use the tables without locks, as in word2vec.

A tile is 16 consecutive centres, one to a lane, against some rows of the context table. All are
copied to a block, where three small matrix products keep the processor's multipliers busy.
"""

from typing import Any, NamedTuple

import numpy as np

from hetvec.models.kernels import inlined
from hetvec.models.lanes import WIDTH, aligned_zeros, load, splat, store

# Rows of a product that are summed at once, in registers.
GROUP = 4


class Tile(NamedTuple):
    """Scratch space. `weights` has a row's weight for each centre, and then its errors."""

    rows: np.ndarray
    weights: np.ndarray
    centres: np.ndarray
    centres_by_column: np.ndarray
    contexts: np.ndarray
    masses: np.ndarray
    centre_rates: np.ndarray
    row_rates: np.ndarray


def empty_tile(rows: int, stride: int) -> Tile:
    rows = max(rows + GROUP, WIDTH)
    # A spare cache line on each row, or a column's lines would all compete for a few cache sets.
    return Tile(
        np.zeros(rows, np.int32),
        aligned_zeros(rows, WIDTH),
        aligned_zeros(WIDTH, stride + WIDTH),
        aligned_zeros(stride, WIDTH),
        aligned_zeros(rows, stride + WIDTH),
        *np.zeros((3, rows), np.float32),
    )


def real_positions(nodes: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of walks laid end to end that hold a node, and each one's walk."""
    real = np.flatnonzero(nodes >= 0)
    # Lanes past the end belong to no walk.
    return real, np.append(real // length, np.full(WIDTH, -1)).astype(np.float32)


def by_offset(pair_weights: np.ndarray, reach: int) -> np.ndarray:
    """The weight of a pair at each offset from `-reach` to `reach`."""
    weights = np.zeros(2 * reach + 1, np.float32)
    weights[reach + 1 :][: len(pair_weights)] = pair_weights
    return weights + weights[::-1]


@inlined
def pairs_with(at: int, start: int, walk: np.ndarray, nearness: np.ndarray) -> Any:
    """The weights of the position `at` as a context of the 16 centres from `start` on."""
    apart = load(walk, start) - splat(walk[at])
    same_walk = np.maximum(splat(1) - apart * apart, splat(0))
    return same_walk * load(nearness, len(nearness) // 2 + start - at)


@inlined
def sigmoid(x: Any) -> Any:
    """Within 1e-5, by a short series for exp(-x / 32) that is then squared five times."""
    x = np.minimum(np.maximum(x, splat(-16)), splat(16)) * splat(-1 / 32)
    power = splat(1) + x * (splat(1) + x * (splat(1 / 2) + x * (splat(1 / 6) + x * splat(1 / 24))))
    for _ in range(5):
        power = power * power
    return splat(1) / (splat(1) + power)


@inlined
def product(left: np.ndarray, first: int, right: np.ndarray, column: int, depth: int) -> Any:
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


@inlined
def _copy_row(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    for d in range(0, source.shape[1], WIDTH):
        store(target, place * target.shape[1] + d, load(source, row * source.shape[1] + d))


@inlined
def add(table: np.ndarray, row: int, column: int, rate: float, change: Any) -> None:
    at = row * table.shape[1] + column
    store(table, at, load(table, at) + splat(rate) * change)


@inlined
def gather(
    tile: Tile, centres: np.ndarray, count: int, vectors: np.ndarray, context: np.ndarray
) -> None:
    """Copy in the centres' vectors, and the context rows that the first `count` rows name."""
    for c in range(len(centres)):
        _copy_row(vectors, centres[c], tile.centres, c)
    for d in range(vectors.shape[1]):
        for c in range(WIDTH):
            tile.centres_by_column[d, c] = tile.centres[c, d]
    for k in range(count):
        _copy_row(context, tile.rows[k], tile.contexts, k)


@inlined(fastmath=True)
def limit_rates(
    rates: np.ndarray, rows: np.ndarray, masses: np.ndarray, rate: float, pace: np.ndarray
) -> None:
    """Each row's rate, lowered where its errors, over all its repeats, would make it overshoot."""
    for k in range(len(rows)):
        mass = np.float32(1e-9)
        for other in range(len(rows)):
            mass += masses[other] * np.float32(rows[other] == rows[k])
        rates[k] = min(rate * pace[rows[k]], 1 / mass)


@inlined
def move_centres(
    tile: Tile, centres: np.ndarray, first: int, column: int, count: int, vectors: np.ndarray
) -> None:
    """Step one cache line of four centres."""
    changes = product(tile.weights.T, first, tile.contexts, column, count)
    for i in range(GROUP):
        if first + i < len(centres):
            add(vectors, centres[first + i], column, tile.centre_rates[first + i], changes[i])


@inlined
def move_rows(tile: Tile, count: int, context: np.ndarray) -> None:
    for k in range(0, count, GROUP):
        for d in range(0, context.shape[1], WIDTH):
            changes = product(tile.weights, k, tile.centres, d, WIDTH)
            for i in range(GROUP):
                if k + i < count:
                    add(context, tile.rows[k + i], d, tile.row_rates[k + i], changes[i])
