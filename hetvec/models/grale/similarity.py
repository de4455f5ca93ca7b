"""The learned similarity: the chance that two points share a class."""

from __future__ import annotations

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from hetvec.models.grale.method import GraleConfig
from hetvec.models.grale.points import Points

_MOST_COLUMNS = 2**16
_HIDDEN = 32
# Most cosines are small, and would otherwise be learned far more slowly than the towers.
_COSINE_GAIN = 5
_BATCH_PAIRS = 2048
_HEAD_STEPS, _HEAD_RATE = 60, 0.03
_STEPS_PER_CHECK = 20
_PATIENCE = 60
_USUAL_STEPS = 100


class Examples(NamedTuple):
    """Pairs of rows, their cosines, and how much of their classes they share, from 0 to 1."""

    pairs: Tensor
    cosines: Tensor
    shared: Tensor

    def batch(self) -> Examples:
        rows = torch.randint(len(self.pairs), (_BATCH_PAIRS,))
        return Examples(*(each[rows] for each in self))


class Similarity(nn.Module):
    """Its towers read the sparse columns that recur, and that a point at `taught` has."""

    def __init__(self, points: Points, taught: np.ndarray, config: GraleConfig) -> None:
        super().__init__()
        holders, learnable = (
            np.bincount(bags.indices, minlength=bags.shape[1])
            for bags in (points.sparse, points.sparse[taught])
        )
        useful = np.flatnonzero((holders > 1) & (learnable > 0))
        self._columns = useful[np.argsort(-learnable[useful], kind="stable")[:_MOST_COLUMNS]]
        self._dropout = config.dropout
        self.bag_weights = nn.Parameter(torch.randn(len(self._columns), config.dim) / 100)
        self.dense_weights = nn.Parameter(torch.randn(points.dense.shape[1], config.dim) / 100)
        self.top = nn.Sequential(nn.Tanh(), nn.Linear(config.dim, config.dim))
        width = len(points.names) + config.dim
        self.hidden, self.out = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, 1)
        # With nothing to learn from, it stays what it starts as: a plain sum of the cosines.
        self.straight = nn.Parameter(torch.ones(width))
        nn.init.zeros_(self.out.weight)

    def inputs(self, points: Points) -> tuple[csr_array, Tensor]:
        return points.sparse[:, self._columns], torch.from_numpy(points.dense)

    def towers(self, bags: csr_array, dense: Tensor) -> Tensor:
        values = functional.dropout(torch.from_numpy(bags.data), self._dropout, self.training)
        columns, starts = torch.from_numpy(bags.indices), torch.from_numpy(bags.indptr[:-1])
        summed = functional.embedding_bag(
            columns, self.bag_weights, starts, mode="sum", per_sample_weights=values
        )
        return self.top(summed + dense @ self.dense_weights)

    def forward(self, towers: Tensor, pairs: Tensor, cosines: Tensor) -> Tensor:
        """Each pair's logit, which is the same either way round."""
        product = towers.index_select(0, pairs[:, 0]) * towers.index_select(0, pairs[:, 1])
        both = torch.cat([_COSINE_GAIN * cosines, product], dim=1)
        return both @ self.straight + self.out(self.hidden(both).relu_())[:, 0]

    def loss(self, towers: Tensor, examples: Examples) -> Tensor:
        logits = self(towers, examples.pairs, examples.cosines)
        return functional.binary_cross_entropy_with_logits(logits, examples.shared)


def train(
    model: Similarity,
    points: Points,
    training: Examples,
    validation: Examples,
    config: GraleConfig,
    steps: int | None,
) -> int:
    """Minimise the log loss, for `steps` or else as long as validation gains. Returns the steps."""
    model.eval()
    if not len(training.pairs):
        return _USUAL_STEPS
    inputs = model.inputs(points)
    # The cosines go first, for towers soon learn their own points by heart and crowd them out.
    untrained = model.towers(*inputs).detach()
    optimiser = torch.optim.Adam(model.parameters(), _HEAD_RATE)
    for _ in range(_HEAD_STEPS):
        _descend(optimiser, model.loss(untrained, training.batch()))

    optimiser = torch.optim.Adam(model.parameters(), config.learning_rate)

    def advance(count: int) -> None:
        model.train()
        for _ in range(count):
            _descend(optimiser, model.loss(model.towers(*inputs), training.batch()))
        model.eval()

    if steps is not None or not len(validation.pairs):
        advance(steps := min(config.steps, _USUAL_STEPS) if steps is None else steps)
        return steps
    least, best, done = np.inf, 0, 0
    while True:
        with torch.no_grad():
            loss = float(model.loss(model.towers(*inputs), validation))
        if loss < least or not done:
            least, best, state = loss, done, deepcopy(model.state_dict())
        if done == config.steps or done - best >= _PATIENCE:
            model.load_state_dict(state)
            return best
        advance(count := min(_STEPS_PER_CHECK, config.steps - done))
        done += count


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
