"""What every method made of walks and skip-gram shares."""

from __future__ import annotations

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

    def passes(self, walks: GraphWalks) -> int:
        """How many walks leave each of the corpus's starts: by default more in a small graph."""
        return (self.walks_per_node or min(max(self._usual_walks(walks), 10), 40)) * self.epochs

    def _usual_walks(self, walks: GraphWalks) -> int:
        return 40_000 // len(walks.starts)


class PlainWalkConfig(WalkConfig, frozen=True):
    walks_per_node: PositiveInt | None = Field(
        default=None, description="By default from 10 to 40: more on a small or a dense graph."
    )

    def _usual_walks(self, walks: GraphWalks) -> int:
        degree = round(len(walks.neighbours.items) / len(walks.starts))
        return max(super()._usual_walks(walks), degree)


WalkConfigT = TypeVar("WalkConfigT", bound=WalkConfig)


class WalkEmbedder(Embedder[WalkConfigT]):
    warm_starts = True

    def walks(self, graph: Graph, anywhere: bool = False) -> GraphWalks:
        """The corpus, by default of plain walks over all edges alike.

        With `anywhere`, every node that a walk can visit also starts some.
        """
        from hetvec.models.adjacency import adjacency
        from hetvec.models.walks.walker import uniform_walks

        matrix = adjacency(graph, self.config.weight)
        return uniform_walks(matrix, self.config.walk_length, self.compute.seed)

    def noise_groups(self, graph: Graph) -> list[int]:
        """Sizes of the runs of nodes within which noise is drawn."""
        return [graph.num_nodes]

    def model_class(self) -> type[SkipGram]:
        from hetvec.models.walks.skipgram import SkipGram

        return SkipGram

    def about(self, walks: GraphWalks) -> dict[str, Any]:
        """What the report says of the corpus."""
        return {}

    def begin(self, graph: Graph, model: SkipGram, walks: GraphWalks) -> dict[str, Any]:
        """Give an untrained model its first vectors, and return what the report says of that."""
        from hetvec.models.walks.head_start import give_head_start

        give_head_start(model, walks, self.config.head_start)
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
        count = self.config.passes(walks) * len(walks.starts)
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
        each = max(self.config.passes(walks) * walks.length // 4, 1)
        training.train_rows(model, walks, changed, each, self.compute)
        return space.to_embedding(graph, model, model.reached & changed, {"device": "cpu"}, live)

    def untrained(self, graph: Graph, walks: GraphWalks) -> SkipGram:
        from hetvec.models.walks.skipgram import sample_noise

        noise = sample_noise(walks, self.noise_groups(graph))
        config = self.config
        return self.model_class().untrained(
            noise, config.dim, config.window, config.negatives, config.learning_rate, walks.seed
        )
