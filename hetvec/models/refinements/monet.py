"""MONET: vectors from which a named property cannot be read linearly."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.base import Embedder, Texts
from hetvec.models.walks.base import PlainWalkConfig

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph

# The width of the metadata's own vectors, which take up what it explains of the walks.
_METADATA_DIM = 16
_FOLDS = 4


class MonetConfig(PlainWalkConfig, frozen=True):
    remove: Texts = Field(
        default=(), description="Required: the properties to remove, as Label.property or property."
    )


class Monet(Embedder[MonetConfig]):
    """Vectors of a graph's structure, with the influence of named node properties removed.

    Palowitch and Perozzi, 2019. A pair scores U_i . V_j + X_i . Y_j, where X and Y are linear in
    the properties, and U and V are kept orthogonal to those; U + V is returned. Only what a linear
    model could read is removed: a node's nearest nodes still give its value away. Unlike the paper:
    the unit sits on skip-gram, not GloVe, and projects between rounds, not at every step. Time is
    `deepwalk`'s.
    """

    name = "monet"
    Config = MonetConfig
    refuses_propagation = "mixing in neighbours would bring back what it removes"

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
                metadata.remove_from(table[:, :dim])
                metadata.confine(table[:, dim:])

        count = rounds.walk_count(config, walks)
        report = rounds.train_in_rounds(model, walks, count, self.compute, separate)
        vectors = model.vectors[:, :dim] + model.context[:, :dim]
        report["removed"] = metadata.names
        report["note"] = (
            f"No linear model can read {', '.join(metadata.names)} from these vectors. Nearest "
            "neighbours and other models still may, so they do not keep it secret."
        )
        return Embedding.of(graph, vectors, linked, report=report)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        """A mean of neighbours tells of the properties again. What it tells is learned from the
        other nodes, placed in the same way a part at a time, and is removed.
        """
        from dataclasses import replace

        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.models.refinements.metadata import Metadata

        folds = np.where(changed, _FOLDS, np.arange(graph.num_nodes) % _FOLDS)
        vectors = np.zeros((graph.num_nodes, live.dim), np.float32)
        for fold in np.unique(folds):
            if len(part := super().extend(graph, live, folds == fold)):
                vectors += part.on(graph)[0]
        placed = np.count_nonzero(vectors, axis=1) > 0
        Metadata.of(graph, self.config.remove, placed).remove_from(vectors)
        embedding = Embedding.of(graph, vectors, placed & changed, report={"device": "cpu"})
        return replace(embedding, state=live.state)
