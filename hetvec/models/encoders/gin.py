"""The Graph Isomorphism Network as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import EdgeSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class GinConfig(EdgeSettings, frozen=True):
    architecture = (*EdgeSettings.architecture, "aggregation", "norm")

    aggregation: Literal["sum", "mean", "max"] = Field(
        default="sum", description="How neighbours are joined. Only sum can count them."
    )
    norm: Literal["auto", "batch", "layer", "none"] = Field(
        default="auto",
        description="Within each layer's MLP. auto is batch for a set of graphs, and else layer.",
    )
    epochs: int = default("epochs", 200)
    learning_rate: float = default("learning_rate", 0.01)
    penalty: float = default("penalty", 0.5)
    node_dropout: float = default("node_dropout", 0.5)
    batches: int = default("batches", 8)


class Gin(ClassicEncoder[GinConfig]):
    """Graph Isomorphism Network: an MLP on the sum over neighbours, which can count them.

    Xu et al., ICLR 2019, arXiv:1810.00826, with epsilon 0. Edge properties are added to each
    message, as in Hu et al., ICLR 2020. Unlike both, inputs are first projected to `dim`, and
    one large graph has layer normalisation: there, hubs and dropout distort batch statistics.
    """

    name = "gin"
    Config = GinConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.gin import GIN

        names = {"dim", "layers", "dropout", "output", "aggregation", "edge_dim"}
        norm = "layer" if self.config.norm == "auto" else self.config.norm
        return GIN(schema, norm=norm, **self.config.model_dump(include=names))
