"""The workers of one fit, as each of them sees the others. A team of one exchanges nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress

import torch
import torch.distributed as dist
from torch import Tensor, nn


class PeerOutOfMemoryError(MemoryError):
    """Another worker ran out of memory, so all of them drop the step."""


@dataclass(frozen=True)
class Team:
    """Every worker must call the same methods in the same order."""

    rank: int = 0
    size: int = 1

    @property
    def own(self) -> slice:
        """This worker's items of any sequence. Taking turns spreads hubs and labels evenly."""
        return slice(self.rank, None, self.size)

    @contextmanager
    def averaged(self, module: nn.Module, loss: Tensor, examples: int) -> Iterator[Tensor]:
        """Turn this worker's gradients and loss, on its `examples`, into those of all together.

        The block updates the weights.
        """
        if self.size == 1:
            yield loss
            return
        used = (weight.grad is not None for weight in module.parameters())
        failed, total, summed, *users = _sum([0, examples, examples * loss.item(), *used])
        if failed:
            raise PeerOutOfMemoryError
        try:
            # A weight that no worker used keeps no gradient, so that it does not decay either.
            _sum_gradients(list(compress(module.parameters(), users)), examples / total)
            yield torch.tensor(summed / total)
        except (RuntimeError, MemoryError) as error:
            # Too late to drop the step, which others have taken: all go back to the checkpoint.
            raise ConnectionAbortedError(str(error)) from error

    def drop_step(self, module: nn.Module, error: Exception) -> None:
        """Out of memory before `averaged`: make the others, who wait there, drop the step too."""
        if self.size > 1 and not isinstance(error, PeerOutOfMemoryError):
            _sum([1, 0, 0, *(0 for _ in module.parameters())])

    def agree(self, score: float) -> float:
        """One value for all, since unlike machines round differently and would decide apart."""
        return score if self.size == 1 else _sum([score])[0] / self.size

    def complete(self, table: Tensor) -> None:
        """Fill in a table of which each worker has computed its `own` rows."""
        for rank in range(min(self.size, len(table)) if self.size > 1 else 0):
            rows = table[rank :: self.size]
            sent = rows.cpu().contiguous()
            dist.broadcast(sent, rank)
            rows.copy_(sent)


ALONE = Team()


def _sum_gradients(weights: list[nn.Parameter], scale: float) -> None:
    if not weights:
        return
    own = (torch.zeros_like(x) if x.grad is None else x.grad for x in weights)
    joined = torch.cat([gradient.flatten() for gradient in own]).mul_(scale)
    dist.all_reduce(joined)
    for weight, part in zip(weights, joined.split([x.numel() for x in weights]), strict=True):
        weight.grad = torch.empty_like(weight).copy_(part.view(weight.shape))


def _sum(values: Iterable[float]) -> list[float]:
    summed = torch.tensor(list(values), dtype=torch.float64)
    dist.all_reduce(summed)
    return summed.tolist()
