"""MONET: vectors from which a named property cannot be read linearly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from hetvec.models.base import Embedder
from hetvec.models.walks.base import PlainWalkConfig

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph

# The width of the metadata's own vectors, which take up what it explains of the walks.
_METADATA_DIM = 16


class MonetConfig(PlainWalkConfig, frozen=True):
    remove: tuple[str, ...] = Field(
        default=(), description="Required: the properties to remove, as Label.property or property."
    )

    @field_validator("remove", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Monet(Embedder[MonetConfig]):
    """Vectors of a graph's structure, with the influence of named node properties removed.

    Palowitch and Perozzi, 2019. A pair scores U_i . V_j + X_i . Y_j, where X and Y are linear in
    the properties, and U and V are kept orthogonal to those; U + V is returned. Only what a linear
    model could read is removed. Unlike the paper: the unit sits on skip-gram, not GloVe, and
    projects between rounds, not at every step. Time is `deepwalk`'s.
    """

    name = "monet"
    Config = MonetConfig

    def memory_needed(self, graph: Graph) -> int:
        return 48 * graph.num_edges + (16 * self.config.dim + 1500) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.models.adjacency import adjacency
        from hetvec.models.refinements import rounds
        from hetvec.models.refinements.metadata import Metadata
        from hetvec.models.walks.skipgram import sample_noise
        from hetvec.models.walks.walker import uniform_walks

        config, matrix = self.config, adjacency(graph, self.config.weight)
        linked, dim = np.diff(matrix.indptr) > 0, config.dim
        metadata = Metadata.of(graph, config.remove, linked)
        walks = uniform_walks(matrix, config.walk_length, self.compute.seed)
        noise = sample_noise(walks, [graph.num_nodes])
        model = rounds.started(noise, config, walks, dim + _METADATA_DIM)

        def separate(_: range) -> None:
            for table in (model.vectors, model.context):
                metadata.separate(table[:, :dim], table[:, dim:])

        count = rounds.walk_count(config, walks)
        report = rounds.train_in_rounds(model, walks, count, self.compute, separate)
        vectors = model.vectors[:, :dim] + model.context[:, :dim]
        report["removed"] = metadata.names
        return Embedding.of(graph, vectors, linked, report=report)
