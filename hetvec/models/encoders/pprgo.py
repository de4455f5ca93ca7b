"""PPRGo as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network
    from hetvec.models.training.feed import Feed


class PprGoConfig(ClassicSettings, frozen=True):
    architecture = (*ClassicSettings.architecture, "restart")

    restart: float = Field(
        default=0.15, ge=0.01, le=1, description="A walk's chance of returning to its start."
    )
    top_k: int = Field(default=32, ge=1, le=1024, description="The nodes that each one hears.")
    tolerance: float = Field(
        default=1e-4, ge=1e-7, le=1, description="The error allowed in a score, over the degree."
    )
    layers: int = default("layers", 4)
    penalty: float = default("penalty", 0.1)
    dropout: float = default("dropout", 0.7)


class PprGo(ClassicEncoder[PprGoConfig]):
    """PPRGo: an MLP, averaged over each node's top neighbours by personalised PageRank.

    Bojchevski et al., KDD 2020, arXiv:2007.01570. Training never touches the rest of the graph,
    and inference takes `layers` steps of power iteration. Unlike the paper, a walk may stay where
    it is, and scores are pushed anew for each batch, so that the links to predict can be hidden.
    """

    name = "pprgo"
    Config = PprGoConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.diffusion import PPRGo

        names = {"dim", "layers", "restart", "dropout", "output"}
        return PPRGo(schema, **self.config.model_dump(include=names))

    def feed(self, graph: Graph) -> Feed:
        from hetvec.models.encoders.push_feed import PushFeed

        return PushFeed(graph, self.config, self.compute)
