"""What every method made of walks and skip-gram shares. A subclass supplies the walks."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, TypeVar

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder, Settings

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.skipgram import SkipGram
    from hetvec.models.walks.walker import Walks


class WalkConfig(Settings, frozen=True):
    dim: int = Field(default=128, ge=1, le=4096, description="Length of each vector.")
    walks_per_node: PositiveInt | None = Field(
        default=None, description="By default 10, and up to 40 on a graph of under 4,000 nodes."
    )
    walk_length: int = Field(default=40, ge=2, le=10_000, description="Nodes in a walk.")
    window: int = Field(default=7, ge=1, le=100, description="How far along a walk a node sees.")
    negatives: int = Field(
        default=5, ge=1, le=100, description="Weight of noise against each true pair."
    )
    epochs: PositiveInt = Field(default=1, description="Passes, each over fresh walks.")
    learning_rate: float = Field(
        default=0.015, gt=0, le=0.1, description="It falls linearly to zero."
    )
    head_start: bool | None = Field(
        default=None, description="Start from averaged vectors; by default on dense graphs."
    )
    weight: str = Field(default="weight", description='The edge property to follow; "" for none.')


WalkConfigT = TypeVar("WalkConfigT", bound=WalkConfig)


class WalkEmbedder(Embedder[WalkConfigT]):
    warm_starts = True

    @abstractmethod
    def walks(self, graph: Graph, anywhere: bool = False) -> Walks:
        """The corpus. With `anywhere`, every node that a walk can visit also starts some."""

    @abstractmethod
    def noise_groups(self, graph: Graph) -> list[int]:
        """Sizes of the runs of nodes within which noise is drawn."""

    def memory_needed(self, graph: Graph) -> int:
        return 48 * graph.num_edges + (12 * self.config.dim + 300) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from dataclasses import replace

        from hetvec.models.walks import drift, head_start, space, training

        walks = self.walks(graph)
        model = self._untrained(graph, walks)
        shape = drift.describe(graph, self.config)
        warm = start is not None and space.restore(start, graph, model)
        wanted = self.config.head_start
        if start is not None and warm:
            model = replace(model, pace=drift.paces(start.state, shape))
        elif head_start.is_dense(walks) if wanted is None else wanted:
            head_start.give_head_start(model, walks)
        count = self._walks_per_node(walks) * len(walks.starts)
        report = {
            "metapaths": [path.text for path in walks.metapaths],
            "walks": count,
            "warm_start": warm,
            **training.train(model, walks, count, self.compute),
        }
        embedding = space.to_embedding(graph, model, model.reached, report)
        return replace(embedding, state={**embedding.state, **shape})

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        from hetvec.errors import RunError
        from hetvec.models.walks import space, training

        walks = self.walks(graph, anywhere=True)
        model = self._untrained(graph, walks)
        if not space.restore(live, graph, model):
            raise RunError(f"These vectors were not made by {self.name} with this dim.")
        # About as many looks at each node as a full fit gives one that is seldom visited.
        each = self._walks_per_node(walks) * walks.length // 4
        training.train_rows(model, walks, changed, each, self.compute)
        return space.to_embedding(graph, model, model.reached & changed, {"device": "cpu"}, live)

    def _walks_per_node(self, walks: Walks) -> int:
        usual = min(max(40_000 // len(walks.starts), 10), 40)
        return (self.config.walks_per_node or usual) * self.config.epochs

    def _untrained(self, graph: Graph, walks: Walks) -> SkipGram:
        from hetvec.models.walks.skipgram import SkipGram, sample_noise

        noise = sample_noise(walks, self.noise_groups(graph))
        config = self.config
        return SkipGram.untrained(
            noise, config.dim, config.window, config.negatives, config.learning_rate, walks.seed
        )
