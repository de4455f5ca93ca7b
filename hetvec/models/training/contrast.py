"""The loss of a true partner against unlinked rivals, for link ranking and edge generation."""

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional

from hetvec.models.gnn.messages import MessageGraph


def partner_losses(true: Tensor, query: Tensor, rivals: Tensor, excluded: np.ndarray) -> Tensor:
    """Each pair's softmax cross-entropy against its query's rivals that are not `excluded`.

    `true` and `query` have one entry per pair. `rivals` holds logits, [queries, rivals], so that
    a query with many partners pays for its rivals once.
    """
    rivals = rivals.masked_fill(torch.from_numpy(excluded).to(rivals.device), -1e4)
    return functional.softplus(rivals.logsumexp(dim=1).index_select(0, query) - true)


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
