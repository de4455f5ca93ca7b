"""The CPU's kernel for negative sampling.

A tile's rows are the positions around its centres, and then the noise that the centres drew.
"""

from typing import NamedTuple

import numpy as np

from hetvec.models.kernels import inlined, kernel
from hetvec.models.lanes import WIDTH, aligned_zeros, load, prefetch, splat, store, total
from hetvec.models.walks import tiles
from hetvec.models.walks.tiles import GROUP, Tile


class _Kinds(NamedTuple):
    """Each position's kind, and scratch space for sharing out a tile's noise."""

    own: np.ndarray
    of_rows: np.ndarray
    pairs: np.ndarray
    draws: np.ndarray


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
    real, walk = tiles.real_positions(nodes, length)
    nodes, noise, window = nodes[real], noise[real], len(pair_weights)
    tile = tiles.empty_tile(2 * (WIDTH + 2 * window), vectors.shape[1])
    own = kinds[nodes]
    count = own.max() + 1
    _train(
        nodes,
        noise,
        _Kinds(own, np.zeros_like(tile.rows), aligned_zeros(count, WIDTH), np.zeros(count, int)),
        walk,
        tiles.by_offset(pair_weights, window + WIDTH),
        window,
        negatives,
        vectors,
        context,
        *rates,
        pace,
        tile,
    )


@inlined
def _fill_tile(
    tile: Tile,
    start: int,
    nodes: np.ndarray,
    noise: np.ndarray,
    kinds: _Kinds,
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
        store(kinds.pairs, kinds.own[at] * WIDTH, splat(0))
        kinds.draws[kinds.own[at]] = 0
    for at in range(start, stop):
        kinds.draws[kinds.own[at]] += 1
    count = last - first
    for at in range(first, last):
        pairs, kind = tiles.pairs_with(at, start, walk, nearness), kinds.own[at]
        tile.rows[at - first] = nodes[at]
        store(tile.weights, (at - first) * WIDTH, pairs)
        tiles.add(kinds.pairs, kind, 0, 1, pairs)
        # A context of a kind that no centre has must bring its own noise.
        if start <= at < stop or kinds.draws[kind] == 0:
            kinds.draws[kind] = max(kinds.draws[kind], 1)
            tile.rows[count], kinds.of_rows[count] = noise[at], kind
            count += 1
    for k in range(last - first, count):
        kind = kinds.of_rows[k]
        share = splat(negatives / kinds.draws[kind])
        store(tile.weights, k * WIDTH, share * load(kinds.pairs, kind * WIDTH))
    return last - first, count


@kernel
def _train(
    nodes: np.ndarray,
    noise: np.ndarray,
    kinds: _Kinds,
    walk: np.ndarray,
    nearness: np.ndarray,
    window: int,
    negatives: int,
    vectors: np.ndarray,
    context: np.ndarray,
    vector_rate: float,
    context_rate: float,
    pace: np.ndarray,
    tile: Tile,
) -> None:
    stride = vectors.shape[1]
    for start in range(0, len(nodes), WIDTH):
        true, count = _fill_tile(
            tile, start, nodes, noise, kinds, walk, nearness, window, negatives
        )
        centres = nodes[start : start + WIDTH]
        tiles.gather(tile, centres, count, vectors, context)

        centre_masses = splat(0)
        for k in range(0, count, GROUP):
            scores = tiles.product(tile.contexts, k, tile.centres_by_column, 0, stride)
            for i in range(GROUP):
                weight = load(tile.weights, (k + i) * WIDTH) * splat(k + i < count)
                error = (splat(k + i < true) - tiles.sigmoid(scores[i])) * weight
                store(tile.weights, (k + i) * WIDTH, error)
                mass = np.maximum(error, splat(0) - error)
                tile.masses[k + i], centre_masses = total(mass), centre_masses + mass
        tiles.limit_rates(tile.row_rates, tile.rows[:count], tile.masses, context_rate, pace)
        store(tile.masses, 0, centre_masses)
        tiles.limit_rates(tile.centre_rates, centres, tile.masses, vector_rate, pace)

        for d in range(0, stride, WIDTH):
            for c in range(0, len(centres), GROUP):
                tiles.move_centres(tile, centres, c, d, count, vectors)
                # The next tile's rows arrive while this one computes.
                for i in range(GROUP):
                    ahead = min(start + WIDTH + c + i, len(nodes) - 1)
                    prefetch(vectors, nodes[ahead] * stride + d)
                    prefetch(context, noise[ahead] * stride + d)
                    prefetch(context, nodes[min(ahead + window, len(nodes) - 1)] * stride + d)
        if context_rate:
            tiles.move_rows(tile, count, context)
