"""The graph convolutional network as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class GcnConfig(ClassicSettings, frozen=True):
    epochs: int = default("epochs", 60)
    learning_rate: float = default("learning_rate", 0.04)
    penalty: float = default("penalty", 0.15)
    dropout: float = default("dropout", 0.7)


class Gcn(ClassicEncoder[GcnConfig]):
    """Graph convolutional network: each layer averages over neighbours, scaled by both degrees.

    Kipf and Welling, ICLR 2017, arXiv:1609.02907. Unlike the paper, it is wider, each label has
    its own first weights, and it also drops whole nodes.
    """

    name = "gcn"
    Config = GcnConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.convolutions import GcnLayer
        from hetvec.models.gnn.stack import Stack

        config = self.config
        layers = [GcnLayer(config.dim, first=not depth) for depth in range(config.layers)]
        return Stack(schema, config.dim, layers, config.dropout, config.output)
