"""What makes a loss a method: with its learner alone, it pre-trains, embeds and refreshes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, field_validator

from hetvec.errors import unknown
from hetvec.models import registry
from hetvec.models.base import Embedder, Encoder, Objective
from hetvec.models.training.memory import memory_needed
from hetvec.models.training.settings import TrainingSettings

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class ObjectiveSettings(TrainingSettings, frozen=True):
    encoder: str = Field(default="hgt", description="The network to pre-train.")
    learning_rate: float = Field(
        default=0.01, gt=0, le=1, description="The peak of a cosine schedule."
    )
    node_dropout: float = Field(default=0.2, ge=0, lt=1, description="Of a node's whole input.")

    @field_validator("encoder")
    @classmethod
    def _is_an_encoder(cls, name: str) -> str:
        if name not in (encoders := registry.names(Encoder)):
            raise ValueError(unknown("encoder", name, encoders))
        return name


ObjectiveSettingsT = TypeVar("ObjectiveSettingsT", bound=ObjectiveSettings)


class NeuralObjective(Objective[ObjectiveSettingsT], Embedder[ObjectiveSettingsT]):
    warm_starts = True
    reads_properties = True

    @abstractmethod
    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        """The model with this objective's heads and loss."""

    def memory_needed(self, graph: Graph) -> int:
        return memory_needed(graph, self.config)

    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        from hetvec.models.training import unsupervised

        return unsupervised.pretrain(self, graph, folder)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.training import unsupervised

        return unsupervised.embed(self, graph, start)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        from hetvec.models.training import unsupervised

        return unsupervised.extend(self, graph, live, changed)
