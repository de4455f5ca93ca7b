"""The Heterogeneous Graph Transformer as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from hetvec.models.training.encoder import EncoderSettings, NeuralEncoder

if TYPE_CHECKING:
    from hetvec.models.gnn.hgt import HGT
    from hetvec.models.gnn.messages import Schema
    from hetvec.models.gnn.network import Network
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.model import NodeModel

_WATCHED = 200
_KERNELS = {"cpu": "fused, numba", "gpu": "fused, Triton", "plain": "plain torch"}


class Hgt(NeuralEncoder[EncoderSettings]):
    """Heterogeneous Graph Transformer: typed attention over properties and structure.

    Hu et al., WWW 2020, arXiv:2003.01332; `gnn.hgt.HGT` says where the network differs. Unlike the
    paper, it is smaller by default and trains on the full graph when that fits.
    """

    name = "hgt"
    Config = EncoderSettings

    def network(self, schema: Schema) -> Network:
        from hetvec.models.gnn.hgt import HGT

        config = self.config
        return HGT(schema, config.dim, config.heads, config.layers, config.dropout)

    def describe(self, model: NodeModel, feed: Feed) -> dict[str, Any]:
        import numpy as np

        from hetvec.models.gnn.metapaths import learned_metapaths

        rng, graph = np.random.default_rng(0), feed.graph
        spans = map(graph.span, graph.nodes)
        nodes = np.concatenate([rng.permutation(np.r_[span])[:_WATCHED] for span in spans])
        # Through hubs, even a few nodes hear most of a large graph.
        part = feed.around(nodes, rng)
        network, project = cast("HGT", model.network), feed.projector(model)
        paths = learned_metapaths(
            network, part.messages, lambda some: project(part.nodes[some]), part.local(nodes)
        )
        return {"kernel": _KERNELS[network.engine], "meta_paths": paths}
