"""node2vec."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.walks.base import PlainWalkConfig, WalkEmbedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks


class Node2VecConfig(PlainWalkConfig, frozen=True):
    p: float = Field(default=1, ge=0.01, le=100, description="Below 1, a walk tends to turn back.")
    q: float = Field(
        default=1, ge=0.01, le=100, description="Below 1 it tends to roam, above 1 to stay close."
    )


class Node2Vec(WalkEmbedder[Node2VecConfig]):
    """Skip-gram over random walks that can be made to stay close or to roam.

    Grover and Leskovec, KDD 2016. With the default p = q = 1 it is DeepWalk. Unlike the paper:
    steps are drawn by rejection, with the same chances and no table for each edge, and the
    number of walks, their start vectors and the centring are as for `deepwalk`.
    Time is DeepWalk's, plus about max(q, 1 / q) searches of a neighbour list for each step.
    """

    name = "node2vec"
    Config = Node2VecConfig

    def walks(self, graph: Graph, anywhere: bool = False) -> GraphWalks:
        from hetvec.models.adjacency import adjacency
        from hetvec.models.walks.second_order import second_order_walks

        config = self.config
        matrix = adjacency(graph, config.weight)
        return second_order_walks(matrix, config.walk_length, config.p, config.q, self.compute.seed)
