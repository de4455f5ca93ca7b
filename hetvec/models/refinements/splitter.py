"""Splitter: a vector for each of a node's social circles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder
from hetvec.models.walks.base import PlainWalkConfig

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class SplitterConfig(PlainWalkConfig, frozen=True):
    window: int = Field(default=5, ge=1, le=100, description="How far along a walk a node sees.")
    anchor: float = Field(
        default=0.1, ge=0, le=10, description="The pull of a persona towards its node."
    )
    smallest_circle: PositiveInt = Field(
        default=2, description="Circles of fewer neighbours share one persona; 1 is the paper's."
    )


class Splitter(Embedder[SplitterConfig]):
    """Several vectors a node, one for each circle of its neighbours, for overlapping communities.

    Epasto and Perozzi, WWW 2019. Personas start from DeepWalk's vectors, train on walks among
    themselves, and must still predict their node. The published vector is their mean by edge
    weight, and the run keeps them all as facets. Unlike the paper: the objective is negative
    sampling, and the neighbours that share no triangle with a node give it one persona, not one
    each. So a graph without triangles is not split. Time is `deepwalk`'s on the nodes and again on
    the personas, and O(edges^1.5) at worst to find those.
    """

    name = "splitter"
    Config = SplitterConfig
    refuses_propagation = "its personas would stay behind in another space"

    def memory_needed(self, graph: Graph) -> int:
        personas = 2 * (graph.num_nodes if self.config.smallest_circle > 1 else graph.num_edges)
        return 200 * graph.num_edges + 24 * self.config.dim * (graph.num_nodes + personas)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.refinements import personas

        return personas.embed(graph, self.config, self.compute)
