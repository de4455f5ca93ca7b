"""Fused attention for CUDA, in Triton.

A program takes one head of one tile: a few dozen messages of one channel. So every program has
the same work, however large a hub is, and the channel's matrices apply on the tensor cores. Results
meet in float32 atomic additions. Nothing is stored per message but its weights.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from hetvec.models.gnn.attention import gpu_kernels
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.plan import Block

# Every tile adds to its channel's matrices and to a few gap rows. Copies spread that contention.
COPIES = 16
SPAN = 1024


def forward(operands: Operands, block: Block) -> tuple[Tensor, Tensor]:
    query, key_value, gap_key_value, key_maps, value_maps = (t.contiguous() for t in operands)
    weights = query.new_empty(len(block.source), query.shape[1], dtype=torch.float32)
    peak = weights.new_full(query.shape[:2], -torch.inf)
    mass, summed = weights.new_zeros(query.shape[:2]), weights.new_zeros(query.shape)
    launch = _launcher(query, block)
    launch(gpu_kernels.score, key_value, gap_key_value, weights, peak, query, key_maps)
    launch(gpu_kernels.gather, key_value, gap_key_value, weights, peak, value_maps, mass, summed)
    with torch.cuda.device_of(query):
        grid = (triton.cdiv(weights.numel(), SPAN),)
        sizes = weights.numel(), query.shape[1], SPAN
        gpu_kernels.normalize[grid](weights, block.target, peak, mass, *sizes)
    # A target's best message alone has mass 1, so this changes only targets that have none.
    mass.clamp_(min=1)
    return summed.div_(mass[..., None]).to(query.dtype), weights


def backward(
    operands: Operands, block: Block, summed: Tensor, weights: Tensor, grad: Tensor
) -> Operands:
    mean = (grad * summed).sum(-1, dtype=torch.float32)
    own = [weights.new_zeros(tensor.shape) for tensor in operands[:2]]
    copied = [weights.new_zeros(COPIES, *tensor.shape) for tensor in operands[2:]]
    _launcher(operands.query, block)(
        gpu_kernels.backward,
        *(tensor.contiguous() for tensor in (*operands, weights, mean, grad)),
        *own,
        *copied,
        len(operands.gap_key_value),
        len(operands.key_maps),
        COPIES=COPIES,
    )
    return Operands(*own, *(copies.sum(0) for copies in copied))


def _launcher(query: Tensor, block: Block) -> Callable[..., None]:
    """A function that runs a kernel on every tile and head."""
    _, heads, width = query.shape
    lanes = max(16, triton.next_power_of_2(width))
    # The fastest on an H100: narrow heads fit one warp's registers.
    tile, warps = (32, 1) if lanes == 16 else (64, 4)
    tiles = _tiles(block.channel_counts, tile, query.device)
    gap = block.gaps.row if block.gaps else block.source
    exact = query.dtype == torch.float32 and torch.get_float32_matmul_precision() == "highest"

    def launch(kernel: Any, *args: Any, **constants: int) -> None:
        with torch.cuda.device_of(query):
            kernel[(len(tiles) * heads,)](
                (tiles, block.by_channel, block.source, block.target, gap),
                *args,
                HEADS=heads,
                WIDTH=width,
                LANES=lanes,
                TILE=tile,
                TIMED=block.gaps is not None,
                PRECISION="tf32x3" if exact else "tf32",
                num_warps=warps,
                **constants,
            )

    return launch


@lru_cache(maxsize=8)
def _tiles(channel_counts: tuple[int, ...], size: int, device: torch.device) -> Tensor:
    """Cut `Block.by_channel` into rows of (channel, start, end of the channel)."""
    counts = np.array(channel_counts)
    pieces, ends = -(-counts // size), np.cumsum(counts)
    channel = np.repeat(np.arange(len(counts)), pieces)
    nth = np.arange(len(channel)) - (np.cumsum(pieces) - pieces)[channel]
    rows = np.column_stack([channel, (ends - counts)[channel] + nth * size, ends[channel]])
    return torch.from_numpy(rows).to(device, non_blocking=True)
