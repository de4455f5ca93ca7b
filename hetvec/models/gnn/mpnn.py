"""The message passing network with an edge network and a GRU."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.models.gnn.dropout import Dropout
from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.network import Network
from hetvec.models.gnn.plan import Block
from hetvec.models.gnn.stack import ACTIVATIONS, Aggregation, linear
from hetvec.models.gnn.typed import typed_linear


class MPNN(Network):
    """One layer, whose weights serve every step. Gilmer et al. 2017, arXiv:1704.01212."""

    linear_inputs = True

    def __init__(
        self,
        schema: Schema,
        dim: int,
        layers: int,
        edge_dim: int,
        filters: int,
        aggregation: Aggregation,
        dropout: float = 0,
        output: str = "linear",
    ) -> None:
        layer = MpnnLayer(schema, dim, edge_dim, filters, aggregation, dropout)
        super().__init__(schema, dim, [layer] * layers)
        self.input_dropout, self.exit = dropout, ACTIVATIONS[output]()


class MpnnLayer(nn.Module):
    """x <- GRU(the neighbours' A(e) x, x), where an MLP makes the matrix A of an edge.

    The MLP's last map is linear, so A(e) is a weighted sum of fixed matrices. Summing x with each
    of those weights first gives the same result with no matrix for each message.
    """

    def __init__(
        self,
        schema: Schema,
        dim: int,
        edge_dim: int,
        filters: int,
        aggregation: Aggregation,
        dropout: float,
    ) -> None:
        super().__init__()
        self.aggregation, channels = aggregation, len(schema.channels)
        # A channel's bias is what a one-hot input for the relation and its direction would add.
        self.per_channel: Any = nn.ParameterDict(
            {
                "edge": torch.randn(channels, edge_dim, filters) / 2,
                "edge_bias": torch.rand(channels, filters),
            }
        )
        self.matrices = linear((filters + 1) * dim, dim, bias=False)
        self.update, self.dropout = nn.GRUCell(dim, dim), Dropout(dropout)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        x, matrix = self.dropout(x), block.matrix
        weight = matrix.values * (block.channel < block.first_self)
        if self.aggregation == "mean":
            weight = weight / block.per_message(block.per_target(weight)).clamp(min=1e-12)
        weights = [weight, *(self.filters(block) * weight[:, None]).unbind(1)]
        heard = self.matrices(torch.cat([matrix.times(x, each) for each in weights], dim=1))
        return self.update(heard, block.own_rows(x))

    def filters(self, block: Block) -> Tensor:
        """The hidden layer of the edge network, [messages, filters]."""
        typed = self.per_channel
        if block.attributes is None:
            return functional.relu(typed.edge_bias).index_select(0, block.channel.long())
        order, offsets = block.by_channel.long(), tuple(accumulate(block.channel_counts, initial=0))
        maps = typed.edge[:, : block.attributes.shape[1]]
        hidden = typed_linear(block.attributes[order], maps, typed.edge_bias, offsets)
        return functional.relu(torch.empty_like(hidden).index_copy(0, order, hidden))
