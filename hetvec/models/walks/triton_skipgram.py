"""`skipgram_gpu.update_with_torch` as one Triton kernel, whose tiles never leave the chip."""

# mypy: allow-untyped-defs
import torch
import triton
import triton.language as tl
from torch import Tensor

from hetvec.models.walks.skipgram_gpu import TILE, Step, Tables


def update(tables: Tables, nodes: Tensor, noise: Tensor, step: Step) -> None:
    """Train on int32 walks laid end to end."""
    stride = tables.vectors.shape[1]
    with torch.cuda.device_of(nodes):
        _update[(step.tiles_at_once,)](
            *tables,
            nodes,
            noise,
            len(nodes),
            step.length,
            step.window,
            float(step.negatives),
            step.rate,
            stride,
            TILE=TILE,
            COLUMNS=min(triton.next_power_of_2(stride), 64),
            num_warps=8,
            num_stages=1,
        )


@triton.jit
def _rows(table, rows, real, stride, first, COLUMNS: tl.constexpr):
    columns = first + tl.arange(0, COLUMNS)
    addresses = table + rows.to(tl.int64)[:, None] * stride + columns[None, :]
    return addresses, real[:, None] & (columns < stride)[None, :]


@triton.jit
def _load(table, rows, real, stride, first, COLUMNS: tl.constexpr):
    addresses, mask = _rows(table, rows, real, stride, first, COLUMNS)
    # Past the multiprocessor's own cache, which other tiles' updates never reach.
    return tl.load(addresses, mask, 0.0, cache_modifier=".cg").to(tl.float16)


@triton.jit
def _add(table, rows, real, stride, first, change, COLUMNS: tl.constexpr):
    addresses, mask = _rows(table, rows, real, stride, first, COLUMNS)
    tl.atomic_add(addresses, change, mask, sem="relaxed")


@triton.jit
def _rates(pace, ceilings, rows, real, errors, rate):
    mass = tl.sum(tl.where(rows[:, None] == rows[None, :], errors[None, :], 0.0), 1)
    limit = tl.minimum(tl.load(ceilings + rows, real, 0.0), 1 / (mass + 1e-9))
    return tl.minimum(rate * tl.load(pace + rows, real, 0.0), limit)[:, None]


# fmt: off
@triton.jit(do_not_specialize=["size", "length", "window"])
def _update(
    vectors, context, kinds, pace, ceilings, nodes, noise,
    size, length, window, negatives, rate, stride,
    TILE: tl.constexpr, COLUMNS: tl.constexpr,
):
    place = tl.arange(0, TILE)
    centres = TILE - 2 * window
    middle = (place >= window) & (place < TILE - window)
    for start in range(tl.program_id(0) * centres, size, tl.num_programs(0) * centres):
        positions = start + place - window
        inside = (positions >= 0) & (positions < size)
        own = tl.load(nodes + positions, inside, -1)
        drawn = tl.load(noise + positions, inside, -1)
        real = own >= 0

        to_own = tl.zeros([TILE, TILE], tl.float32)
        to_drawn = tl.zeros([TILE, TILE], tl.float32)
        for first in range(0, stride, COLUMNS):
            z = _load(vectors, own, real & middle, stride, first, COLUMNS)
            y = _load(context, own, real, stride, first, COLUMNS)
            n = _load(context, drawn, real, stride, first, COLUMNS)
            to_own = tl.dot(z, tl.trans(y), to_own)
            to_drawn = tl.dot(z, tl.trans(n), to_drawn)

        both = real[:, None] & real[None, :]
        walk, kind = positions // length, tl.load(kinds + own, real, 0)
        distance = tl.abs(place[:, None] - place[None, :])
        near = both & (walk[:, None] == walk[None, :]) & middle[:, None] & (distance > 0)
        pairs = tl.where(near, tl.maximum(window + 1 - distance, 0) / window, 0.0)
        same_kind = (both & (kind[:, None] == kind[None, :])).to(tl.float32)
        against = tl.dot(pairs.to(tl.float16), same_kind.to(tl.float16))
        against *= (negatives / tl.maximum(tl.sum(same_kind, 1), 1.0))[None, :]
        pulls, pushes = pairs * tl.sigmoid(-to_own), -against * tl.sigmoid(to_drawn)
        centre_rate = _rates(pace, ceilings, own, real, tl.sum(pulls - pushes, 1), rate)
        own_rate = _rates(pace, ceilings, own, real, tl.sum(pulls, 0), rate)
        drawn_rate = _rates(pace, ceilings, drawn, real, -tl.sum(pushes, 0), rate)
        pull, push = pulls.to(tl.float16), pushes.to(tl.float16)

        for first in range(0, stride, COLUMNS):
            z = _load(vectors, own, real & middle, stride, first, COLUMNS)
            y = _load(context, own, real, stride, first, COLUMNS)
            n = _load(context, drawn, real, stride, first, COLUMNS)
            change = tl.dot(push, n, tl.dot(pull, y))
            _add(vectors, own, real & middle, stride, first, centre_rate * change, COLUMNS)
            _add(context, own, real, stride, first, own_rate * tl.dot(tl.trans(pull), z), COLUMNS)
            change = tl.dot(tl.trans(push), z)
            _add(context, drawn, real, stride, first, drawn_rate * change, COLUMNS)
# fmt: on
