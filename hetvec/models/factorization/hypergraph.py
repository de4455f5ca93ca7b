"""Spectral embedding of a hypergraph, whose hyperedges are nodes of the graph."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.errors import InputError
from hetvec.models.base import Texts
from hetvec.models.factorization.base import Factorization, MatrixConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra
    from hetvec.models.factorization.components import Component


class HypergraphSpectralConfig(MatrixConfig, frozen=True):
    hyperedges: Texts = Field(
        default=(), description="Labels whose nodes are groups; by default those no edge ends at."
    )


class HypergraphSpectral(Factorization[HypergraphSpectralConfig]):
    """For groups, such as an order's products: each node of a label joins its neighbours as one.

    Zhou, Huang and Schoelkopf, NeurIPS 2006: the top eigenvectors of
    Theta = Dv^-1/2 H W De^-1 H^T Dv^-1/2. An edge between two members is a hyperedge of two.
    Unlike the paper: an edge's weight is the strength of a membership, components are solved
    apart, later eigenvectors fade as `eigenmap` describes, vectors have length 1, and a
    hyperedge gets the mean of its members'. Time is O(edges * dim + nodes * dim^2).
    """

    name = "hypergraph-spectral"
    Config = HypergraphSpectralConfig

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        labels, fitted = self._hyperedge_labels(graph), super().embed(graph)
        return replace(fitted, report={**fitted.report, "hyperedges": labels})

    def multiply_adds(self, links: csr_array) -> float:
        return 5 * super().multiply_adds(links)

    def vectors(
        self, graph: Graph, links: csr_array, seeds: np.ndarray, algebra: Algebra
    ) -> np.ndarray:
        import numpy as np

        from hetvec.models.sparse import scaled

        # An edge between two hyperedges connects no members.
        is_group = self._is_hyperedge(graph, np.arange(graph.num_nodes))
        between = links - scaled(links, is_group, is_group)
        return super().vectors(graph, between, seeds, algebra)

    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        import numpy as np
        from scipy.sparse import diags_array, eye_array, hstack, vstack

        from hetvec.models.factorization.components import degrees
        from hetvec.models.factorization.solvers import eigenmap
        from hetvec.models.sparse import multiply, scaled

        is_group = self._is_hyperedge(graph, part.nodes)
        groups, members = part.links[is_group][:, ~is_group], part.links[~is_group]
        pairs, roots = members[:, ~is_group], degrees(members) ** -0.5
        # Theta is kept as a product, since a hyperedge of k members would fill k^2 entries.
        gather = scaled(groups, degrees(groups) ** -0.5, roots)
        lazy = scaled((pairs + diags_array(degrees(pairs))).tocsr(), roots / 2, roots)
        factors = [
            hstack([gather.T, lazy], format="csr"),
            vstack([gather, eye_array(len(roots), dtype=np.float32)], format="csr"),
        ]
        own = eigenmap(factors, self.config.dim, part.seeds[~is_group], 0, algebra)
        vectors = np.empty((len(part.nodes), own.shape[1]), np.float32)
        vectors[~is_group], vectors[is_group] = own, multiply(gather, own)
        return vectors

    def _hyperedge_labels(self, graph: Graph) -> list[str]:
        if not self.config.hyperedges:
            used = [relation for relation, edges in graph.edges.items() if len(edges)]
            return sorted({each.source for each in used} - {each.target for each in used})
        for label in self.config.hyperedges:
            graph.nodes_of(label)
        if graph.nodes.keys() <= set(self.config.hyperedges):
            raise InputError("hyperedges names every label. Leave out that of the members.")
        return list(self.config.hyperedges)

    def _is_hyperedge(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        import numpy as np

        marks = np.zeros(len(nodes), bool)
        for span in map(graph.span, self._hyperedge_labels(graph)):
            marks |= (span.start <= nodes) & (nodes < span.stop)
        return marks
