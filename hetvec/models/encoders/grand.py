"""GRAND as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.encoders.base import ClassicEncoder
from hetvec.models.encoders.settings import ClassicSettings, Output
from hetvec.models.training.settings import Sampler, default

if TYPE_CHECKING:
    from hetvec.models.base import ClassProblem
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.heads import ClassLearner
    from hetvec.models.training.model import NodeModel


class GrandConfig(ClassicSettings, frozen=True):
    views: int = Field(default=4, ge=1, le=16, description="Random views of the graph in a step.")
    consistency: float = Field(default=1.5, ge=0, description="Weight of their disagreement.")
    temperature: float = Field(
        default=0.2, ge=0.01, le=1, description="Lower makes the views' common target sharper."
    )
    output: Output = Field(default="relu", description="The activation after propagation.")
    dim: int = default("dim", 32)
    layers: int = default("layers", 6)
    epochs: int = default("epochs", 200)
    penalty: float = default("penalty", 0.25)
    node_dropout: float = default("node_dropout", 0.5)
    sampler: Sampler = default("sampler", "ladies")
    batches: int = default("batches", 4)


class Grand(ClassicEncoder[GrandConfig]):
    """GRAND: random propagation, whose views must agree on the nodes that have no class.

    Feng et al., NeurIPS 2020, arXiv:2005.11079. Unlike the paper, single inputs are dropped before
    propagation, which lets sparse ones stay sparse, and the consistency loss fades in. Only
    classification has that loss.
    """

    name = "grand"
    Config = GrandConfig

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.diffusion import GRAND

        config = self.config
        return GRAND(schema, config.dim, config.layers, config.dropout, config.output)

    def classifier(self, model: NodeModel, feed: Feed, problem: ClassProblem) -> ClassLearner:
        from hetvec.models.encoders.learners import ConsistentLearner

        return ConsistentLearner(model, feed, problem, self.config)
