"""What the classic networks share: layers that end in an activation, and plain aggregation."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor, nn

from hetvec.models.gnn.dropout import Dropout
from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.network import Network
from hetvec.models.gnn.plan import Block, Plan

Aggregation = Literal["sum", "mean", "max"]
ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "elu": nn.ELU, "prelu": nn.PReLU}


class Stack(Network):
    """Convolutions, each called as `convolution(x, block)`. All labels share their weights.

    Each but the last is followed by the `hidden` activation and dropout, and the last by `output`.
    """

    linear_inputs = True

    def __init__(
        self,
        schema: Schema,
        dim: int,
        convolutions: Sequence[nn.Module],
        dropout: float = 0,
        output: str = "linear",
        hidden: str = "relu",
    ) -> None:
        *inner, last = convolutions
        layers = [_Layer(each, ACTIVATIONS[hidden](), Dropout(dropout)) for each in inner]
        super().__init__(schema, dim, [*layers, _Layer(last, ACTIVATIONS[output]())])
        self.input_dropout = dropout

    def leave_last_map_to_head(self) -> None:
        last: Any = self.layers[-1]
        mapping = getattr(last.convolution, "map", None)
        if isinstance(mapping, nn.Linear) and isinstance(last.after[0], nn.Identity):
            nn.init.eye_(mapping.weight.requires_grad_(False))

    def every_layer(self, x: Tensor, plan: Plan) -> list[Tensor]:
        """The wanted nodes' inputs, followed by their rows after each layer."""
        outputs = [x]
        for layer, block in zip(self.layers, plan.blocks, strict=True):
            outputs = [*map(block.own_rows, outputs), layer(outputs[-1], block)]
        return [plan.wanted_rows(rows) for rows in outputs]


class _Layer(nn.Module):
    def __init__(self, convolution: nn.Module, *after: nn.Module) -> None:
        super().__init__()
        self.convolution, self.after = convolution, nn.Sequential(*after)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        return self.after(self.convolution(x, block))


def aggregate(x: Tensor, block: Block, aggregation: Aggregation) -> Tensor:
    """Join the rows of each target's neighbours, without its own. No neighbours give zeros."""
    neighbours = block.neighbours
    if aggregation == "max":
        return neighbours.maximum(x)
    return neighbours.times(x, neighbours.shares if aggregation == "mean" else None)


def linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A linear map with Glorot's first weights."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
