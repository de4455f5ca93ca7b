"""Watch Your Step: skip-gram that learns how far to look."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.base import Embedder
from hetvec.models.walks.base import PlainWalkConfig

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class WatchYourStepConfig(PlainWalkConfig, frozen=True):
    dim: int = Field(default=128, ge=2, le=4096, description="Length of each vector.")
    window: int = Field(default=5, ge=1, le=100, description="The distances to choose among.")
    negatives: int = Field(default=1, ge=1, le=100, description="Weight of the unlinked pairs.")
    beta: float = Field(default=0.1, gt=0, description="Draws their weights towards equal ones.")


class WatchYourStep(Embedder[WatchYourStepConfig]):
    """Scores of pairs fitted to walks, with a learned weight for each distance along them.

    Abu-El-Haija, Perozzi, Al-Rfou and Alemi, NeurIPS 2018. A vector is [L, R] and its context
    [R, L], so their dot product is the pair's logit, both ways added. The paper sums over all
    pairs. Here walks sample the first sum and `negatives` uniform draws the second, without leaving
    out edges, so time and memory are `deepwalk`'s at half the width. The attention is solved
    exactly between rounds, with each sum taken as a mean. It runs on the CPU.
    """

    name = "watch-your-step"
    Config = WatchYourStepConfig

    def memory_needed(self, graph: Graph) -> int:
        return 48 * graph.num_edges + (16 * self.config.dim + 300) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from dataclasses import replace

        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.models.adjacency import adjacency
        from hetvec.models.refinements import attention, rounds
        from hetvec.models.walks.skipgram import make_noise
        from hetvec.models.walks.walker import uniform_walks

        config, matrix = self.config, adjacency(graph, self.config.weight)
        walks = uniform_walks(matrix, config.walk_length, self.compute.seed)
        linked, half = np.diff(matrix.indptr) > 0, config.dim // 2
        window = min(config.window, config.walk_length - 1)
        model = rounds.started(make_noise(linked * 1, [graph.num_nodes]), config, walks, half)
        # As much weight in all as the falling window has, so that the same rate suits.
        total = (window + 1) / 2
        nearness = np.full(window, total / window, np.float32)
        model = replace(model, window=window, nearness=nearness)

        def attend(done: range) -> None:
            losses = attention.distance_losses(model, walks, done.stop)
            nearness[:] = total * attention.best_attention(losses, config.beta)

        count = rounds.walk_count(config, walks)
        report = rounds.train_in_rounds(model, walks, count, self.compute, attend)
        report["attention"] = [round(weight / total, 4) for weight in nearness.tolist()]
        left, right = model.vectors[:, :half], model.context[:, :half]
        odd = np.zeros((graph.num_nodes, config.dim % 2), np.float32)
        vectors, context = np.hstack([left, right, odd]), np.hstack([right, left, odd])
        return Embedding.of(graph, vectors, linked, context, report)
