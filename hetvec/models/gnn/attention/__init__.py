"""Typed attention over a block's messages: one interface, and three engines behind it."""

from importlib import import_module
from typing import Any, Literal

import torch
from torch import Tensor

from hetvec.models.device import triton_obstacle
from hetvec.models.gnn.attention import plain
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.plan import Block

Engine = Literal["plain", "cpu", "gpu"]
# A head's matrices must fit in a block's shared memory.
_WIDEST_GPU_HEAD = 64


def attend(operands: Operands, block: Block, engine: Engine | None = None) -> tuple[Tensor, Tensor]:
    """Each target's weighted sum [targets, heads, width], and the weights [messages, heads].

    For a message from s to t on channel c, per head:

        key, value = key_value[s] + gap_key_value[its gap's row]
        weight = softmax over all of t's messages of (key @ key_maps[c]) . query[t]
        sum[t] += weight * (value @ value_maps[c])

    A target without messages gets zeros. The weights carry no gradient.
    """
    query = operands.query
    engine = engine or choose_engine(query.device, query.dtype, query.shape[2])
    if engine == "plain":
        return plain.attend(operands, block)
    return _Fused.apply(import_module(f"{__name__}.{engine}"), block, *operands)


def choose_engine(
    device: torch.device, dtype: torch.dtype = torch.float32, width: int = 0
) -> Engine:
    """The fastest engine that can serve heads of this width."""
    if device.type == "cpu" and dtype == torch.float32:
        return "cpu"
    # Atomic additions come in any order, so the Triton kernels are not bit-reproducible.
    fused = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    fits = dtype != torch.float64 and width <= _WIDEST_GPU_HEAD
    if fused and fits and not triton_obstacle(device.index or 0):
        return "gpu"
    return "plain"


class _Fused(torch.autograd.Function):
    """Keeps one weight per message and head for the backward pass, and nothing wider."""

    @staticmethod
    def forward(ctx: Any, kernels: Any, block: Block, *operands: Any) -> tuple[Tensor, Tensor]:
        summed, weights = kernels.forward(Operands(*operands), block)
        ctx.kernels, ctx.block = kernels, block
        ctx.save_for_backward(summed, weights, *operands)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return summed, weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
        summed, weights, *operands = ctx.saved_tensors
        grads = ctx.kernels.backward(Operands(*operands), ctx.block, summed, weights, grad)
        return None, None, *grads
