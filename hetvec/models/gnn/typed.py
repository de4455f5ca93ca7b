"""A linear map with one weight per label, over rows that are grouped by label."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from hetvec.models.gnn.plan import Offsets


def typed_linear(x: Tensor, weight: Tensor, bias: Tensor | None, offsets: Offsets) -> Tensor:
    """Map x [rows, in] by weight [labels, in, out] and bias [labels, out]. Obeys autocast."""
    device = x.device.type
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        x, weight, bias = x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
    return _TypedLinear.apply(x, weight, bias, offsets)


def label_rows(offsets: Offsets) -> list[tuple[int, slice]]:
    """Each label that has rows, with those rows."""
    spans = enumerate(pairwise(offsets))
    return [(label, slice(start, stop)) for label, (start, stop) in spans if stop > start]


class _TypedLinear(torch.autograd.Function):
    """Writes each product into its slice of one result; split and cat would copy it twice."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, offsets: Offsets
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rows = label_rows(offsets)
        out = x.new_empty(len(x), weight.shape[2])
        for label, rows in ctx.rows:
            if bias is None:
                torch.mm(x[rows], weight[label], out=out[rows])
            else:
                torch.addmm(bias[label], x[rows], weight[label], out=out[rows])
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        grad_x = x.new_empty(x.shape) if ctx.needs_input_grad[0] else None
        grad_weight = weight.new_zeros(weight.shape)
        grad_bias = torch.zeros_like(weight[:, 0]) if ctx.needs_input_grad[2] else None
        for label, rows in ctx.rows:
            torch.mm(x[rows].T, grad[rows], out=grad_weight[label])
            if grad_x is not None:
                torch.mm(grad[rows], weight[label].T, out=grad_x[rows])
            if grad_bias is not None:
                torch.sum(grad[rows], dim=0, out=grad_bias[label])
        return grad_x, grad_weight, grad_bias, None
