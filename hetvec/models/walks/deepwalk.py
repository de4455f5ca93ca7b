"""DeepWalk."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.base import Embedder
from hetvec.models.walks.base import PlainWalkConfig, WalkEmbedder

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.skipgram import SkipGram


class DeepWalkConfig(PlainWalkConfig, frozen=True):
    hierarchical_softmax: bool = Field(
        default=False, description="The paper's objective, in place of negative sampling. CPU only."
    )


class DeepWalk(WalkEmbedder[DeepWalkConfig]):
    """Skip-gram over plain random walks, which take no notice of labels or types.

    Perozzi, Al-Rfou and Skiena, KDD 2014. Unlike the paper: negative sampling is the default,
    steps follow edge weights, a sparse graph gets fewer walks, a dense one starts from the vectors
    of `head_start`, and the result is centred as `space` describes.
    Time is O(nodes * walks_per_node * walk_length * window * dim), and log(nodes) times that with
    hierarchical softmax.
    """

    name = "deepwalk"
    Config = DeepWalkConfig

    def model_class(self) -> type[SkipGram]:
        from hetvec.models.walks.hierarchical import HierarchicalSkipGram

        return HierarchicalSkipGram if self.config.hierarchical_softmax else super().model_class()

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        if self.config.hierarchical_softmax:
            # The tree belongs to the graph that it was built on, and is not kept.
            return Embedder.extend(self, graph, live, changed)
        return super().extend(graph, live, changed)
