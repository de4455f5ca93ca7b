"""The CPU's attention kernels.

A target's messages come in runs of one channel. Since (key @ map) . query = key . (map @ query),
and a sum of values may be mapped after it is taken, each run costs two small matrix products in
all. So keys and values are never mapped, and nothing is stored per message but its weights.

Offsets count floats. `lines` has one item for each cache line of a head, and a row has all heads.
Maps are [heads, channels, width, width], so that those of a thread's heads lie together in cache.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from hetvec.models.kernels import inlined
from hetvec.models.lanes import WIDTH, load, prefetch, splat, store, total

Array = np.ndarray
Lines = tuple[int, ...]

_kernel = njit(nogil=True, cache=True, error_model="numpy")

_AHEAD = 8
# Weights below exp(-30) change no float32 sum, and subnormal ones would slow every product.
_LOWEST_SCORE = np.float32(-30)


class Messages(NamedTuple):
    indptr: Array
    source: Array
    channel: Array
    gap: Array


@_kernel
def score(
    messages: Messages,
    first: int,
    last: int,
    lines: Lines,
    key_value: Array,
    gap_key_value: Array,
    scores: Array,
    query: Array,
    turned_key_maps: Array,
) -> None:
    """Score the messages of targets first..last, less each target's highest score."""
    (heads, channels), width = turned_key_maps.shape[:2], len(lines) * WIDTH
    row = heads * width
    probe, peak = np.empty(row, np.float32), np.empty(heads, np.float32)
    for target in range(first, last):
        start, stop = messages.indptr[target], messages.indptr[target + 1]
        peak[:] = -np.inf
        for message in range(start, stop):
            channel = messages.channel[message]
            if message == start or channel != messages.channel[message - 1]:
                for head in range(heads):
                    at, matrix = head * width, (head * channels + channel) * width * width
                    _map(lines, query, target * row + at, turned_key_maps, matrix, probe, at, False)
            source, gap, ahead = _rows(messages, message, row)
            for head in range(heads):
                dot = splat(0)
                for line in range(len(lines)):
                    at = head * width + line * WIDTH
                    prefetch(key_value, ahead + at)
                    dot = dot + load(probe, at) * _sent(key_value, gap_key_value, source, gap, at)
                value = total(dot)
                scores[message, head] = value
                peak[head] = max(peak[head], value)
        for message in range(start, stop):
            for head in range(heads):
                scores[message, head] = np.maximum(
                    scores[message, head] - peak[head], _LOWEST_SCORE
                )


@_kernel
def gather(
    messages: Messages,
    first: int,
    last: int,
    lines: Lines,
    key_value: Array,
    gap_key_value: Array,
    weights: Array,
    value_maps: Array,
    summed: Array,
) -> None:
    """Scale the weights of targets first..last to sum to one, and sum their mapped values."""
    (heads, channels), width = value_maps.shape[:2], len(lines) * WIDTH
    row = heads * width
    values, mass = np.zeros(row, np.float32), np.empty(heads, np.float64)
    for target in range(first, last):
        start, stop = messages.indptr[target], messages.indptr[target + 1]
        for head in range(heads):
            weight_sum = 0.0
            for message in range(start, stop):
                weight_sum += weights[message, head]
            mass[head] = 1 / weight_sum
        for at in range(0, row, WIDTH):
            store(summed, target * row + at, splat(0))
        for message in range(start, stop):
            source, gap, ahead = _rows(messages, message, row)
            for head in range(heads):
                weight = np.float32(weights[message, head] * mass[head])
                weights[message, head] = weight
                for line in range(len(lines)):
                    at = head * width + line * WIDTH
                    prefetch(key_value, ahead + row + at)
                    value = _sent(key_value, gap_key_value, source, gap, row + at)
                    _add(values, at, splat(weight) * value)
            channel = messages.channel[message]
            if message + 1 == stop or channel != messages.channel[message + 1]:
                for head in range(heads):
                    at, matrix = head * width, (head * channels + channel) * width * width
                    _map(lines, values, at, value_maps, matrix, summed, target * row + at, True)
                    _clear(lines, values, at)


@_kernel
def backward(
    messages: Messages,
    first_head: int,
    last_head: int,
    lines: Lines,
    operands: tuple[Array, ...],
    turned_maps: tuple[Array, ...],
    weights: Array,
    summed: Array,
    grad: Array,
    grads: tuple[Array, ...],
) -> None:
    """Add some heads' gradients to `grads`, which are in the order of `Operands`."""
    query, key_value, gap_key_value, key_maps = operands
    turned_key_maps, turned_value_maps = turned_maps
    grad_query, grad_key_value, grad_gap, grad_key_maps, grad_value_maps = grads
    (heads, channels), width = key_maps.shape[:2], len(lines) * WIDTH
    row = heads * width
    # The key half, then the value half: what a run's messages are dotted with, and their sums.
    probe, sums = np.empty(2 * row, np.float32), np.zeros(2 * row, np.float32)
    mean = np.empty(heads, np.float32)
    for target in range(len(query)):
        start, stop, own = messages.indptr[target], messages.indptr[target + 1], target * row
        for head in range(first_head, last_head):
            dot = splat(0)
            for line in range(len(lines)):
                at = own + head * width + line * WIDTH
                dot = dot + load(grad, at) * load(summed, at)
            mean[head] = total(dot)
        for message in range(start, stop):
            channel = messages.channel[message]
            if message == start or channel != messages.channel[message - 1]:
                for head in range(first_head, last_head):
                    at, matrix = head * width, (head * channels + channel) * width * width
                    _map(lines, query, own + at, turned_key_maps, matrix, probe, at, False)
                    _map(lines, grad, own + at, turned_value_maps, matrix, probe, row + at, False)
            source, gap, ahead = _rows(messages, message, row)
            for head in range(first_head, last_head):
                weight, dot = splat(weights[message, head]), splat(0)
                for line in range(len(lines)):
                    at = row + head * width + line * WIDTH
                    prefetch(key_value, ahead + at)
                    prefetch(grad_key_value, ahead + at)
                    value = _sent(key_value, gap_key_value, source, gap, at)
                    dot = dot + load(probe, at) * value
                    _add(sums, at, weight * value)
                    _return(grad_key_value, grad_gap, source, gap, at, weight * load(probe, at))
                slope = weight * splat(total(dot) - mean[head])
                for line in range(len(lines)):
                    at = head * width + line * WIDTH
                    prefetch(key_value, ahead + at)
                    prefetch(grad_key_value, ahead + at)
                    _add(sums, at, slope * _sent(key_value, gap_key_value, source, gap, at))
                    _return(grad_key_value, grad_gap, source, gap, at, slope * load(probe, at))
            if message + 1 == stop or channel != messages.channel[message + 1]:
                for head in range(first_head, last_head):
                    at, matrix = head * width, (head * channels + channel) * width * width
                    _map(lines, sums, at, key_maps, matrix, grad_query, own + at, True)
                    _add_outer(lines, sums, at, query, own + at, grad_key_maps, matrix)
                    _add_outer(lines, sums, row + at, grad, own + at, grad_value_maps, matrix)
                    _clear(lines, sums, at)
                    _clear(lines, sums, row + at)


@inlined
def _rows(messages: Messages, message: int, row: int) -> tuple[int, int, int]:
    """The offsets of a message's source, of its gap (or -1), and of a source soon to be read."""
    later = min(message + _AHEAD, len(messages.source) - 1)
    gap = messages.gap[message] * 2 * row if len(messages.gap) else -1
    return messages.source[message] * 2 * row, gap, messages.source[later] * 2 * row


@inlined
def _sent(key_value: Array, gap_key_value: Array, source: int, gap: int, at: int) -> Any:
    lanes = load(key_value, source + at)
    return lanes if gap < 0 else lanes + load(gap_key_value, gap + at)


@inlined
def _return(
    key_value: Array, gap_key_value: Array, source: int, gap: int, at: int, by: Any
) -> None:
    """The adjoint of `_sent`."""
    _add(key_value, source + at, by)
    if gap >= 0:
        _add(gap_key_value, gap + at, by)


@inlined
def _add(array: Array, at: int, lanes: Any) -> None:
    store(array, at, load(array, at) + lanes)


@inlined
def _clear(lines: Lines, array: Array, at: int) -> None:
    for line in range(len(lines)):
        store(array, at + line * WIDTH, splat(0))


@inlined
def _number(array: Array, at: int) -> Any:
    return splat(array.flat[np.uint64(at)])


@inlined
def _map(
    lines: Lines, x: Array, x_at: int, maps: Array, matrix: int, out: Array, at: int, add: bool
) -> None:
    """One head of `x` times a matrix. Four partial sums hide the additions' latency."""
    width = len(lines) * WIDTH
    for line in range(len(lines)):
        a = load(out, at + line * WIDTH) if add else splat(0)
        b = c = d = splat(0)
        for i in range(0, width, 4):
            cell = matrix + i * width + line * WIDTH
            a = a + _number(x, x_at + i) * load(maps, cell)
            b = b + _number(x, x_at + i + 1) * load(maps, cell + width)
            c = c + _number(x, x_at + i + 2) * load(maps, cell + 2 * width)
            d = d + _number(x, x_at + i + 3) * load(maps, cell + 3 * width)
        store(out, at + line * WIDTH, (a + b) + (c + d))


@inlined
def _add_outer(
    lines: Lines, x: Array, x_at: int, y: Array, y_at: int, maps: Array, matrix: int
) -> None:
    width = len(lines) * WIDTH
    for line in range(len(lines)):
        lanes = load(y, y_at + line * WIDTH)
        for i in range(width):
            _add(maps, matrix + i * width + line * WIDTH, _number(x, x_at + i) * lanes)
