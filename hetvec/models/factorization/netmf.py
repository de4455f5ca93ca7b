"""NetMF, for small and large windows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.errors import InputError
from hetvec.models.factorization.base import Factorization, MatrixConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra
    from hetvec.models.factorization.components import Component

MOST_NODES = 40_000
_LARGEST_SMALL_WINDOW = 2


class WindowConfig(MatrixConfig, frozen=True):
    window: int = Field(default=10, ge=1, le=100, description="How far along a walk a node sees.")
    negatives: float = Field(
        default=1, ge=0.01, le=100, description="Weight of noise against each true pair."
    )


class NetMFConfig(WindowConfig, frozen=True):
    exact: bool | None = Field(
        default=None, description="Sum the walk's steps exactly; by default for a window of 1 or 2."
    )
    rank: int = Field(
        default=256, ge=1, le=8192, description="Otherwise, how many eigenpairs stand for them."
    )
    iterations: int | None = Field(
        default=None, ge=1, le=100, description="Of the SVD; by default 2, or 10 for a window of 1."
    )


class NetMF(Factorization[NetMFConfig]):
    """Factorises the matrix that DeepWalk learns. Accurate, for up to 40,000 connected nodes.

    Qiu, Dong, Ma, Li, Wang and Tang, WSDM 2018: `exact` is their small-window algorithm, and the
    other their large-window one. Unlike the paper: components are factorised apart, the SVD is
    randomised, and vectors have length 1.
    Time is O(nodes^2 * (rank + dim)), or with a window of 1 linear, for any number of nodes.
    """

    name = "netmf"
    Config = NetMFConfig

    def multiply_adds(self, links: csr_array) -> float:
        if self._is_sparse:
            return super().multiply_adds(links)
        return min(links.shape[0], MOST_NODES) ** 2 * (self.config.rank + 6 * self.config.dim)

    def memory_needed(self, graph: Graph) -> int:
        nodes = 0 if self._is_sparse else min(graph.num_nodes, MOST_NODES)
        strips = min(2 * nodes**2, 2**29) + nodes * (12 * self.config.rank + 10_000)
        return super().memory_needed(graph) + strips

    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        from hetvec.models.factorization import cooccurrence
        from hetvec.models.factorization.solvers import randomised_svd, truncated_svd

        config, size = self.config, len(part.nodes)
        # Edges alone give singular values that fall slowly, and products that cost little.
        iterations = config.iterations or (10 if self._is_sparse else 2)
        svd = config.dim, part.seeds, iterations, algebra
        if self._is_sparse:
            return truncated_svd(cooccurrence.of_edges(part.links, config.negatives), *svd)
        if size > MOST_NODES:
            raise InputError(
                f"netmf compares every pair of connected nodes, so takes at most {MOST_NODES:,}, "
                f"and this graph connects {size:,}. Use netsmf, which samples the same matrix, "
                "or prone."
            )
        if self._is_exact:
            strip = cooccurrence.exact(part, config.window, config.negatives, algebra)
        else:
            strip = cooccurrence.spectral(
                part, config.window, config.negatives, config.rank, algebra
            )
        product = cooccurrence.LogMatrix(strip, size, algebra)
        return randomised_svd(product, product, size, *svd)

    @property
    def _is_exact(self) -> bool:
        exact = self.config.exact
        return self.config.window <= _LARGEST_SMALL_WINDOW if exact is None else exact

    @property
    def _is_sparse(self) -> bool:
        return self._is_exact and self.config.window == 1
