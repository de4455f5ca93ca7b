"""GRAND and PPRGo: networks that keep their dense layers apart from propagation."""

import torch
from torch import Tensor, nn

from hetvec.models.gnn.dropout import Dropout
from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.network import Network
from hetvec.models.gnn.plan import Block, Plan
from hetvec.models.gnn.stack import ACTIVATIONS, linear


class GRAND(Network):
    """An MLP on (I + S + ... + S^layers) X / (layers + 1). Feng et al. 2020, arXiv:2005.11079.

    The MLP's first map commutes with S, so it comes first, and only `dim` columns are propagated.
    Inputs may be [rows, views, dim].
    """

    linear_inputs = restarts = True

    def __init__(
        self, schema: Schema, dim: int, layers: int, dropout: float = 0, output: str = "relu"
    ) -> None:
        super().__init__(schema, dim, [_AddPower() for _ in range(layers)])
        self.input_dropout = dropout
        self.exit = nn.Sequential(_Mean(dim, layers + 1), ACTIVATIONS[output](), Dropout(dropout))


class _AddPower(nn.Module):
    """One step of Horner's rule."""

    def forward(self, x: Tensor, block: Block, start: Tensor) -> Tensor:
        return start + block.symmetric.times(x)


class _Mean(nn.Module):
    def __init__(self, dim: int, terms: int) -> None:
        super().__init__()
        self.bias, self.terms = nn.Parameter(torch.zeros(dim)), terms

    def forward(self, summed: Tensor) -> Tensor:
        return self.bias.add(summed, alpha=1 / self.terms)


class PPRGo(Network):
    """Each node's MLP output, averaged by personalised PageRank. Bojchevski et al. 2020.

    `forward` takes a plan from `pagerank.plan_top`, whose one block holds the PageRank weights.
    The layers are the steps of power iteration, which only inference takes.
    """

    linear_inputs = restarts = True

    def __init__(
        self,
        schema: Schema,
        dim: int,
        layers: int,
        restart: float,
        dropout: float = 0,
        output: str = "linear",
    ) -> None:
        super().__init__(schema, dim, [_PowerStep(restart) for _ in range(layers)])
        self.input_dropout, self.exit = dropout, ACTIVATIONS[output]()
        self.entry = nn.Sequential(nn.ReLU(), Dropout(dropout), linear(dim, dim))

    def forward(self, x: Tensor, plan: Plan) -> Tensor:
        (block,) = plan.blocks
        return self.exit(plan.wanted_rows(block.matrix.times(self.entry(x))))


class _PowerStep(nn.Module):
    def __init__(self, restart: float) -> None:
        super().__init__()
        self.restart = restart

    def forward(self, x: Tensor, block: Block, start: Tensor) -> Tensor:
        return block.matrix.times(x, block.matrix.shares).lerp(start, self.restart)
