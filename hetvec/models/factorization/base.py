"""What the methods made of sparse products share. A subclass supplies the vectors."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

from pydantic import Field

from hetvec.models.base import Embedder, Settings

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.factorization.algebra import Algebra
    from hetvec.models.factorization.components import Component

# The filter of spectral propagation. It classified better than ProNE's own 0.2 and 0.5.
MU, THETA = 0.0, 4.0


class MatrixConfig(Settings, frozen=True):
    dim: int = Field(default=128, ge=1, le=4096, description="Length of each vector.")
    weight: str = Field(default="weight", description='The edge property to follow; "" for none.')


MatrixConfigT = TypeVar("MatrixConfigT", bound=MatrixConfig)


class MatrixEmbedder(Embedder[MatrixConfigT]):
    """Reads the graph as one symmetric matrix, and places every node that has an edge."""

    def links(self, graph: Graph) -> csr_array:
        from hetvec.models.adjacency import adjacency

        return adjacency(graph, self.config.weight)

    @abstractmethod
    def vectors(
        self, graph: Graph, links: csr_array, seeds: np.ndarray, algebra: Algebra
    ) -> np.ndarray:
        """A row for each node. Those left at zero are filled in from their neighbours."""

    def multiply_adds(self, links: csr_array) -> float:
        """About how much arithmetic a fit takes, a sparse product's counting ten times over."""
        return 20 * self.config.dim * (10 * links.nnz + self.config.dim * links.shape[0])

    def memory_needed(self, graph: Graph) -> int:
        return 100 * graph.num_edges + (14 * self.config.dim + 200) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.models.factorization.algebra import on_device
        from hetvec.models.factorization.components import fill_in
        from hetvec.models.factorization.projection import node_seeds

        links, seeds = self.links(graph), node_seeds(graph, self.compute.seed)
        fit = partial(self.vectors, graph, links, seeds)
        vectors, device = on_device(self.compute, self.multiply_adds(links), fit)
        linked = np.diff(links.indptr) > 0
        fill_in(vectors, links, seeds, linked)
        return Embedding.of(graph, vectors, linked, report={"device": device})


class Factorization(MatrixEmbedder[MatrixConfigT]):
    """Factorises a matrix for each of the graph's large components."""

    reads_signs: ClassVar[bool] = False

    @abstractmethod
    def factorise(self, graph: Graph, part: Component, algebra: Algebra) -> np.ndarray:
        """A row for each of a component's nodes, of up to `dim` columns."""

    def vectors(
        self, graph: Graph, links: csr_array, seeds: np.ndarray, algebra: Algebra
    ) -> np.ndarray:
        from hetvec.models.factorization.algebra import CPU
        from hetvec.models.factorization.components import by_component

        factorise = partial(self.factorise, graph, algebra=algebra)
        return CPU.normalise(by_component(links, seeds, self.config.dim, factorise))

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        """Each changed node among its neighbours; new components get vectors of their own."""
        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.models.factorization.components import fill_in
        from hetvec.models.factorization.projection import node_seeds

        links, vectors = self.links(graph), live.on(graph)[0]
        wanted = changed & (np.diff(links.indptr) > 0)
        vectors[changed] = 0
        # Folding in does best, but cannot tell a foe from a friend.
        if not self.reads_signs and len(folded := super().extend(graph, live, changed)):
            vectors += folded.on(graph)[0]
        fill_in(vectors, links, node_seeds(graph, self.compute.seed), wanted)
        placed = Embedding.of(graph, vectors, wanted, report={"device": "cpu"})
        return replace(placed, state=live.state)
