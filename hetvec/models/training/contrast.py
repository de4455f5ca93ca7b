"""The loss of a true partner against unlinked rivals, for link ranking and edge generation."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional

from hetvec.models.gnn.messages import MessageGraph


def partner_losses(
    true: Tensor, query: Tensor, queries: Tensor, rivals: Tensor, excluded: np.ndarray
) -> Tensor:
    """Each pair's softmax cross-entropy against its query's rivals that are not `excluded`.

    A pair has a `true` logit, and its `query`'s row in `queries`. The rivals' logits are
    `queries @ rivals.T`, so a query with many partners pays for its rivals once.
    """
    mass = _LogMass.apply(queries, rivals, torch.from_numpy(excluded).to(rivals.device))
    return functional.softplus(mass.index_select(0, query) - true)


class _LogMass(torch.autograd.Function):
    """`logsumexp` of each query's logits, in one table where autograd would fill eight."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, rivals: Tensor, excluded: Tensor) -> Tensor:
        table = (queries @ rivals.T).masked_fill_(excluded, -1e4)
        peak = table.amax(dim=1, keepdim=True)
        mass = table.sub_(peak).exp_().sum(dim=1, keepdim=True)
        ctx.save_for_backward(queries, rivals, table, mass)
        return (peak + mass.log())[:, 0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        queries, rivals, table, mass = ctx.saved_tensors
        scale = grad[:, None] / mass
        return table @ rivals * scale, table.T @ (queries * scale), None


def linked(
    messages: MessageGraph, channel: int, queries: np.ndarray, rivals: np.ndarray
) -> np.ndarray:
    """[queries, rivals]: whether the channel's relation joins the two, or they are one node."""
    order = np.argsort(rivals)
    found = queries[:, None] == rivals
    arrays = messages.indptr, messages.source, messages.channel
    _mark_linked(*arrays, channel, queries, rivals[order], order, found)
    return found


@njit(nogil=True, cache=True)
def _mark_linked(
    indptr: np.ndarray,
    source: np.ndarray,
    channels: np.ndarray,
    channel: int,
    queries: np.ndarray,
    sorted_rivals: np.ndarray,
    columns: np.ndarray,
    found: np.ndarray,
) -> None:
    for row, query in enumerate(queries):
        for message in range(indptr[query], indptr[query + 1]):
            if channels[message] // 2 == channel // 2:
                place = np.searchsorted(sorted_rivals, source[message])
                while place < len(columns) and sorted_rivals[place] == source[message]:
                    found[row, columns[place]] = True
                    place += 1
