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
_HEAD_STEPS, _HEAD_RATE = 100, 0.03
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


class _Head(nn.Module):
    """A small network that starts as, and with nothing to learn from stays, a weighted sum."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.straight = nn.Parameter(weights)
        self.hidden, self.out = nn.Linear(len(weights), _HIDDEN), nn.Linear(_HIDDEN, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.straight + self.out(self.hidden(x).relu_())[:, 0]


class Similarity(nn.Module):
    """A logit from the cosines alone, and a correction that also sees the towers' product.

    The towers read the sparse columns that recur, and that a point at `taught` has.
    """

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
        self.plain = _Head(torch.ones(len(points.names)))
        self.correction = _Head(torch.cat([torch.zeros(len(points.names)), torch.ones(config.dim)]))

    def inputs(self, points: Points) -> tuple[csr_array, Tensor]:
        return points.sparse[:, self._columns], torch.from_numpy(points.dense)

    def towers(self, bags: csr_array, dense: Tensor) -> Tensor:
        values = functional.dropout(torch.from_numpy(bags.data), self._dropout, self.training)
        columns, starts = torch.from_numpy(bags.indices), torch.from_numpy(bags.indptr[:-1])
        summed = functional.embedding_bag(
            columns, self.bag_weights, starts, mode="sum", per_sample_weights=values
        )
        return self.top(summed + dense @ self.dense_weights)

    def forward(self, towers: Tensor, pairs: Tensor, cosines: Tensor, share: float = 1) -> Tensor:
        """Each pair's logit with this share of the correction. It is the same either way round."""
        product = towers.index_select(0, pairs[:, 0]) * towers.index_select(0, pairs[:, 1])
        cosines = _COSINE_GAIN * cosines
        return self.plain(cosines) + share * self.correction(torch.cat([cosines, product], dim=1))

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
    optimiser = torch.optim.Adam(model.plain.parameters(), _HEAD_RATE)
    for _ in range(_HEAD_STEPS):
        batch = training.batch()
        logits = model.plain(_COSINE_GAIN * batch.cosines)
        _descend(optimiser, functional.binary_cross_entropy_with_logits(logits, batch.shared))

    model.plain.requires_grad_(False)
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
