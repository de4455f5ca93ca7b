"""What makes a network a method: with its architecture alone, it classifies and ranks."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import Field, PositiveInt, field_validator

from hetvec.errors import unknown
from hetvec.models import registry
from hetvec.models.base import (
    Classifier,
    ClassProblem,
    Encoder,
    Fit,
    LinkProblem,
    Ranker,
)
from hetvec.models.sets.problem import GraphProblem
from hetvec.models.training.memory import memory_needed
from hetvec.models.training.settings import ModelSettings, TrainingSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.heads import ClassLearner
    from hetvec.models.training.model import NodeModel


class EncoderSettings(TrainingSettings, frozen=True):
    # The settings that a stored encoder fixes.
    architecture: ClassVar[tuple[str, ...]] = tuple(ModelSettings.model_fields)

    pretraining: str | None = Field(
        default=None,
        description="An objective, such as gpt-gnn, to pre-train with on the training graph.",
    )
    pretraining_epochs: PositiveInt | None = Field(
        default=None, description="By default the objective's."
    )

    @field_validator("pretraining")
    @classmethod
    def _is_an_objective(cls, name: str | None) -> str | None:
        from hetvec.models.training.objective import NeuralObjective

        if name is not None and name not in (objectives := registry.names(NeuralObjective)):
            raise ValueError(unknown("objective", name, objectives))
        return name


EncoderSettingsT = TypeVar("EncoderSettingsT", bound=EncoderSettings)


class NeuralEncoder(
    Encoder[EncoderSettingsT], Classifier[EncoderSettingsT], Ranker[EncoderSettingsT]
):
    @abstractmethod
    def network(self, schema: Schema) -> Network:
        """An untrained network for these labels and relations."""

    def feed(self, graph: Graph) -> Feed:
        """The graph as this network reads it. `Feed.load` must follow."""
        from hetvec.models.training.feed import Feed

        return Feed(graph, self.config, self.compute)

    def model(self, feed: Feed) -> NodeModel:
        """An untrained network behind projections of a loaded feed's inputs."""
        from hetvec.models.training.model import NodeModel

        return NodeModel(self.network(feed.schema), feed.inputs, self.config.node_dropout)

    def classifier(self, model: NodeModel, feed: Feed, problem: ClassProblem) -> ClassLearner:
        """The model with the head and loss by which this network learns classes."""
        from hetvec.models.training.heads import ClassLearner

        return ClassLearner(model, feed, problem)

    def describe(self, model: NodeModel, feed: Feed) -> dict[str, Any]:
        """What this kind of network can tell of a fit, as JSON values for the report."""
        return {}

    def memory_needed(self, graph: Graph) -> int:
        return memory_needed(graph, self.config)

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        if isinstance(problem, GraphProblem):
            from hetvec.models.sets.finetuning import fit_graphs

            return fit_graphs(self, graph, problem, pretrained)
        from hetvec.models.training.finetuning import fit_task

        return fit_task(self, graph, problem, pretrained)

    def rank(self, graph: Graph, problem: LinkProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.training.finetuning import fit_task

        return fit_task(self, graph, problem, pretrained)
