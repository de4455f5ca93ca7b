"""Fused attention for the CPU: shares the work of `cpu_kernels` among threads.

No two threads write the same number, so results do not depend on the thread count.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hetvec.models.gnn.attention import cpu_kernels
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.plan import Block
from hetvec.models.lanes import WIDTH
from hetvec.models.parallel import in_parallel
from hetvec.models.threads import thread_count

# Starting a thread costs about as much as this many messages.
_MESSAGES_PER_THREAD = 5_000


def forward(operands: Operands, block: Block) -> tuple[Tensor, Tensor]:
    """Threads take ranges of targets."""
    query, key_value, gap_key_value, _, value_maps = _arrays(operands)
    key_maps = _maps(operands.key_maps.mT)
    messages, lines = _messages(block), _lines(query)
    summed = torch.empty(query.shape)
    weights = torch.empty(len(block.source), query.shape[1])
    indptr, sums, shares = messages.indptr, summed.numpy(), weights.numpy()

    def run(first: int, last: int) -> None:
        common = messages, first, last, lines, key_value, gap_key_value, shares
        cpu_kernels.score(*common, query, key_maps)
        mine = shares[indptr[first] : indptr[last]]
        np.exp(mine, out=mine)
        cpu_kernels.gather(*common, value_maps, sums)

    # A target's own matrix products cost about as much as 16 messages.
    work = indptr + 16 * np.arange(len(indptr))
    cuts = np.searchsorted(work, np.linspace(0, work[-1], _threads(block) + 1))
    _share(run, cuts.tolist())
    return summed[..., : operands.query.shape[2]], weights


def backward(
    operands: Operands, block: Block, summed: Tensor, weights: Tensor, grad: Tensor
) -> Operands:
    """Threads take heads, since any target may add to any source's gradient."""
    arrays = _arrays(operands)
    grads = [torch.zeros(array.shape) for array in arrays]
    fixed = (
        _lines(arrays[0]),
        arrays[:4],
        (_maps(operands.key_maps.mT), _maps(operands.value_maps.mT)),
        weights.numpy(),
        _padded(summed),
        _padded(grad),
        tuple(tensor.numpy() for tensor in grads),
    )
    messages, (_, heads, width) = _messages(block), operands.query.shape
    threads = min(_threads(block), heads)
    _share(
        lambda first, last: cpu_kernels.backward(messages, first, last, *fixed),
        [heads * thread // threads for thread in range(threads + 1)],
    )
    return Operands(
        *(rows[..., :width] for rows in grads[:3]),
        *(maps[..., :width, :width].transpose(0, 1) for maps in grads[3:]),
    )


def _threads(block: Block) -> int:
    return min(thread_count(), 1 + len(block.source) // _MESSAGES_PER_THREAD)


def _share(run: Callable[[int, int], None], cuts: list[int]) -> None:
    if len(cuts) == 2:
        run(*cuts)
    else:
        list(in_parallel(lambda span: run(*span), pairwise(cuts), len(cuts) - 1))


def _messages(block: Block) -> cpu_kernels.Messages:
    gap = block.gaps.row if block.gaps else block.source[:0]
    arrays = block.indptr, block.source, block.channel, gap
    return cpu_kernels.Messages(*(tensor.numpy() for tensor in arrays))


def _lines(query: np.ndarray) -> tuple[int, ...]:
    """A head's cache lines. A tuple's length is part of its type, so loops over it unroll."""
    return tuple(range(query.shape[2] // WIDTH))


def _arrays(operands: Operands) -> tuple[np.ndarray, ...]:
    return (*map(_padded, operands[:3]), *map(_maps, operands[3:]))


def _maps(maps: Tensor) -> np.ndarray:
    return _padded(maps.transpose(0, 1), axes=2)


def _padded(tensor: Tensor, axes: int = 1) -> np.ndarray:
    """The tensor's memory, or a copy if its heads must be padded to whole cache lines."""
    missing = -tensor.shape[-1] % WIDTH
    tensor = functional.pad(tensor, (0, missing) * axes) if missing else tensor
    return tensor.detach().contiguous().numpy()
