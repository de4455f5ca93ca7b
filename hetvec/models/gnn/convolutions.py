"""The layers of GCN, GraphSAGE and GAT. Each answers to PyG's layer of that name in the tests."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import SettingsError
from hetvec.models.gnn.dropout import Dropout
from hetvec.models.gnn.plan import Block
from hetvec.models.gnn.products import softmax_by_row
from hetvec.models.gnn.stack import Aggregation, aggregate, linear


class GcnLayer(nn.Module):
    """S x W + b. A first layer has no W: the projection of the inputs is its weight."""

    def __init__(self, dim: int, first: bool) -> None:
        super().__init__()
        self.map = nn.Identity() if first else linear(dim, dim, bias=False)
        self.bias = nn.Parameter(torch.zeros(dim))

    def forward(self, x: Tensor, block: Block) -> Tensor:
        return self.map(block.symmetric.times(x)) + self.bias


class SageLayer(nn.Module):
    """W [x ; the neighbours' mean]. With max, the neighbours pass through a dense layer first."""

    def __init__(self, dim: int, aggregation: Aggregation) -> None:
        super().__init__()
        self.aggregation = aggregation
        self.own, self.neighbours = linear(dim, dim, bias=False), linear(dim, dim)
        pools = aggregation == "max"
        self.pool = nn.Sequential(linear(dim, dim), nn.ReLU()) if pools else nn.Identity()

    def forward(self, x: Tensor, block: Block) -> Tensor:
        heard = aggregate(self.pool(x), block, self.aggregation)
        return self.own(block.own_rows(x)) + self.neighbours(heard)


class GatLayer(nn.Module):
    """Heads side by side, each an attention-weighted sum of W x. A first layer has no W."""

    def __init__(self, dim: int, heads: int, dropout: float, first: bool) -> None:
        if dim % heads:
            raise SettingsError(f"dim = {dim} must be a multiple of heads = {heads}.")
        super().__init__()
        self.map = nn.Identity() if first else linear(dim, dim, bias=False)
        self.source, self.target = (linear(dim // heads, heads).weight for _ in range(2))
        self.bias = nn.Parameter(torch.zeros(dim))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        x = self.map(x).unflatten(1, self.source.shape)
        attention = self.dropout(self.attention(x, block))
        heads = zip(x.unbind(1), attention.unbind(1), strict=True)
        return torch.cat([block.matrix.times(*head) for head in heads], dim=1) + self.bias

    def attention(self, x: Tensor, block: Block) -> Tensor:
        """[messages, heads], from x [sources, heads, width]. An edge of weight 2 counts as two."""
        own, target = block.own_rows(x), block.target.long()
        sent = _by_head(x, self.source).index_select(0, block.source.long())
        asked = _by_head(own, self.target).index_select(0, target)
        scores = functional.leaky_relu(sent + asked, 0.2) + block.matrix.values.log()[:, None]
        return softmax_by_row(scores, target, len(own))


def _by_head(x: Tensor, vectors: Tensor) -> Tensor:
    """Each head's dot product. One wide matrix product is faster than a sum over a short axis."""
    eye = torch.eye(len(vectors), device=x.device)
    return x.flatten(1) @ (vectors[:, :, None] * eye[:, None]).flatten(0, 1)
