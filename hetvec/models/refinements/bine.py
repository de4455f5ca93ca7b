"""BiNE: bipartite network embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder, Settings

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class BineConfig(Settings, frozen=True):
    dim: int = Field(default=128, ge=1, le=4096, description="Length of each vector.")
    epochs: PositiveInt = Field(default=30, description="Passes over the edges and the walks.")
    most_walks: int = Field(
        default=32, ge=1, le=1000, description="From a node in a pass; the less central get fewer."
    )
    stop: float = Field(
        default=0.15, ge=0.01, lt=1, description="A walk's chance to end at a step."
    )
    window: int = Field(default=5, ge=1, le=100, description="How far along a walk a node sees.")
    negatives: int = Field(
        default=2, ge=1, le=100, description="Weight of noise against each true pair."
    )
    explicit: float = Field(
        default=2.0, ge=0, le=100, description="Weight of the edges against the walks."
    )
    learning_rate: float = Field(
        default=0.015, gt=0, le=0.1, description="It falls linearly to zero."
    )
    weight: str = Field(default="weight", description='The edge property to follow; "" for none.')


class Bine(Embedder[BineConfig]):
    """For bipartite graphs: walks that stay on one side, and a term that joins the two by edges.

    Gao, Chen, He and Zhou, SIGIR 2018. The dot product of two vectors scores their link. Every two
    labels that edges join are a bipartite graph, and all share the vectors; edges within a label
    are left out and counted. Unlike the paper: a step on one side is two along edges, so W W^T is
    never formed; noise is uniform within a side, not from hash buckets; edges have noise too; and
    the mean node of a large graph gets no more than about an eighth of `most_walks`.
    Time is O(epochs * (nodes * window / stop + edges) * dim).
    """

    name = "bine"
    Config = BineConfig

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.refinements import sides

        return sides.embed(graph, self.config, self.compute)
