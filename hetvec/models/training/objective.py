"""What makes a loss a method: with its learner alone, it pre-trains, embeds and refreshes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

from pydantic import Field, model_validator

from hetvec.errors import SettingsError, unknown
from hetvec.models import registry
from hetvec.models.base import Embedder, Encoder, Objective
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.settings import TrainingSettings, default

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


# An encoder's defaults for these were chosen for learning from labels.
_SCHEDULE = {"epochs", "learning_rate", "weight_decay", "penalty", "node_dropout"}
_FINE_TUNING = {"pretraining", "pretraining_epochs"}

EncoderName = Annotated[str, Field(description="The network to train. Its own settings apply too.")]


class ObjectiveSettings(TrainingSettings, frozen=True, extra="allow"):
    """An objective's own settings and, beside them, all those of its encoder.

    The schedule's defaults are the objective's, and the others the encoder's. `own_network`
    replaces some of those for the objective's default encoder.
    """

    own_network: ClassVar[Mapping[str, Any]] = {}

    encoder: EncoderName = "hgt"
    learning_rate: float = default("learning_rate", 0.01)
    node_dropout: float = default("node_dropout", 0.2)

    @model_validator(mode="before")
    @classmethod
    def _with_the_encoders(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        usual = cls.model_fields["encoder"].default
        name = str(given.get("encoder", usual))
        config = _encoder_named(name).Config
        theirs = config.model_fields.keys() - _FINE_TUNING
        if strays := sorted(given.keys() - (known := theirs | cls.model_fields.keys())):
            whose = f"Those are the objective's own and {name}'s."
            raise SettingsError(f"{unknown('setting', strays[0], known)} {whose}")
        values = {**(cls.own_network if name == usual else {}), **given}
        theirs -= _SCHEDULE
        network = {key: value for key, value in values.items() if key in theirs}
        return values | registry.validated(config, network, f"{name} setting").model_dump(
            include=theirs
        )


def _encoder_named(name: str) -> type[NeuralEncoder]:
    # Listing the encoders imports every method, so only a wrong name pays for that.
    with suppress(SettingsError):
        if issubclass(method := registry.lookup(name), NeuralEncoder):
            return method
    raise SettingsError(unknown("encoder", name, registry.names(Encoder)))


ObjectiveSettingsT = TypeVar("ObjectiveSettingsT", bound=ObjectiveSettings)


class NeuralObjective(Objective[ObjectiveSettingsT], Embedder[ObjectiveSettingsT]):
    warm_starts = True
    reads_properties = True

    @abstractmethod
    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        """The model with this objective's heads and loss."""

    def encoder(self) -> NeuralEncoder:
        """The network to train, with this objective's schedule."""
        method = _encoder_named(self.config.encoder)
        settings = self.config.model_dump(include=set(method.Config.model_fields))
        return registry.create(method.name, method, settings, self.compute)

    def memory_needed(self, graph: Graph) -> int:
        return self.encoder().memory_needed(graph)

    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        from hetvec.models.training import unsupervised

        return unsupervised.pretrain(self, graph, folder)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.training import unsupervised

        return unsupervised.embed(self, graph, start)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        from hetvec.models.training import unsupervised

        return unsupervised.extend(self, graph, live, changed)
