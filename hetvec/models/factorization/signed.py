"""Spectral embedding of a graph of friends and foes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.factorization.base import Factorization, MatrixConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra
    from hetvec.models.factorization.components import Component


class SignedSpectralConfig(MatrixConfig, frozen=True):
    sign: str = Field(
        default="sign", description="An edge is hostile where this or its weight is negative."
    )


class SignedSpectral(Factorization[SignedSpectralConfig]):
    """For signed edges: friends point the same way, and foes opposite ways.

    Kunegis, Schmidt, Lommatzsch, Lerner, De Luca and Albayrak, SDM 2010: the lowest eigenvectors
    of the normalised signed Laplacian, the first included, whose signs split a balanced graph into
    its two camps. Unlike the paper: components are solved apart, later eigenvectors fade as
    `eigenmap` describes, and vectors have length 1. A pair's edges add up, so can cancel.
    Time is O(edges * dim + nodes * dim^2).
    """

    name = "signed-spectral"
    Config = SignedSpectralConfig
    reads_signs = True

    def links(self, graph: Graph) -> csr_array:
        from hetvec.models.adjacency import check_edge_property, signed_adjacency

        check_edge_property(graph, self.config.sign, default="sign")
        return signed_adjacency(graph, self.config.weight, self.config.sign)

    def multiply_adds(self, links: csr_array) -> float:
        return 5 * super().multiply_adds(links)

    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        from hetvec.models.factorization.components import normalised
        from hetvec.models.factorization.solvers import eigenmap

        return eigenmap([normalised(part.links)], self.config.dim, part.seeds, -1, algebra)
