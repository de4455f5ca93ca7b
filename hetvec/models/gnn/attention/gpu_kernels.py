# mypy: disable-error-code="no-untyped-def"
"""The Triton attention kernels. `LANES` is a head's `WIDTH`, padded to what `tl.dot` accepts."""

import triton
import triton.language as tl


@triton.jit
def score(
    messages,
    key_value,
    gap_key_value,
    scores,
    peak,
    query,
    key_maps,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
    TIMED: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Score each message, and find each target's highest score."""
    channel, head, live, message, source, target, gap = _tile(messages, HEADS, TILE)
    mask = live[:, None] & (tl.arange(0, LANES) < WIDTH)[None, :]
    key = _sent(key_value, gap_key_value, source, gap, head, mask, HEADS, WIDTH, LANES, TIMED)
    cells, inside = _matrix(channel * HEADS + head, WIDTH, LANES)
    key_map = tl.load(key_maps + cells, inside, 0.0).to(key.dtype)
    asked = tl.load(query + _rows(target * HEADS + head, WIDTH, LANES), mask, 0.0)
    value = tl.sum(tl.dot(key, key_map, input_precision=PRECISION) * asked, axis=1)
    tl.store(scores + message * HEADS + head, value, live)
    # Skipping what cannot raise the maximum keeps a hub's messages from queueing for one address.
    best = peak + target * HEADS + head
    tl.atomic_max(best, value, live & (value > tl.load(best, live, 0.0)), sem="relaxed")


@triton.jit
def gather(
    messages,
    key_value,
    gap_key_value,
    scores,
    peak,
    value_maps,
    mass,
    summed,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
    TIMED: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Sum each target's weights and weighted values, before they are scaled to sum to one."""
    channel, head, live, message, source, target, gap = _tile(messages, HEADS, TILE)
    mask = live[:, None] & (tl.arange(0, LANES) < WIDTH)[None, :]
    own = target * HEADS + head
    raw = tl.load(scores + message * HEADS + head, live, 0.0)
    weight = tl.exp(raw - tl.load(peak + own, live, 0.0))
    half = HEADS + head
    value = _sent(key_value, gap_key_value, source, gap, half, mask, HEADS, WIDTH, LANES, TIMED)
    cells, inside = _matrix(channel * HEADS + head, WIDTH, LANES)
    value_map = tl.load(value_maps + cells, inside, 0.0).to(value.dtype)
    mapped = tl.dot(value, value_map, input_precision=PRECISION) * weight[:, None]
    tl.atomic_add(summed + _rows(own, WIDTH, LANES), mapped, mask, sem="relaxed")
    tl.atomic_add(mass + own, weight, live, sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def normalize(scores, targets, peak, mass, count, HEADS: tl.constexpr, SPAN: tl.constexpr):
    """Turn scores into weights, in place."""
    at = tl.program_id(0).to(tl.int64) * SPAN + tl.arange(0, SPAN)
    live = at < count
    own = tl.load(targets + at // HEADS, live, 0).to(tl.int64) * HEADS + at % HEADS
    weight = tl.exp(tl.load(scores + at, live, 0.0) - tl.load(peak + own, live, 0.0))
    tl.store(scores + at, weight / tl.load(mass + own, live, 1.0), live)


@triton.jit(do_not_specialize=["num_gaps", "num_channels"])
def backward(
    messages,
    query,
    key_value,
    gap_key_value,
    key_maps,
    value_maps,
    weights,
    mean,
    grad,
    grad_query,
    grad_key_value,
    grad_gap,
    grad_key_maps,
    grad_value_maps,
    num_gaps,
    num_channels,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
    TIMED: tl.constexpr,
    PRECISION: tl.constexpr,
    COPIES: tl.constexpr,
):
    """Add a tile's share of every gradient. `mean` is each target's grad . summed."""
    channel, head, live, message, source, target, gap = _tile(messages, HEADS, TILE)
    mask = live[:, None] & (tl.arange(0, LANES) < WIDTH)[None, :]
    copy = (tl.program_id(0) // HEADS % COPIES).to(tl.int64)
    gap_copy = copy * num_gaps + gap
    cells, inside = _matrix(channel * HEADS + head, WIDTH, LANES)
    cells_copy = copy * num_channels * HEADS * WIDTH * WIDTH + cells
    own = _rows(target * HEADS + head, WIDTH, LANES)
    weight = tl.load(weights + message * HEADS + head, live, 0.0)[:, None]

    half = HEADS + head
    value = _sent(key_value, gap_key_value, source, gap, half, mask, HEADS, WIDTH, LANES, TIMED)
    incoming = tl.load(grad + own, mask, 0.0).to(value.dtype)
    value_map = tl.load(value_maps + cells, inside, 0.0).to(value.dtype)
    probe = tl.dot(incoming, tl.trans(value_map), input_precision=PRECISION)
    by = weight * probe
    _return(grad_key_value, grad_gap, source, gap_copy, half, mask, by, HEADS, WIDTH, LANES, TIMED)
    outer = tl.dot(tl.trans((weight * value).to(value.dtype)), incoming, input_precision=PRECISION)
    tl.atomic_add(grad_value_maps + cells_copy, outer, inside, sem="relaxed")

    excess = tl.sum(probe * value, axis=1) - tl.load(mean + target * HEADS + head, live, 0.0)
    slope = weight * excess[:, None]
    key = _sent(key_value, gap_key_value, source, gap, head, mask, HEADS, WIDTH, LANES, TIMED)
    asked = tl.load(query + own, mask, 0.0)
    key_map = tl.load(key_maps + cells, inside, 0.0).to(key.dtype)
    by = slope * tl.dot(asked, tl.trans(key_map), input_precision=PRECISION)
    _return(grad_key_value, grad_gap, source, gap_copy, head, mask, by, HEADS, WIDTH, LANES, TIMED)
    key = (slope * key).to(key.dtype)
    by = tl.dot(key, key_map, input_precision=PRECISION)
    tl.atomic_add(grad_query + own, by, mask, sem="relaxed")
    outer = tl.dot(tl.trans(key), asked, input_precision=PRECISION)
    tl.atomic_add(grad_key_maps + cells_copy, outer, inside, sem="relaxed")


@triton.jit
def _tile(messages, HEADS: tl.constexpr, TILE: tl.constexpr):
    """This program's messages. A tile's heads run side by side, and so share its cache lines."""
    tiles, by_channel, sources, targets, gaps = messages
    tile = tiles + 3 * (tl.program_id(0) // HEADS)
    position = tl.load(tile + 1) + tl.arange(0, TILE)
    live = position < tl.load(tile + 2)
    message = tl.load(by_channel + position, live, 0).to(tl.int64)
    source = tl.load(sources + message).to(tl.int64)
    target = tl.load(targets + message).to(tl.int64)
    gap = tl.load(gaps + message).to(tl.int64)
    return tl.load(tile), tl.program_id(0) % HEADS, live, message, source, target, gap


@triton.jit
def _rows(row, WIDTH: tl.constexpr, LANES: tl.constexpr):
    return row[:, None] * WIDTH + tl.arange(0, LANES)[None, :]


@triton.jit
def _matrix(index, WIDTH: tl.constexpr, LANES: tl.constexpr):
    lane = tl.arange(0, LANES)
    inside = (lane < WIDTH)[:, None] & (lane < WIDTH)[None, :]
    return _rows(index * WIDTH + lane, WIDTH, LANES), inside


@triton.jit
def _sent(
    key_value,
    gap_key_value,
    source,
    gap,
    part,
    mask,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TIMED: tl.constexpr,
):
    """One head's keys, or from part `HEADS` on, its values."""
    sent = tl.load(key_value + _rows(source * 2 * HEADS + part, WIDTH, LANES), mask, 0.0)
    if TIMED:
        sent += tl.load(gap_key_value + _rows(gap * 2 * HEADS + part, WIDTH, LANES), mask, 0.0)
    return sent


@triton.jit
def _return(
    key_value,
    gap_key_value,
    source,
    gap,
    part,
    mask,
    by,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TIMED: tl.constexpr,
):
    """The adjoint of `_sent`."""
    cells = _rows(source * 2 * HEADS + part, WIDTH, LANES)
    tl.atomic_add(key_value + cells, by, mask, sem="relaxed")
    if TIMED:
        cells = _rows(gap * 2 * HEADS + part, WIDTH, LANES)
        tl.atomic_add(gap_key_value + cells, by, mask, sem="relaxed")
