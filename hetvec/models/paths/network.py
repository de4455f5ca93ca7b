"""A small network that scores candidates, trained to put the true one first in its list.

It is written in numpy because importing torch would take longer than a whole fit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

_HIDDEN = 32
_BATCH = 32
_STEPS_PER_EPOCH = 50
_RATE = 0.01
_AVERAGING = 0.98


@dataclass(frozen=True, eq=False)
class Lists:
    """Features [lists, candidates, width], the true candidate first.

    `offsets` is the log of how many partners each candidate stands for: -inf for an empty slot.
    """

    x: np.ndarray
    offsets: np.ndarray

    def __getitem__(self, part: slice | np.ndarray) -> Lists:
        return Lists(self.x[part], self.offsets[part])

    @property
    def width(self) -> int:
        return self.x.shape[2]

    def standardise(self) -> tuple[np.ndarray, np.ndarray]:
        """Centre and scale the columns in place, and return what was taken off and divided by.

        A column that is mostly zero is scaled partly by its other values, or they would be huge.
        """
        sample = self.x[:1000][np.isfinite(self.offsets[:1000])]
        typical = abs(sample).sum(axis=0) / np.maximum(np.count_nonzero(sample, axis=0), 1)
        centre, scale = sample.mean(axis=0), (sample.std(axis=0) + 0.2 * typical).astype(np.float32)
        scale[scale == 0] = np.inf
        self.x[:] -= centre
        self.x[:] /= scale
        return centre, scale


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer. A unit's `floor` is 0 for a ReLU, and -inf for a linear one."""

    weights: np.ndarray
    biases: np.ndarray
    output: np.ndarray
    floor: np.ndarray

    def hidden(self, x: np.ndarray) -> np.ndarray:
        hidden = x.reshape(-1, x.shape[-1])[:, : len(self.weights)] @ self.weights
        hidden += self.biases
        return np.maximum(hidden, self.floor, out=hidden)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return (self.hidden(x) @ self.output).reshape(x.shape[:-1])

    def losses(self, lists: Lists) -> np.ndarray:
        """Each list's softmax cross-entropy."""
        return -log_softmax(self.scores(lists.x) + lists.offsets, axis=1)[:, 0]

    def on_raw(self, centre: np.ndarray, scale: np.ndarray) -> Network:
        """The same function of features that are not standardised."""
        weights = self.weights / scale[:, None]
        return replace(self, weights=weights, biases=self.biases - centre @ weights)


def merged(networks: list[Network]) -> Network:
    """One wide network whose score is the mean of theirs."""
    return Network(
        np.hstack([each.weights for each in networks]),
        np.hstack([each.biases for each in networks]),
        np.hstack([each.output for each in networks]) / len(networks),
        np.hstack([each.floor for each in networks]),
    )


def training(lists: Lists, width: int, rng: np.random.Generator) -> Iterator[Network]:
    """Train on the first `width` columns with AdamW. Each epoch yields the weights' average."""
    floor = np.array([0] * (_HIDDEN - 1) + [-np.inf], np.float32)
    # A hidden partner's degree is one short, which a network that learned few edges by heart
    # would take for a sign of truth. So the fewer the lists, the stronger the decay.
    decay = float(np.clip(2500 / len(lists.x), 0.3, 5))

    def network_in(flat: np.ndarray) -> Network:
        weights, biases, output = np.split(flat, [width * _HIDDEN, (width + 1) * _HIDDEN])
        return Network(weights.reshape(width, _HIDDEN), biases, output, floor)

    flat = rng.standard_normal((width + 2) * _HIDDEN, np.float32) * np.float32(0.5 / width**0.5)
    network = network_in(flat)
    network.output[-1] = 1
    momentum, variance, average = (np.zeros_like(flat) for _ in range(3))
    step = 0
    while True:
        for _ in range(_STEPS_PER_EPOCH):
            step += 1
            slope = gradient(network, lists[rng.integers(len(lists.x), size=_BATCH)])
            momentum += 0.1 * (slope - momentum)
            variance += 0.01 * (slope**2 - variance)
            direction = momentum / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
            flat -= _RATE * (direction + decay * flat)
            average += (1 - _AVERAGING) * (flat - average)
        yield network_in(average / (1 - _AVERAGING**step))


def gradient(network: Network, lists: Lists) -> np.ndarray:
    """Of the mean loss: the weights, biases and output, end to end."""
    hidden = network.hidden(lists.x)
    logits = (hidden @ network.output).reshape(lists.offsets.shape) + lists.offsets
    errors = np.exp(log_softmax(logits, axis=1))
    errors[:, 0] -= 1
    errors = errors.reshape(-1) / len(logits)
    back = (hidden > network.floor) * errors[:, None]
    weights = lists.x.reshape(len(errors), -1)[:, : len(network.weights)].T @ back * network.output
    return np.concatenate([weights.ravel(), back.sum(axis=0) * network.output, errors @ hidden])
