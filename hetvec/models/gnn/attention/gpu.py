"""Fused attention for CUDA, in Triton.

A program takes one head of one tile: up to `TILE` messages of one channel. So every program has
the same work, however large a hub is, and the channel's matrices apply on the tensor cores. Results
meet in float32 atomic additions. Nothing is stored per message but its weights.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from hetvec.models.gnn.attention import gpu_kernels
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.plan import TILE, Block

WARPS = 4
# Every tile adds to its channel's matrices and to a few gap rows. Copies spread that contention.
COPIES = 16


def forward(operands: Operands, block: Block) -> tuple[Tensor, Tensor]:
    query, key_value, gap_key_value, key_maps, value_maps = (t.contiguous() for t in operands)
    weights = query.new_empty(len(block.source), query.shape[1], dtype=torch.float32)
    peak = weights.new_full(query.shape[:2], -torch.inf)
    mass, summed = weights.new_zeros(query.shape[:2]), weights.new_zeros(query.shape)
    shared = key_value, gap_key_value, weights, peak
    _launch(gpu_kernels.score, operands, block, *shared, query, key_maps)
    _launch(gpu_kernels.gather, operands, block, *shared, value_maps, mass, summed)
    # A target's best message alone has mass 1, so this changes only targets that have none.
    mass.clamp_(min=1)
    weights /= mass.index_select(0, block.target)
    return summed.div_(mass[..., None]).to(query.dtype), weights


def backward(
    operands: Operands, block: Block, summed: Tensor, weights: Tensor, grad: Tensor
) -> Operands:
    mean = (grad * summed).sum(-1, dtype=torch.float32)
    own = [weights.new_zeros(tensor.shape) for tensor in operands[:2]]
    copied = [weights.new_zeros(COPIES, *tensor.shape) for tensor in operands[2:]]
    _launch(
        gpu_kernels.backward,
        operands,
        block,
        *(tensor.contiguous() for tensor in (*operands, weights, mean, grad)),
        *own,
        *copied,
        len(operands.gap_key_value),
        len(operands.key_maps),
        COPIES=COPIES,
    )
    return Operands(*own, *(copies.sum(0) for copies in copied))


def _launch(kernel: Any, operands: Operands, block: Block, *args: Any, **constants: int) -> None:
    if not len(block.source):
        return
    _, heads, width = operands.query.shape
    gap = block.gaps.row if block.gaps else block.source
    exact = torch.get_float32_matmul_precision() == "highest"
    with torch.cuda.device_of(operands.query):
        kernel[(len(block.tiles) * heads,)](
            (block.tiles, block.by_channel, block.source, block.target, gap),
            *args,
            HEADS=heads,
            WIDTH=width,
            LANES=max(16, triton.next_power_of_2(width)),
            TILE=TILE,
            TIMED=block.gaps is not None,
            PRECISION="tf32x3" if exact and operands.query.dtype == torch.float32 else "tf32",
            num_warps=WARPS,
            **constants,
        )
