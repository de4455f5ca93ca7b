"""The Heterogeneous Graph Transformer."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import SettingsError
from hetvec.models.gnn.attention import Engine, attend, choose_engine
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.dropout import dropout
from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.network import Network
from hetvec.models.gnn.plan import Block, Offsets, Plan
from hetvec.models.gnn.typed import typed_linear

# A smaller step waits on its kernels' launches, so narrower numbers gain it nothing.
_MESSAGES_FOR_BFLOAT16 = 4_000_000


class HGT(Network):
    """Typed attention with one softmax over all of a node's messages.

    Hu et al. 2020, arXiv:2003.01332. Inputs arrive already projected to width `dim`. As in the
    authors' code, a layer ends in a learned gate, dropout and LayerNorm (`norm`), and the prior is
    per head. Unlike it: relation matrices belong to a whole (source, type, target) triple; they and
    the value and output maps start diagonal; and the temporal encoding is measured from that of gap
    zero, which the biases absorb, so a graph without times equals one whose times are all the same.
    """

    def __init__(
        self,
        schema: Schema,
        dim: int,
        heads: int,
        layers: int,
        dropout: float = 0.2,
        norm: bool = True,
        mixed_precision: bool | None = None,
    ) -> None:
        if dim % heads:
            raise SettingsError(f"dim = {dim} must be a multiple of heads = {heads}.")
        stack = (HGTLayer(schema, dim, heads, dropout, norm) for _ in range(layers))
        super().__init__(schema, dim, stack)
        self.heads, self.mixed_precision = heads, mixed_precision

    def forward(self, x: Tensor, plan: Plan) -> Tensor:
        """With `mixed_precision`, training on Triton multiplies in bfloat16 and sums in float32.

        None leaves that to the size of the step.
        """
        large = len(plan.blocks[0].source) >= _MESSAGES_FOR_BFLOAT16
        mixed = large if self.mixed_precision is None else self.mixed_precision
        if mixed and self.training and self.engine == "gpu":
            with torch.autocast("cuda", torch.bfloat16):
                return super().forward(x, plan)
        return super().forward(x, plan)

    @property
    def engine(self) -> Engine:
        """The attention engine that runs where the weights now are."""
        weight = next(self.parameters())
        return choose_engine(weight.device, weight.dtype, self.dim // self.heads)

    @property
    def bytes_per_message(self) -> int:
        return 40 * self.dim if self.engine == "plain" else 4 * self.heads


class HGTLayer(nn.Module):
    def __init__(self, schema: Schema, dim: int, heads: int, dropout: float, norm: bool) -> None:
        super().__init__()
        self.heads, self.dropout, self.norm = heads, dropout, norm
        labels, channels = len(schema.labels), len(schema.channels)

        def uniform(*shape: int) -> Tensor:
            return torch.empty(shape).uniform_(-(dim**-0.5), dim**-0.5)

        # An untrained layer passes its neighbours' vectors on, which is worth most with few labels.
        passing = 1.5 * torch.eye(dim).repeat(labels, 1, 1)
        self.per_label: Any = nn.ParameterDict(
            {
                "query": uniform(labels, dim, dim),
                "query_bias": torch.zeros(labels, dim),
                "key_value": torch.cat([uniform(labels, dim, dim), passing], dim=2),
                "key_value_bias": torch.zeros(labels, 2 * dim),
                "out": passing,
                "out_bias": torch.zeros(labels, dim),
                "gate": torch.ones(labels, 1),
            }
        )
        if norm:
            self.per_label["norm"] = torch.ones(labels, dim)
            self.per_label["norm_bias"] = torch.zeros(labels, dim)
        self.per_channel: Any = nn.ParameterDict(
            {
                "key_map": torch.eye(dim // heads).repeat(channels, heads, 1, 1),
                "value_map": torch.eye(dim // heads).repeat(channels, heads, 1, 1),
                "prior": torch.ones(channels, heads),
            }
        )
        self.time = nn.Parameter(uniform(dim, dim))

    def forward(self, x: Tensor, block: Block) -> Tensor:
        return self.with_attention(x, block)[0]

    def with_attention(self, x: Tensor, block: Block) -> tuple[Tensor, Tensor]:
        """The new rows, and the attention [messages, heads] that each message got."""
        own = block.own_rows(x)
        summed, attention = self._attend(x, own, block)
        return self._update(summed.flatten(1), own, block.target_offsets), attention

    def _attend(self, x: Tensor, own: Tensor, block: Block) -> tuple[Tensor, Tensor]:
        typed, head = self.per_label, (self.heads, x.shape[1] // self.heads)
        query = typed_linear(own, typed.query, typed.query_bias, block.target_offsets)
        key_value = typed_linear(x, typed.key_value, typed.key_value_bias, block.source_offsets)
        gap_key_value = key_value.new_empty(0, key_value.shape[1])
        if block.gaps is not None:
            # Keys and values are linear in their input, so time adds one row per distinct gap.
            encoded = sinusoid(block.gaps.values, x.shape[1]).to(self.time.dtype) @ self.time
            gap_key_value = typed_linear(encoded, typed.key_value, None, block.gaps.offsets)
        scale = self.per_channel.prior[..., None, None] / math.sqrt(head[1])
        operands = Operands(
            query.unflatten(1, head),
            key_value.unflatten(1, (2, *head)),
            gap_key_value.unflatten(1, (2, *head)),
            self.per_channel.key_map * scale,
            self.per_channel.value_map,
        )
        return attend(operands, block)

    def _update(self, summed: Tensor, own: Tensor, offsets: Offsets) -> Tensor:
        typed = self.per_label
        gate = typed.gate.sigmoid()
        # With the gate folded into the weights, the backward pass need not keep the product.
        fresh = typed_linear(
            functional.gelu(summed), typed.out * gate[..., None], typed.out_bias * gate, offsets
        )
        fresh = dropout(fresh, self.dropout, self.training)
        sizes = [stop - start for start, stop in pairwise(offsets)]
        parts = map(torch.addcmul, fresh.split(sizes), own.split(sizes), 1 - gate)
        if self.norm:
            affine = zip(parts, typed.norm, typed.norm_bias, strict=True)
            return torch.cat([functional.layer_norm(h, w.shape, w, b) for h, w, b in affine])
        return torch.cat(list(parts))


def sinusoid(gaps: Tensor, dim: int) -> Tensor:
    """Interleaved sin and cos of gap / 10000^(2i/dim), less their values at gap 0, / sqrt(dim)."""
    angle = gaps[:, None] * 10000 ** (-torch.arange(0, dim, 2, device=gaps.device) / dim)
    return torch.stack([angle.sin(), angle.cos() - 1], dim=2).flatten(1)[:, :dim] / math.sqrt(dim)
