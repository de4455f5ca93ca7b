"""Embedding of a multi-dimensional graph, whose relationship types are its layers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.base import Embedder
from hetvec.models.walks.base import PlainWalkConfig

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class MultiplexConfig(PlainWalkConfig, frozen=True):
    tie: float = Field(
        default=0.5, ge=0, le=1, description="How alike the layers are: 0 apart, 1 the same."
    )


class Multiplex(Embedder[MultiplexConfig]):
    """A vector that all relationship types share, and an offset for each, by walks within each.

    Ma, Ren, Jiang, Tang and Yin, WSDM 2018, without their hierarchy of categories. Offsets are kept
    small by weight decay, `tie` of them going after a round at the full learning rate. Noise comes
    from the same layer and label. The shared vector is published, and the run keeps each layer's as
    a facet. Time is `deepwalk`'s, times the layers that a node is in on average; by default the
    layers share out at most three times its walks.
    """

    name = "multiplex"
    Config = MultiplexConfig
    refuses_propagation = "its layers would stay behind in another space"

    def memory_needed(self, graph: Graph) -> int:
        rows = sum(
            min(len(edges), len(graph.nodes[label]))
            for relation, edges in graph.edges.items()
            for label in (relation.source, relation.target)
        )
        return 100 * graph.num_edges + 20 * self.config.dim * (graph.num_nodes + rows)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.refinements import layers

        return layers.embed(graph, self.config, self.compute)
