"""ProNE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.factorization.base import MU, THETA, Factorization, MatrixConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra
    from hetvec.models.factorization.components import Component


class ProNEConfig(MatrixConfig, frozen=True):
    iterations: int = Field(default=6, ge=1, le=100, description="Power iterations of the SVD.")
    spectral_propagation: bool = Field(
        default=True, description="False stops after the factorisation."
    )
    mu: float = Field(default=MU, ge=0, le=2, description="The frequency that the filter favours.")
    theta: float = Field(default=THETA, ge=0.01, le=10, description="How sharply it does so.")


class ProNE(Factorization[ProNEConfig]):
    """A sparse factorisation of the edges, then spectral propagation. Fast, and hard to beat.

    Zhang, Dong, Wang, Tang and Ding, IJCAI 2019, as in their code. Unlike it: weights and loops
    count, components are factorised apart, and the filter is summed as `spectral` describes.
    Their settings are iterations=5, mu=0.2 and theta=0.5.
    Time is O(edges * dim + nodes * dim^2), and memory three tables of vectors.
    """

    name = "prone"
    Config = ProNEConfig

    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        import numpy as np

        from hetvec.models.factorization.components import degrees
        from hetvec.models.factorization.solvers import truncated_svd

        totals, matrix = degrees(part.links), part.links.copy()
        noise = (matrix @ (1 / totals)) ** 0.75
        chances = matrix.data / np.repeat(totals, np.diff(matrix.indptr))
        matrix.data[:] = np.log(chances / (noise / noise.sum())[matrix.indices])
        del chances
        return truncated_svd(matrix, self.config.dim, part.seeds, self.config.iterations, algebra)

    def vectors(
        self, graph: Graph, links: csr_array, seeds: np.ndarray, algebra: Algebra
    ) -> np.ndarray:
        from hetvec.models.factorization.spectral import propagate

        config, vectors = self.config, super().vectors(graph, links, seeds, algebra)
        if not config.spectral_propagation:
            return vectors
        return propagate(links, vectors, config.mu, config.theta, algebra=algebra)[0]
