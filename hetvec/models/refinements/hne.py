"""HNE: heterogeneous network embedding from the nodes' content."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder
from hetvec.models.training.settings import FeatureSettings

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class HneConfig(FeatureSettings, frozen=True):
    dim: int = Field(default=128, ge=1, le=4096, description="Length of each vector.")
    feature_dim: int = Field(
        default=256, ge=1, le=4096, description="A wider property is cut to this many axes."
    )
    epochs: PositiveInt = Field(default=20, description="Rounds of up to 32,768 edges.")
    learning_rate: float = Field(
        default=0.005, gt=0, le=1, description="The peak of a cosine schedule."
    )
    dropout: float = Field(default=0.3, ge=0, lt=1, description="Of single input values.")
    penalty: float = Field(
        default=0.01, ge=0, le=10, description="On the squared norms of the linear maps."
    )
    weight: str = Field(default="weight", description='The edge property to weigh by; "" for none.')


class Hne(Embedder[HneConfig]):
    """An encoder for each label maps text and feature vectors to a space where linked nodes meet.

    Chang et al., KDD 2015. Unlike the paper: every encoder is one dense layer, so images come as
    their embeddings, in a list property; and a label without properties has its metapath2vec
    vectors for content. A node with properties is placed by those alone, with or without edges.
    Time is O(nodes * feature_dim * dim) beside a bounded number of steps.
    """

    name = "hne"
    Config = HneConfig
    reads_properties = True

    def memory_needed(self, graph: Graph) -> int:
        per_node = 4 * self.config.feature_dim + 8 * self.config.dim + 1500
        return 100 * graph.num_edges + per_node * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.refinements import content

        return content.embed(graph, self.config, self.compute)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        from hetvec.models.refinements import content

        return content.extend(graph, live, changed, self.config, self.compute)
