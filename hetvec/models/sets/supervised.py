"""Supervised graph-level pre-training."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field

from hetvec.models import registry
from hetvec.models.base import Objective, Texts
from hetvec.models.sets.objective import SetObjectiveSettings
from hetvec.models.training.encoder import EncoderSettings, NeuralEncoder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class GraphSupervisedConfig(SetObjectiveSettings, frozen=True):
    targets: Texts = Field(
        default=(), description="The graphs' properties to predict; by default label and labels."
    )
    pretrained: str | None = Field(
        default=None, description="A stored encoder to go on from, whose network is then used."
    )


class GraphSupervised(Objective[GraphSupervisedConfig]):
    """Pre-train on a set of small graphs to predict many of their properties at once.

    Hu et al., ICLR 2020, arXiv:1905.12265. Each class of each property is a binary task, which
    skips the graphs that lack the property. It is meant to follow a node-level objective, and
    alone it can do harm. Unlike the paper, every layer is pooled, by its sum as well as its mean.
    """

    name = "graph-supervised"
    Config = GraphSupervisedConfig

    def encoder(self, stored: str | None = None) -> NeuralEncoder:
        """The network to train, or the `stored` one, to which no default of ours gives a shape."""
        name, usual = stored or self.config.encoder, GraphSupervisedConfig()
        config = cast("type[EncoderSettings]", registry.lookup(name).Config)
        settings = self.config.model_dump(include=set(config.model_fields))
        for key in config.architecture if stored else ():
            if settings.get(key) == getattr(usual, key, None):
                settings.pop(key, None)
        return registry.create(name, NeuralEncoder, settings, self.compute)

    def memory_needed(self, graph: Graph) -> int:
        return self.encoder().memory_needed(graph)

    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        from hetvec.models.sets.multitask import pretrain

        return pretrain(self, graph, folder)
