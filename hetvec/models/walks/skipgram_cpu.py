"""The CPU's skip-gram kernel. Threads run it on the same tables without locks, as in word2vec."""

from typing import Any

import numpy as np
from numba import njit

from hetvec.models.lanes import WIDTH, load, prefetch, splat, store, total
from hetvec.models.walks.choices import Choices, below, choose, random_bits

# Noise nodes wait in a ring per kind, and each position replaces one. Their rows so stay in the
# fastest cache, where fresh draws for every pair would each wait for memory.
_RING = 32
# Rows handled together, so that they share the loads of the centre's vector.
_GROUP = 4


@njit(inline="always")
def _sigmoid(x: Any) -> Any:
    """Within 1e-5, by a short series for exp(-x / 32) that is then squared five times."""
    x = np.minimum(np.maximum(x, splat(-16)), splat(16)) * splat(-1 / 32)
    power = splat(1) + x * (splat(1) + x * (splat(1 / 2) + x * (splat(1 / 6) + x * splat(1 / 24))))
    for _ in range(5):
        power = power * power
    return splat(1) / (splat(1) + power)


@njit(inline="always")
def _fetch(table: np.ndarray, row: int) -> None:
    for d in range(0, table.shape[1], WIDTH):
        prefetch(table, row * table.shape[1] + d)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy", _nrt=False)
def update_centre(
    vectors: np.ndarray,
    context: np.ndarray,
    centre: int,
    centre_pace: float,
    rows: np.ndarray,
    count: int,
    work: np.ndarray,
) -> None:
    """One step of logistic loss for a centre against `count` context rows, a multiple of 4.

    The rows of `work` hold each context row's target, weight and pace, then scratch space.
    """
    stride = vectors.shape[1]
    targets, weights, paces, errors, before = work[0], work[1], work[2], work[3], work[4]
    own = centre * stride
    for k in range(0, count, _GROUP):
        r0, r1 = rows[k] * stride, rows[k + 1] * stride
        r2, r3 = rows[k + 2] * stride, rows[k + 3] * stride
        s0 = s1 = s2 = s3 = splat(0)
        for d in range(0, stride, WIDTH):
            z = load(vectors, own + d)
            s0, s1 = s0 + z * load(context, r0 + d), s1 + z * load(context, r1 + d)
            s2, s3 = s2 + z * load(context, r2 + d), s3 + z * load(context, r3 + d)
        errors[k], errors[k + 1] = total(s0), total(s1)
        errors[k + 2], errors[k + 3] = total(s2), total(s3)
    for k in range(0, count, WIDTH):
        error = (load(targets, k) - _sigmoid(load(errors, k))) * load(weights, k)
        store(errors, k, error * splat(centre_pace))
        store(paces, k, error * load(paces, k))
    for d in range(0, stride, WIDTH):
        store(before, d, load(vectors, own + d))
    for k in range(0, count, _GROUP):
        r0, r1 = rows[k] * stride, rows[k + 1] * stride
        r2, r3 = rows[k + 2] * stride, rows[k + 3] * stride
        a0, a1 = splat(errors[k]), splat(errors[k + 1])
        a2, a3 = splat(errors[k + 2]), splat(errors[k + 3])
        b0, b1 = splat(paces[k]), splat(paces[k + 1])
        b2, b3 = splat(paces[k + 2]), splat(paces[k + 3])
        for d in range(0, stride, WIDTH):
            old, z = load(before, d), load(vectors, own + d)
            z = _exchange(context, r0 + d, z, a0, b0, old)
            z = _exchange(context, r1 + d, z, a1, b1, old)
            z = _exchange(context, r2 + d, z, a2, b2, old)
            store(vectors, own + d, _exchange(context, r3 + d, z, a3, b3, old))


@njit(fastmath=True, _nrt=False, forceinline=True)
def _exchange(context: np.ndarray, at: int, z: Any, to_z: Any, to_y: Any, old_z: Any) -> Any:
    y = load(context, at)
    store(context, at, y + to_y * old_z)
    return z + to_z * y


def train_walks(
    walks: np.ndarray,
    vectors: np.ndarray,
    context: np.ndarray,
    noise: Choices,
    kinds: np.ndarray,
    pace: np.ndarray,
    context_pace: float,
    window: int,
    negatives: int,
    rate: float,
    seed: int,
) -> None:
    """Train on int32 walks, which a negative entry ends. An empty `pace` means 1 for all."""
    most = -(-max(4 * window + _GROUP, vectors.shape[1]) // WIDTH) * WIDTH
    rings = np.empty((len(noise.indptr) - 1, _RING), np.int32)
    scratch = rings, np.empty(most, np.int64), np.zeros((5, most), np.float32)
    model = vectors, context, noise, pace, np.float32(context_pace)
    _train(walks, kinds[walks], *model, window, np.float32(negatives), np.float32(rate), seed, *scratch)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy", _nrt=False)
def _train(
    walks: np.ndarray,
    kinds: np.ndarray,
    vectors: np.ndarray,
    context: np.ndarray,
    noise: Choices,
    pace: np.ndarray,
    context_pace: float,
    window: int,
    negatives: float,
    rate: float,
    seed: int,
    rings: np.ndarray,
    rows: np.ndarray,
    work: np.ndarray,
) -> None:
    draws = 0
    for kind in range(len(rings)):
        for slot in range(_RING if noise.indptr[kind + 1] > noise.indptr[kind] else 0):
            draws += 1
            rings[kind, slot] = choose(noise, kind, random_bits(seed, draws))
    count, longest = walks.shape
    for w in range(count):
        length = longest
        while length and walks[w, length - 1] < 0:
            length -= 1
        for i in range(length):
            centre = walks[w, i]
            upcoming = walks[min(w + 1, count - 1), i]
            if upcoming >= 0:
                _fetch(vectors, upcoming)
                _fetch(context, upcoming)
            centre_pace = pace[centre] if len(pace) else np.float32(1)
            if centre_pace == 0 and context_pace == 0:
                continue
            draws += 2
            bits = random_bits(seed, draws)
            reach, slot = 1 + below(bits, window), np.int64(bits & np.uint64(0xFFFF))
            size = 0
            for j in range(max(0, i - reach), min(length, i + reach + 1)):
                if j != i:
                    slot += 1
                    rows[size], rows[size + 1] = walks[w, j], rings[kinds[w, j], slot % _RING]
                    work[0, size], work[0, size + 1] = 1, 0
                    work[1, size], work[1, size + 1] = rate, rate * negatives
                    size += 2
            while size % _GROUP:
                rows[size], work[1, size] = rows[0], 0
                size += 1
            for k in range(size):
                work[2, k] = context_pace * pace[rows[k]] if len(pace) else context_pace
            fresh = choose(noise, kinds[w, i], random_bits(seed, draws - 1))
            _fetch(context, fresh)
            update_centre(vectors, context, centre, centre_pace, rows, size, work)
            rings[kinds[w, i], np.int64(bits >> np.uint64(16) & np.uint64(_RING - 1))] = fresh
