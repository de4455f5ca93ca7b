"""GAE's loss: edges and non-edges weigh the same, and each pair scores its dot product."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from hetvec.models.adjacency import adjacency
from hetvec.models.pretraining.learner import Pretrainer, tempered
from hetvec.models.training.feed import Feed
from hetvec.models.training.loop import Loss
from hetvec.models.training.model import NodeModel

_MOST_EDGES = 16384


class Reconstructor(Pretrainer):
    """An example is an edge in one direction. Its non-edge swaps the far end for a peer."""

    def __init__(self, model: NodeModel, feed: Feed) -> None:
        super().__init__(model, feed)
        self.joined = adjacency(feed.graph, weight="").astype(bool)
        self.examples = self.joined.nnz
        self.starts = np.array([*feed.graph.offsets.values(), feed.graph.num_nodes])

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed = self.feed
        edges = self.draw(min(self.examples, _MOST_EDGES), rng) if batch is None else batch
        if not len(edges):
            return self.no_loss
        near, far, other, unlinked = self.pairs(edges, rng)
        part, plan = feed.planned(np.concatenate([near, far, other]), rng)

        def loss(done: float) -> Tensor:
            self.vary_structure(rng)
            one, partner, rival = tempered(feed.encode(self.model, part, plan)).chunk(3)
            return balanced_loss(one, partner, rival, feed.tensor(unlinked))

        return loss

    def pairs(self, edges: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Both ends, a node of the far end's label, and whether it is unlinked to the near end."""
        near = np.searchsorted(self.joined.indptr, edges, side="right") - 1
        far = self.joined.indices[edges]
        label = self.feed.whole.messages.labels[far]
        other = rng.integers(self.starts[label], self.starts[label + 1])
        # A look-up scans a row, and a random node's is short where an edge's end may be a hub.
        return near, far, other, ~self.joined[other, near] & (other != near)


def balanced_loss(near: Tensor, far: Tensor, other: Tensor, unlinked: Tensor) -> Tensor:
    edges = functional.softplus(-(near * far).sum(dim=1)).mean()
    non_edges = functional.softplus((near * other).sum(dim=1)) @ unlinked.to(near.dtype)
    return (edges + non_edges / unlinked.sum().clamp(min=1)) / 2
