"""struc2vec."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.walks.base import WalkConfig, WalkEmbedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks


class Struc2VecConfig(WalkConfig, frozen=True):
    layers: int = Field(
        default=6, ge=1, le=10, description="1 compares degrees, 2 also the neighbours', and so on."
    )
    head_start: bool | None = Field(default=False, description="Start from averaged vectors.")


class Struc2Vec(WalkEmbedder[Struc2VecConfig]):
    """Skip-gram over walks among nodes of like structure, however far apart they lie.

    Ribeiro, Saverese and Figueiredo, KDD 2017, with all three of their speed-ups. Labels and types
    play no part. Unlike the paper: degrees are weighted and binned, a node's candidates are those
    nearest in the size of every ring and not in degree alone, a very large ring is a node's last
    (see `rings`), training is by negative sampling, and the result is centred as `space` describes.
    Time and memory are close to linear in the nodes.
    """

    name = "struc2vec"
    Config = Struc2VecConfig
    near_means = "role"

    def memory_needed(self, graph: Graph) -> int:
        return super().memory_needed(graph) + 900 * self.config.layers * graph.num_nodes

    def walks(self, graph: Graph, anywhere: bool = False) -> GraphWalks:
        from hetvec.models.adjacency import adjacency
        from hetvec.models.walks.multilayer import multilayer_walks

        config = self.config
        matrix = adjacency(graph, config.weight)
        return multilayer_walks(matrix, config.layers, config.walk_length, self.compute.seed)
