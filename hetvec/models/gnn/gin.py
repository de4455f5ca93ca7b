"""The Graph Isomorphism Network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.plan import Block
from hetvec.models.gnn.stack import Aggregation, Stack, aggregate, linear


class GIN(Stack):
    """h <- MLP(h + the sum over neighbours). Xu et al. 2019, arXiv:1810.00826, with epsilon 0.

    `norm` is batch, layer or none, and follows both of the MLP's maps, between which rows are
    `inner` wide. With `edge_dim`, each message also brings a linear map of its attributes, as in
    Hu et al. 2020. A set of small graphs is one message graph that holds them all.
    """

    def __init__(
        self,
        schema: Schema,
        dim: int,
        layers: int,
        dropout: float = 0,
        output: str = "linear",
        aggregation: Aggregation = "sum",
        norm: str = "batch",
        edge_dim: int = 0,
        inner: int | None = None,
    ) -> None:
        stack = [GinLayer(dim, inner or dim, aggregation, norm, edge_dim) for _ in range(layers)]
        super().__init__(schema, dim, stack, dropout, output)


class GinLayer(nn.Module):
    def __init__(
        self, dim: int, inner: int, aggregation: Aggregation, norm: str, edge_dim: int
    ) -> None:
        super().__init__()
        self.aggregation = aggregation
        normed = {"batch": BatchNorm, "layer": nn.LayerNorm, "none": nn.Identity}[norm]
        self.mlp = nn.Sequential(
            linear(dim, inner), normed(inner), nn.ReLU(), linear(inner, dim), normed(dim)
        )
        self.edges = linear(edge_dim, dim, bias=False) if edge_dim else None

    def forward(self, x: Tensor, block: Block) -> Tensor:
        heard = block.own_rows(x) + aggregate(x, block, self.aggregation)
        if self.edges is not None and block.attributes is not None:
            # The map is linear, so it is applied to each target's sum and not to each message.
            weighted = block.attributes * block.matrix.values[:, None]
            summed = torch.zeros(len(heard), weighted.shape[1], device=x.device)
            summed = summed.index_add(0, block.target.long(), weighted)
            heard = heard + summed @ self.edges.weight[:, : summed.shape[1]].T
        return self.mlp(heard)


class BatchNorm(nn.BatchNorm1d):
    """A single row has no spread, and is normalised by the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
