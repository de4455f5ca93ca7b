"""PTE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder
from hetvec.models.walks.line import EdgeConfig

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph, Relation

# A relation of a few edges would otherwise take a whole share of the training.
_HEAVIEST_EDGE = 20
# How much a node's own row adds to its neighbours', which alone could not tell twins apart.
_OWN_SHARE = 0.5


class PteConfig(EdgeConfig, frozen=True):
    samples_per_node: PositiveInt | None = Field(
        default=1000, description="Edges drawn, on average."
    )
    learning_rate: float = Field(
        default=0.025, gt=0, le=0.1, description="It falls linearly to zero."
    )


class Pte(Embedder[PteConfig]):
    """LINE for a typed graph: every relation gets an equal share, and noise keeps to a label.

    Tang, Qu and Mei, KDD 2015, with a bipartite graph for each relation in place of their three.
    As a text there is the mean of its words, a node is the mean of its neighbours' context rows.
    Classes take part only if the graph has them as nodes. Unlike the paper: each relation is read
    both ways, noise follows a label's degrees over all its relations, an edge gets at most 20 times
    the mean edge's share, a node's own row is mixed in, and the result is centred.
    Time is O(nodes * samples_per_node * dim).
    """

    name = "pte"
    Config = PteConfig

    def memory_needed(self, graph: Graph) -> int:
        return 64 * graph.num_edges + (28 * self.config.dim + 500) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.graph.embedding import unit_rows
        from hetvec.models.adjacency import adjacency
        from hetvec.models.sparse import multiply
        from hetvec.models.walks import space
        from hetvec.models.walks.edges import fit_edges

        config, labels = self.config, [len(nodes) for nodes in graph.nodes.values()]
        matrix = balanced_adjacency(graph, config.weight)
        model, report = fit_edges(matrix, labels, config, self.compute, 2, config.dim)
        for label in graph.nodes:
            space.centre(model, graph.span(label))
        words = multiply(adjacency(graph, config.weight), model.context)
        model.vectors[:] = unit_rows(words) + _OWN_SHARE * unit_rows(model.vectors)
        return space.to_embedding(graph, model, model.reached, report)


def balanced_adjacency(graph: Graph, weight: str) -> csr_array:
    """The adjacency matrix, with each relation scaled to the same total weight."""
    from hetvec.models.adjacency import edge_masses, pooled

    share = graph.num_edges / max(sum(len(edges) > 0 for edges in graph.edges.values()), 1)

    def masses(relation: Relation) -> np.ndarray:
        own = edge_masses(graph, relation, weight)  # Their mean is 1.
        return own * min(share / max(len(own), 1), _HEAVIEST_EDGE)

    return pooled(graph, masses)
