"""What makes a network a method: with its architecture alone, it classifies and ranks."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, PositiveInt, field_validator

from hetvec.errors import unknown
from hetvec.models import registry
from hetvec.models.base import (
    Classifier,
    ClassProblem,
    Encoder,
    Fit,
    LinkProblem,
    Objective,
    Ranker,
)
from hetvec.models.training.memory import memory_needed
from hetvec.models.training.settings import TrainingSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.model import NodeModel


class EncoderSettings(TrainingSettings, frozen=True):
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
        if name is not None and name not in (objectives := registry.names(Objective)):
            raise ValueError(unknown("objective", name, objectives))
        return name


EncoderSettingsT = TypeVar("EncoderSettingsT", bound=EncoderSettings)


class NeuralEncoder(
    Encoder[EncoderSettingsT], Classifier[EncoderSettingsT], Ranker[EncoderSettingsT]
):
    @abstractmethod
    def network(self, schema: Schema) -> Network:
        """An untrained network for these labels and relations."""

    def describe(self, model: NodeModel, feed: Feed) -> dict[str, Any]:
        """What this kind of network can tell of a fit, as JSON values for the report."""
        return {}

    def memory_needed(self, graph: Graph) -> int:
        return memory_needed(graph, self.config)

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.training.finetuning import fit_task

        return fit_task(self, graph, problem, pretrained)

    def rank(self, graph: Graph, problem: LinkProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.training.finetuning import fit_task

        return fit_task(self, graph, problem, pretrained)
