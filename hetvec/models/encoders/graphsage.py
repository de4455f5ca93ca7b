"""GraphSAGE as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class GraphSageConfig(ClassicSettings, frozen=True):
    architecture = (*ClassicSettings.architecture, "aggregation")

    aggregation: Literal["mean", "max"] = Field(
        default="mean", description="How neighbours are joined; max is the paper's pooling."
    )
    penalty: float = default("penalty", 0.3)
    node_dropout: float = default("node_dropout", 0.5)


class GraphSage(ClassicEncoder[GraphSageConfig]):
    """GraphSAGE: each layer maps a node's own vector beside its neighbours' mean.

    Hamilton et al., NeurIPS 2017, arXiv:1706.02216. Unlike the paper, inputs are first projected
    to `dim`, vectors are not scaled to length 1, and neighbours are sampled only on a large graph.
    """

    name = "graphsage"
    Config = GraphSageConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.convolutions import SageLayer
        from hetvec.models.gnn.stack import Stack

        config = self.config
        layers = [SageLayer(config.dim, config.aggregation) for _ in range(config.layers)]
        return Stack(schema, config.dim, layers, config.dropout, config.output)
