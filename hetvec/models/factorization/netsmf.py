"""NetSMF."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.factorization.base import Factorization
from hetvec.models.factorization.netmf import WindowConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra, Table
    from hetvec.models.factorization.components import Component

# Up to here the pairs bound the matrix, however many walks there are. Beyond, the steps must.
_FEW_NODES = 12_000
_USUAL_STEPS = 2**27


class NetSMFConfig(WindowConfig, frozen=True):
    walks_per_node: int | None = Field(
        default=None,
        ge=1,
        le=10**6,
        description="By default thousands, down to 10 on a large graph.",
    )
    iterations: int = Field(default=2, ge=1, le=100, description="Power iterations of the SVD.")


class NetSMF(Factorization[NetSMFConfig]):
    """Factorises a sparse sample of NetMF's matrix, for graphs too large for NetMF.

    Qiu, Dong, Ma, Li, Wang, Wang and Tang, WWW 2019. Unlike the paper: paths are drawn from their
    first node, as `sparsifier` describes, components are factorised apart, and by default there
    are far fewer paths. Time and memory are O(nodes * walks_per_node * window) at most.
    """

    name = "netsmf"
    Config = NetSMFConfig

    def multiply_adds(self, links: csr_array) -> float:
        """None that a GPU gains on: sorting the sample for it takes what its products save."""
        return 0

    def memory_needed(self, graph: Graph) -> int:
        return super().memory_needed(graph) + 16 * self._most_entries(graph.num_nodes)

    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        from hetvec.models.factorization.solvers import randomised_svd
        from hetvec.models.factorization.sparsifier import sampled_half

        config, walks = self.config, self._walks_per_node(graph.num_nodes)
        half = sampled_half(part, walks, config.window, config.negatives)
        one, other = algebra.put_sparse(half), algebra.put_sparse(half.T.tocsr())

        def product(out: Table, table: Table) -> None:
            algebra.multiply_add(out, one, table)
            algebra.multiply_add(out, other, table, keep=1)

        svd = config.dim, part.seeds, config.iterations, algebra
        return randomised_svd(product, product, len(part.nodes), *svd)

    def _walks_per_node(self, nodes: int) -> int:
        if self.config.walks_per_node:
            return self.config.walks_per_node
        if nodes <= _FEW_NODES:
            return max(nodes, 1000)
        return max(_USUAL_STEPS // (self.config.window * nodes), 10)

    def _most_entries(self, nodes: int) -> int:
        return nodes * min(nodes // 2, self._walks_per_node(nodes) * self.config.window)
