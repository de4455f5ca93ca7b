"""The graph attention network as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class GatConfig(ClassicSettings, frozen=True):
    heads: int = default("heads", 8)
    dropout: float = default("dropout", 0.7)
    learning_rate: float = default("learning_rate", 0.03)
    penalty: float = default("penalty", 0.5)

    def message_bytes(self, fused: bool) -> int:
        return 80 + 32 * self.heads


class Gat(ClassicEncoder[GatConfig]):
    """Graph attention network: each node weighs its neighbours by learned attention.

    Velickovic et al., ICLR 2018, arXiv:1710.10903. Unlike the paper, each label has its own first
    weights, and the last layer's heads lie side by side under a linear head.
    """

    name = "gat"
    Config = GatConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.convolutions import GatLayer
        from hetvec.models.gnn.stack import Stack

        config = self.config
        shape = config.dim, config.heads, config.dropout
        layers = [GatLayer(*shape, first=not depth) for depth in range(config.layers)]
        return Stack(schema, config.dim, layers, config.dropout, config.output, hidden="elu")
