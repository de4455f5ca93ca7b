"""Walks and noise on the GPU: the same draws, bit for bit, as `walker` and `choices` make."""

# mypy: allow-untyped-defs
from collections.abc import Callable

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from hetvec.graph.hashing import GOLDEN, MULTIPLIERS
from hetvec.models.walks.choices import Choices
from hetvec.models.walks.skipgram import Noise
from hetvec.models.walks.walker import TRIES, Walks

_BLOCK = 128
_GOLDEN, _FIRST, _SECOND = (tl.constexpr(int(each)) for each in (GOLDEN, *MULTIPLIERS))


class Sampler:
    """Holds the graph on the device, and makes each job's walks and noise there."""

    def __init__(self, walks: Walks, noise: Noise, put: Callable[[np.ndarray], Tensor]) -> None:
        def put_choices(choices: Choices) -> list[Tensor | None]:
            return [put(array) if len(array) else None for array in choices]

        self.walks = walks
        self.starts = put(walks.starts)
        self.arrays = [
            put(walks.bases),
            put(noise.kinds),
            *put_choices(walks.menus),
            *put_choices(walks.neighbours),
            *put_choices(noise.choices),
        ]

    def __call__(self, job: range) -> tuple[Tensor, Tensor]:
        """The job's walks end to end, and a noise node for each position."""
        length = self.walks.length
        nodes = self.starts.new_empty(len(job) * length)
        noise = torch.empty_like(nodes)
        with torch.cuda.device_of(nodes):
            _walk[(triton.cdiv(len(job), _BLOCK),)](
                nodes,
                noise,
                job.start,
                len(job),
                length,
                self.walks.seed,
                len(self.starts),
                self.starts,
                *self.arrays,
                TRIES=TRIES,
                BLOCK=_BLOCK,
            )
        return nodes, noise


@triton.jit
def _choose(indptr, items, accept, alias, row, live, seed, counter):
    bits = seed.to(tl.uint64) + counter.to(tl.uint64) * _GOLDEN
    bits = (bits ^ (bits >> 30)) * _FIRST
    bits = (bits ^ (bits >> 27)) * _SECOND
    bits = bits ^ (bits >> 31)
    start = tl.load(indptr + row, live, 0)
    size = tl.load(indptr + row + 1, live, 0) - start
    slot = start + (((bits >> 32) * size.to(tl.uint64)) >> 32).to(tl.int64)
    item = tl.load(items + slot, live, -1)
    if accept is not None:
        fraction = (bits & 0xFFFFFF).to(tl.float32) * (1.0 / 16777216)
        swap = live & (fraction >= tl.load(accept + slot, live, 1.0))
        item = tl.where(swap, tl.load(alias + slot, swap, -1), item)
    return item


@triton.jit
def _can_step(indptr, row, live):
    return tl.load(indptr + row + 1, live, 0) > tl.load(indptr + row, live, 0)


# fmt: off
@triton.jit(do_not_specialize=["first", "count", "length", "seed", "num_starts"])
def _walk(
    nodes, noise, first, count, length, seed, num_starts, starts, bases, kinds,
    menu_indptr, menu_items, menu_accept, menu_alias,
    indptr, items, accept, alias,
    noise_indptr, noise_items, noise_accept, noise_alias,
    TRIES: tl.constexpr, BLOCK: tl.constexpr,
):
    lane = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    wanted = lane < count
    counter = (first + lane) * length
    node = tl.load(starts + (first + lane) % num_starts, wanted, -1)
    path = _choose(
        menu_indptr, menu_items, menu_accept, menu_alias, node, wanted, seed, counter * TRIES
    )
    row = tl.load(bases + path * length, wanted, 0) + node
    can_step = wanted
    for position in range(length):
        if position > 0:
            base = tl.load(bases + path * length + position, wanted, 0)
            node = tl.full([BLOCK], -1, tl.int32)
            looking = can_step
            for attempt in tl.static_range(TRIES):
                draw = (counter + position) * TRIES + attempt
                drawn = _choose(indptr, items, accept, alias, row, looking, seed, draw)
                node = tl.where(looking, drawn, node)
                looking = looking & (_can_step(indptr, base + node, looking) == 0)
            can_step = can_step & (looking == 0)
            row = base + node
        kind = tl.load(kinds + node, node >= 0, 0)
        other = _choose(
            noise_indptr, noise_items, noise_accept, noise_alias,
            kind, node >= 0, seed // 2, counter + position,
        )
        tl.store(nodes + lane * length + position, node, wanted)
        tl.store(noise + lane * length + position, other, wanted)
# fmt: on
