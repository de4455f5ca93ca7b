"""FastRP."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from hetvec.models.factorization.base import MatrixConfig, MatrixEmbedder

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra


class FastRPConfig(MatrixConfig, frozen=True):
    iteration_weights: tuple[float, ...] = Field(
        default=(0, 1, 1), max_length=100, description="How much nodes 1, 2, 3... steps away count."
    )
    normalization_strength: float = Field(
        default=0, ge=-2, le=2, description="A node counts as its degree to this power."
    )

    @field_validator("iteration_weights")
    @classmethod
    def _something_counts(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if not any(weights):
            raise ValueError("give at least one weight that is not 0")
        return weights


class FastRP(MatrixEmbedder[FastRPConfig]):
    """Sparse random vectors, averaged over each node's neighbourhood. The quickest baseline.

    Chen, Sultan, Tian, Chen and Skiena, CIKM 2019, with the settings and defaults of Neo4j GDS,
    which also scales each step's vectors to length 1 before the next. Unlike GDS: no properties
    are read, and a node's random vector comes from its key, so runs with one seed share a space.
    Time is O(steps * edges * dim), and memory three tables of vectors.
    """

    name = "fastrp"
    Config = FastRPConfig

    def multiply_adds(self, links: csr_array) -> float:
        return 10 * len(self.config.iteration_weights) * links.nnz * self.config.dim

    def vectors(
        self, graph: Graph, links: csr_array, seeds: np.ndarray, algebra: Algebra
    ) -> np.ndarray:
        import numpy as np

        from hetvec.models.factorization.components import degrees, inverse
        from hetvec.models.factorization.projection import random_table
        from hetvec.models.sparse import scaled

        start, totals = random_table(seeds, self.config.dim), degrees(links)
        # A third of the entries become 1 or -1, and the others 0.
        np.trunc(np.multiply(start, 1.5, out=start), out=start)
        counts = np.maximum(np.diff(links.indptr), 1) ** self.config.normalization_strength
        start *= counts.astype(np.float32)[:, None]
        means, table = algebra.put_sparse(scaled(links, inverse(totals))), algebra.put(start)
        spare, total = algebra.zeros(*start.shape), algebra.zeros(*start.shape)
        for weight in self.config.iteration_weights:
            algebra.multiply_add(spare, means, table)
            table, spare = algebra.normalise(spare), table
            if weight:
                total += algebra.xp.multiply(table, weight, out=spare)
        return algebra.get(total)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        """Exactly what a new fit gives the changed nodes, since every fit is in one space."""
        from hetvec.graph.embedding import Embedding

        fitted = self.embed(graph)
        vectors, found = fitted.on(graph)
        placed = Embedding.of(graph, vectors, found & changed, report=fitted.report)
        return replace(placed, state=live.state)
