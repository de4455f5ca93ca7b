"""Dropout that is not held up by the CPU's random numbers."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """torch draws serially on the CPU, once per entry. Here one draw serves eight entries.

    The rate is therefore rounded down to a multiple of 1/256.
    """
    if not x.is_cpu or not training or not rate:
        return functional.dropout(x, rate, training)
    dropped = int(rate * 256)
    draws = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.uint8)[: x.numel()].view(x.shape) >= dropped
    return x * kept.view(torch.uint8).to(x.dtype).mul_(256 / (256 - dropped))


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)
