"""Unsupervised GraphSAGE's loss: a node against one that its walk reaches, and against noise."""

import math
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn import functional

from hetvec.models.adjacency import adjacency
from hetvec.models.pretraining.graphsage_unsupervised import GraphSageUnsupervisedConfig
from hetvec.models.pretraining.learner import Pretrainer, tempered
from hetvec.models.training.feed import Feed
from hetvec.models.training.loop import Loss
from hetvec.models.training.model import NodeModel
from hetvec.models.walks.walker import uniform_walks

_MOST_WALKS = 4096
_WALKS_PER_NODE = 4
# All pairs of a step share its noise nodes, and each pair's term is their mean.
_NOISE_NODES = 128


class WalkPairs(Pretrainer):
    def __init__(self, model: NodeModel, feed: Feed, config: GraphSageUnsupervisedConfig) -> None:
        super().__init__(model, feed)
        matrix = adjacency(feed.graph, config.weight)
        self.walks = uniform_walks(matrix, config.walk_length, feed.compute.seed)
        self.examples, self.negatives = len(self.walks.starts), config.negatives
        self.noise = np.cumsum(matrix.sum(axis=1, dtype=np.float64) ** 0.75)

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, count = self.feed, min(_WALKS_PER_NODE * self.examples, _MOST_WALKS)
        chosen = rng.integers(self.examples, size=count) if batch is None else batch
        nodes = self.pairs(chosen, rng)
        if not len(nodes[0]):
            return self.no_loss
        part, plan = feed.planned(np.concatenate(nodes), rng)

        def loss(done: float) -> Tensor:
            self.vary_structure(rng)
            vectors = tempered(feed.encode(self.model, part, plan))
            starts, reached, noise = vectors.split(list(map(len, nodes)))
            # Most dot products cannot be negative, so without this the best vectors are near 0.
            odds = math.log(self.negatives)
            near, far = (starts * reached).sum(dim=1) - odds, starts @ noise.T - odds
            return sampling_loss(near, far, self.negatives)

        return loss

    def pairs(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Starts, another node of each one's walk, and noise nodes drawn by degree^0.75."""
        starts = self.walks.starts[chosen]
        walks = replace(self.walks, starts=starts, seed=int(rng.integers(2**62)))
        steps = rng.integers(1, walks.length, size=len(starts))
        reached = walks.make(0, len(starts))[np.arange(len(starts)), steps]
        noise = np.searchsorted(self.noise, rng.random(_NOISE_NODES) * self.noise[-1], "right")
        return starts[reached != starts], reached[reached != starts], noise


def sampling_loss(near: Tensor, far: Tensor, negatives: int) -> Tensor:
    """From the logits of pairs on a walk, and of pairs with a noise node."""
    return functional.softplus(-near).mean() + negatives * functional.softplus(far).mean()
