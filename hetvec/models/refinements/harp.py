"""HARP: DeepWalk from coarse to fine."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

from hetvec.models.walks.base import PlainWalkConfig, WalkEmbedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph
    from hetvec.models.walks.corpus import GraphWalks
    from hetvec.models.walks.skipgram import SkipGram


class HarpConfig(PlainWalkConfig, frozen=True):
    coarsest: int = Field(default=100, ge=2, description="Merging stops at this many nodes.")


class Harp(WalkEmbedder[HarpConfig]):
    """DeepWalk that starts from the vectors of ever coarser copies of the graph.

    Chen, Perozzi, Hu and Skiena, AAAI 2018. Unlike the paper: two nodes count as sharing a hub only
    if it is the closest tie of both, the objective is negative sampling, and on a dense graph
    `head_start` averages the last start vectors. Every level gets the same walks per node, and is
    under half the size of the next, so it takes under twice as long as `deepwalk`. A warm start
    needs no coarser graphs.
    """

    name = "harp"
    Config = HarpConfig

    def begin(self, graph: Graph, model: SkipGram, walks: GraphWalks) -> dict[str, Any]:
        from hetvec.models.adjacency import adjacency
        from hetvec.models.refinements import coarsening, rounds
        from hetvec.models.walks import training
        from hetvec.models.walks.skipgram import sample_noise
        from hetvec.models.walks.walker import uniform_walks

        config, passes = self.config, self.config.passes(walks)
        levels = coarsening.hierarchy(adjacency(graph, config.weight), config.coarsest)
        sizes, start = [], None
        while levels:
            groups, matrix = levels.pop()
            own = uniform_walks(matrix, config.walk_length, self.compute.seed)
            coarse = rounds.untrained(sample_noise(own, [matrix.shape[0]]), config, own.seed)
            if start:
                coarse.vectors[:], coarse.context[:] = start
            training.train(coarse, own, passes * len(own.starts), self.compute)
            start = coarse.vectors[groups], coarse.context[groups]
            sizes.append(len(own.starts))
        if start:
            model.vectors[:], model.context[:] = start
        report = {"levels": sizes, "coarse_walks": passes * sum(sizes)}
        return report | super().begin(graph, model, walks)
