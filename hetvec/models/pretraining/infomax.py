"""DGI's loss: does a node's vector belong with its label's summary, or were the inputs shuffled?"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.models.pretraining.learner import Pretrainer
from hetvec.models.training.feed import Feed
from hetvec.models.training.loop import Loss
from hetvec.models.training.model import NodeModel

_STEADY_DIM = 64
# The most numbers in the vectors that one step on the full graph asks about.
_MOST_VALUES = 2**21


class Discriminator(Pretrainer):
    def __init__(self, model: NodeModel, feed: Feed) -> None:
        super().__init__(model, feed)
        self.candidates = np.flatnonzero(feed.placed)
        self.examples = len(self.candidates)
        dim = model.network.dim
        self.bilinear = nn.Parameter(torch.empty(dim, dim).uniform_(-1, 1) / dim**0.5)
        # A summary's entries are all near 1/2, so the steps of a whole row of this map add up.
        self.head_pace = min(1, _STEADY_DIM / dim)
        # Shuffling leaves a linear map's mean as it was, so a linear last layer would hide it.
        is_linear = getattr(feed.settings, "output", None) == "linear"
        self.activation = nn.PReLU() if is_linear else nn.Identity()

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, most = self.feed, _MOST_VALUES // self.model.network.dim
        if batch is None and self.examples > most:
            batch = self.draw(most, rng)
        nodes = self.candidates[feed.team.own if batch is None else batch]
        if not len(nodes):
            return self.no_loss
        part, plan = feed.planned(nodes, rng)
        order = self.shuffled(part.messages.labels[plan.inputs], rng)
        group = np.unique(feed.whole.messages.labels[nodes], return_inverse=True)[1]

        def loss(done: float) -> Tensor:
            self.vary_structure(rng)
            # Inputs are projected row by row, so one projection serves both passes.
            x = feed.projector(self.model)(part.nodes[plan.inputs])
            moved = plan.to(feed.device.name)
            true = self.model.network(x, moved)
            false = self.model.network(x.index_select(0, feed.tensor(order)), moved)
            return self.loss(self.activation(true), self.activation(false), feed.tensor(group))

        return loss

    def shuffled(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An order of rows, which come grouped by label, that leaves each among its own label."""
        return np.lexsort((rng.random(len(labels)), labels))

    def loss(self, true: Tensor, false: Tensor, group: Tensor) -> Tensor:
        """`group` numbers the rows' labels, from 0 and with no gaps."""
        members = functional.one_hot(group).to(true.dtype)
        summaries = (members.T @ true / members.sum(dim=0)[:, None]).sigmoid()
        directions = self.bilinear @ summaries.T
        real, fake = ((x @ directions * members).sum(dim=1) for x in (true, false))
        return (functional.softplus(-real) + functional.softplus(fake)).mean() / 2
