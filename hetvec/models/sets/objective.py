"""What the objectives of Hu et al. share: their network, and how they read a set of graphs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from hetvec.models.training.objective import EncoderName, NeuralObjective, ObjectiveSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.sets.unpacking import Unpacked


class SetObjectiveSettings(ObjectiveSettings, frozen=True):
    own_network: ClassVar[Mapping[str, Any]] = {
        "layers": 5,
        "dropout": 0.0,
        "norm": "batch",
        "sampling": "always",
        "fanout": (10, 5, 2),
        "batch_size": 1024,
        "batches": 16,
    }

    encoder: EncoderName = "gin"
    epochs: int = default("epochs", 50)
    learning_rate: float = default("learning_rate", 0.003)
    node_dropout: float = default("node_dropout", 0)


SetObjectiveSettingsT = TypeVar("SetObjectiveSettingsT", bound=SetObjectiveSettings)


class NodeLevelObjective(NeuralObjective[SetObjectiveSettingsT]):
    """In a set, learns from the small graphs alone. A graph's own node gets its members' mean."""

    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        method, unpacked = self._on(graph)
        return NeuralObjective.pretrain(method, unpacked.members, folder)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        method, unpacked = self._on(graph)
        return unpacked.completed(NeuralObjective.embed(method, unpacked.members, start))

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        method, unpacked = self._on(graph)
        added = NeuralObjective.extend(method, unpacked.members, live, unpacked.affected(changed))
        return unpacked.completed(added, changed)

    def _on(self, graph: Graph) -> tuple[NeuralObjective, Unpacked]:
        from hetvec.models.sets.members import for_sets
        from hetvec.models.sets.unpacking import Unpacked

        unpacked = Unpacked(graph)
        config = for_sets(self.config, unpacked.members) if unpacked.graphs else self.config
        return type(self)(config, self.compute), unpacked
