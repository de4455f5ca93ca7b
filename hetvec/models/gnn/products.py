"""A sparse matrix times a dense one, with gradients, on any device.

It runs on `embedding_bag`, which holds nothing as large as entries x width. Its own backward pass
sorts the entries at every step, so the transpose is kept here.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True, eq=False)
class Sparse:
    """A CSR matrix. `indptr` and `indices` are int32."""

    indptr: Tensor
    indices: Tensor
    values: Tensor
    columns: int

    @classmethod
    def of(cls, matrix: csr_array, device: str) -> Sparse:
        indptr, indices = (
            torch.tensor(x).int().to(device) for x in (matrix.indptr, matrix.indices)
        )
        return cls(indptr, indices, torch.tensor(matrix.data).to(device), matrix.shape[1])

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.columns

    @cached_property
    def rows(self) -> Tensor:
        """Each entry's row."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.indices))

    @cached_property
    def shares(self) -> Tensor:
        """The values, scaled so that each row sums to 1."""
        sums = self.values.new_zeros(len(self)).index_add(0, self.rows, self.values)
        return self.values / sums.index_select(0, self.rows)

    @cached_property
    def transposed(self) -> tuple[Sparse, Tensor]:
        """The transpose, and where each of its entries is in this matrix."""
        columns, order = self.indices.sort(stable=True)
        bounds = torch.arange(self.columns + 1, dtype=torch.int32, device=columns.device)
        indptr = torch.searchsorted(columns, bounds, out_int32=True)
        rows, values = self.rows.index_select(0, order), self.values.index_select(0, order)
        return Sparse(indptr, rows, values, len(self)), order

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """Map dense [columns, ...] to [rows, ...]. `values` replace the matrix's own."""
        product = _Product.apply(self, dense.flatten(1).contiguous(), values)
        return product.view(len(self), *dense.shape[1:])

    def maximum(self, dense: Tensor) -> Tensor:
        """The entrywise maximum over each row's columns of `dense`, or zeros if it has none."""
        return functional.embedding_bag(self.indices, dense, self.indptr[:-1], mode="max")

    def to_dense(self) -> Tensor:
        places = self.rows.long(), self.indices.long()
        return self.values.new_zeros(self.shape).index_put(places, self.values, accumulate=True)


def softmax_by_row(scores: Tensor, rows: Tensor, count: int) -> Tensor:
    """Normalise scores [entries, heads] within each of `count` rows. `rows` is int64."""
    lowest = scores.new_full((count, scores.shape[1]), -torch.inf)
    peak = lowest.scatter_reduce(0, rows[:, None].expand_as(scores), scores.detach(), "amax")
    weight = (scores - peak.index_select(0, rows)).exp()
    return weight / torch.zeros_like(peak).index_add(0, rows, weight).index_select(0, rows)


def _multiply(matrix: Sparse, dense: Tensor, values: Tensor | None) -> Tensor:
    return functional.embedding_bag(
        matrix.indices,
        dense.detach().contiguous(),
        matrix.indptr,
        mode="sum",
        per_sample_weights=matrix.values if values is None else values.contiguous(),
        include_last_offset=True,
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, dense: Tensor, values: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(dense if ctx.needs_input_grad[2] else None, values)
        return _multiply(matrix, dense, None if values is None else values.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (dense, values), of_dense, of_values = ctx.saved_tensors, None, None
        if ctx.needs_input_grad[1]:
            transpose, order = ctx.matrix.transposed
            moved = None if values is None else values.detach().index_select(0, order)
            of_dense = _multiply(transpose, grad, moved)
        if ctx.needs_input_grad[2]:
            with torch.enable_grad():
                leaf = values.detach().requires_grad_()
                (of_values,) = torch.autograd.grad(_multiply(ctx.matrix, dense, leaf), leaf, grad)
        return None, of_dense, of_values
