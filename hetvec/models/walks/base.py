"""What every method made of walks and skip-gram shares. A subclass supplies the walks."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder, Settings

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks
    from hetvec.models.walks.skipgram import SkipGram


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

    def walks_each(self, nodes: int, degree: float = 0) -> int:
        """All walks from a node: more in a small graph, and with more edges to see."""
        usual = min(max(40_000 // nodes, round(degree), 10), 40)
        return (self.walks_per_node or usual) * self.epochs


class PlainWalkConfig(WalkConfig, frozen=True):
    walks_per_node: PositiveInt | None = Field(
        default=None, description="By default from 10 to 40: more on a small or a dense graph."
    )


WalkConfigT = TypeVar("WalkConfigT", bound=WalkConfig)
PlainWalkConfigT = TypeVar("PlainWalkConfigT", bound=PlainWalkConfig)


class WalkEmbedder(Embedder[WalkConfigT]):
    warm_starts = True

    @abstractmethod
    def walks(self, graph: Graph, anywhere: bool = False) -> GraphWalks:
        """The corpus. With `anywhere`, every node that a walk can visit also starts some."""

    def noise_groups(self, graph: Graph) -> list[int]:
        """Sizes of the runs of nodes within which noise is drawn."""
        return [graph.num_nodes]

    def model_class(self) -> type[SkipGram]:
        from hetvec.models.walks.skipgram import SkipGram

        return SkipGram

    def passes(self, walks: GraphWalks) -> int:
        """How many walks leave each of the corpus's starts."""
        return self.config.walks_each(len(walks.starts))

    def about(self, walks: GraphWalks) -> dict[str, Any]:
        """What the report says of the corpus."""
        return {}

    def begin(self, graph: Graph, model: SkipGram, walks: GraphWalks) -> dict[str, Any]:
        """Give an untrained model its first vectors, and return what the report says of that."""
        from hetvec.models.walks import head_start

        wanted = self.config.head_start
        if head_start.is_dense(walks) if wanted is None else wanted:
            head_start.give_head_start(model, walks)
        return {}

    def memory_needed(self, graph: Graph) -> int:
        return 48 * graph.num_edges + (12 * self.config.dim + 300) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from dataclasses import replace

        from hetvec.models.walks import drift, space, training

        walks = self.walks(graph)
        model = self.untrained(graph, walks)
        shape = drift.describe(graph, self.config)
        warm = start is not None and space.restore(start, graph, model)
        report = self.about(walks)
        if start is not None and warm:
            model = replace(model, pace=drift.paces(start.state, shape))
        else:
            report |= self.begin(graph, model, walks)
        count = self.passes(walks) * len(walks.starts)
        report |= {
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
        model = self.untrained(graph, walks)
        if not space.restore(live, graph, model):
            raise RunError(f"These vectors were not made by {self.name} with this dim.")
        # About as many looks at each node as a full fit gives one that is seldom visited.
        each = self.passes(walks) * walks.length // 4
        training.train_rows(model, walks, changed, each, self.compute)
        return space.to_embedding(graph, model, model.reached & changed, {"device": "cpu"}, live)

    def untrained(self, graph: Graph, walks: GraphWalks) -> SkipGram:
        from hetvec.models.walks.skipgram import sample_noise

        noise = sample_noise(walks, self.noise_groups(graph))
        config = self.config
        return self.model_class().untrained(
            noise, config.dim, config.window, config.negatives, config.learning_rate, walks.seed
        )


class PlainWalkEmbedder(WalkEmbedder[PlainWalkConfigT]):
    """Walks over all edges alike."""

    def passes(self, walks: GraphWalks) -> int:
        nodes = len(walks.starts)
        return self.config.walks_each(nodes, len(walks.neighbours.items) / nodes)
