"""The message passing neural network as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import EdgeSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network


class MpnnConfig(EdgeSettings, frozen=True):
    architecture = (*EdgeSettings.architecture, "filters", "aggregation")

    filters: int = Field(default=4, ge=1, le=64, description="Hidden width of the edge network.")
    aggregation: Literal["mean", "sum"] = Field(
        default="mean", description="How messages are joined. Hubs overwhelm the paper's sum."
    )
    penalty: float = default("penalty", 0.05)
    node_dropout: float = default("node_dropout", 0.5)

    def message_bytes(self, fused: bool) -> int:
        return 80 + 8 * self.edge_dim + 32 * self.filters


class Mpnn(ClassicEncoder[MpnnConfig]):
    """Message passing network: an edge's type and properties decide what passes along it.

    Gilmer et al., ICML 2017, arXiv:1704.01212, with its edge network, GRU and tied weights. Unlike
    the paper, the edge network is narrow, messages are averaged, and there is no set2set readout.
    """

    name = "mpnn"
    Config = MpnnConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.mpnn import MPNN

        names = {"dim", "layers", "edge_dim", "filters", "aggregation", "dropout", "output"}
        return MPNN(schema, **self.config.model_dump(include=names))
