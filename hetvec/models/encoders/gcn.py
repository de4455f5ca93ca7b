"""The graph convolutional network as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.encoder import NeuralEncoder

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class Gcn(NeuralEncoder[ClassicSettings]):
    """Graph convolutional network: each layer averages over neighbours, scaled by both degrees.

    Kipf and Welling, ICLR 2017, arXiv:1609.02907. Unlike the paper, it is wider, each label has
    its own first weights, and a linear head follows the last layer.
    """

    name = "gcn"
    Config = ClassicSettings

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.convolutions import GcnLayer
        from hetvec.models.gnn.stack import Stack

        config = self.config
        layers = [GcnLayer(config.dim, first=not depth) for depth in range(config.layers)]
        return Stack(schema, config.dim, layers, config.dropout, config.output)
