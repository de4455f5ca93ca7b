"""metapath2vec and metapath2vec++."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from pydantic import Field

from hetvec.models.base import Texts
from hetvec.models.walks.base import WalkConfig, WalkEmbedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks
    from hetvec.models.walks.walker import Walks


class Metapath2VecConfig(WalkConfig, frozen=True):
    metapaths: Texts = Field(
        default=(),
        description='Such as ["Author-Paper-Author"]. By default they come from the schema.',
    )
    typed_negatives: bool = Field(
        default=True, description="Draw noise from the context node's label (metapath2vec++)."
    )


class Metapath2Vec(WalkEmbedder[Metapath2VecConfig]):
    """Skip-gram over random walks that repeat a pattern of labels.

    Dong, Chawla and Swami, KDD 2017; the default is their metapath2vec++. Unlike the paper:
    several metapaths share one model, walks keep every node that they visit, steps follow edge
    weights and avoid dead ends, noise is shared as `skipgram` describes, a dense graph starts
    from the vectors of `head_start`, and the result is centred as `space` describes.
    Time is O(nodes * walks_per_node * walk_length * window * dim). Memory is two tables and
    the edges, whatever the number of walks.
    """

    name = "metapath2vec"
    Config = Metapath2VecConfig

    def walks(self, graph: Graph, anywhere: bool = False) -> Walks:
        from hetvec.models.walks.walker import metapath_walks

        config, seed = self.config, self.compute.seed
        length = config.walk_length
        return metapath_walks(graph, config.metapaths, length, config.weight, seed, anywhere)

    def about(self, walks: GraphWalks) -> dict[str, Any]:
        return {"metapaths": [path.text for path in cast("Walks", walks).metapaths]}

    def noise_groups(self, graph: Graph) -> list[int]:
        sizes = [len(nodes) for nodes in graph.nodes.values()]
        return sizes if self.config.typed_negatives else [graph.num_nodes]
