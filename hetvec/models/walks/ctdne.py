"""CTDNE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from hetvec.models.walks.base import WalkConfig, WalkEmbedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks


class CtdneConfig(WalkConfig, frozen=True):
    walks_per_node: PositiveInt = Field(
        default=40, description="On average. Many are needed, since most end early."
    )
    walk_length: int = Field(default=20, ge=2, le=10_000, description="Most nodes in a walk.")
    weight: str = Field(default="", description="An edge property to follow.")
    time: str = Field(
        default="", description="The property that holds the time; by default time, or else year."
    )

    def passes(self, walks: GraphWalks) -> int:
        """The starts already hold each node's walks."""
        return self.epochs


class Ctdne(WalkEmbedder[CtdneConfig]):
    """Skip-gram over walks that take edges in the order in which they came about.

    Nguyen et al., WWW 2018 (continuous-time dynamic network embeddings), with their uniform choice
    of the first edge and their linear one of the next. Unlike the paper: an edge at the same time
    may follow, unless it leads straight back; short walks are kept, so that every linked node gets
    a vector; an edge without a time takes its later end's; and the head start and the centring are
    as for `deepwalk`. Time is at most DeepWalk's, after one sort of the edges.
    """

    name = "ctdne"
    Config = CtdneConfig
    reads_properties = True

    def memory_needed(self, graph: Graph) -> int:
        return super().memory_needed(graph) + 120 * graph.num_edges

    def walks(self, graph: Graph, anywhere: bool = False) -> GraphWalks:
        from hetvec.models.walks.temporal import temporal_walks, usual_time

        config = self.config
        time, count = config.time or usual_time(graph), config.walks_per_node * graph.num_nodes
        return temporal_walks(
            graph, time, config.weight, config.walk_length, count, self.compute.seed
        )
