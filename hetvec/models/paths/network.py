"""A small network that scores candidates, trained to put the true one first in its list.

It is written in numpy because importing torch would take longer than a whole fit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

_HIDDEN = 32
_BATCH_LISTS, _BATCH_CANDIDATES = 32, 32
_STEPS_PER_EPOCH = 50
_RATE = 0.01
_AVERAGING = 0.98
# Under 1, so that a rival which the first network dismisses still has a chance to be drawn.
_FOCUS = 0.7
_LEAST_PRIORITY = np.float32(1e-6)


@dataclass(frozen=True, eq=False)
class Lists:
    """Features [lists, candidates, width], the true candidate first.

    `offsets` is the log of how many partners each candidate stands for: -inf for an empty slot.
    `priorities` says how eagerly a batch draws each rival.
    """

    x: np.ndarray
    offsets: np.ndarray
    priorities: np.ndarray

    @staticmethod
    def of(x: np.ndarray, offsets: np.ndarray) -> Lists:
        return Lists(x, offsets, np.isfinite(offsets[:, 1:]) + _LEAST_PRIORITY)

    def __getitem__(self, part: slice) -> Lists:
        return Lists(self.x[part], self.offsets[part], self.priorities[part])

    @property
    def width(self) -> int:
        return self.x.shape[2]

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's centre and scale.

        A column that is mostly zero is scaled partly by its other values, or they would be huge.
        """
        sample = self.x[:300][np.isfinite(self.offsets[:300])]
        typical = abs(sample).sum(axis=0) / np.maximum(np.count_nonzero(sample, axis=0), 1)
        scale = (sample.std(axis=0) + 0.2 * typical).astype(np.float32)
        return sample.mean(axis=0), np.where(scale > 0, scale, np.inf)

    def focused(self, network: Network) -> Lists:
        """The same lists, with priority for the rivals that this network finds hard."""
        logits = (network.scores(self.x) + self.offsets)[:, 1:].clip(-1e9)
        priorities = np.exp(_FOCUS * log_softmax(logits, axis=1)) + _LEAST_PRIORITY
        return replace(self, priorities=priorities)

    def batches(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """An epoch's features and offsets: random lists, each cut to a few rivals.

        A drawn rival also stands for those passed over, so that each list's sum is unbiased.
        """
        count, size, width = self.x.shape
        rows = rng.integers(count, size=_STEPS_PER_EPOCH * _BATCH_LISTS)
        slots, offsets = np.tile(np.arange(size), (len(rows), 1)), self.offsets[rows]
        if size > _BATCH_CANDIDATES:
            priorities, kept = self.priorities[rows], _BATCH_CANDIDATES - 1
            keys = priorities / (1 - rng.random(priorities.shape, np.float32))
            order = np.argpartition(-keys, kept, axis=1)
            bar = np.take_along_axis(keys, order[:, kept, None], axis=1)
            offsets[:, 1:] += np.log(np.maximum(bar / priorities, 1))
            slots = np.column_stack([slots[:, 0], 1 + order[:, :kept]])
            offsets = np.take_along_axis(offsets, slots, axis=1)
        places = size * rows[:, None] + slots
        for start in range(0, len(rows), _BATCH_LISTS):
            part = slice(start, start + _BATCH_LISTS)
            yield self.x.reshape(-1, width).take(places[part], axis=0), offsets[part]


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

    def gradient(self, x: np.ndarray, offsets: np.ndarray) -> Network:
        """Of the mean loss, by each of the weights, biases and output."""
        hidden = self.hidden(x)
        logits = (hidden @ self.output).reshape(offsets.shape) + offsets
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[:, 0] -= 1
        errors = errors.reshape(-1) / len(logits)
        output, back = errors @ hidden, np.greater(hidden, self.floor, out=hidden)
        biases = errors @ back
        back *= errors[:, None]
        weights = x.reshape(len(errors), -1)[:, : len(self.weights)].T @ back
        return Network(weights * self.output, biases * self.output, output, self.floor)


def merged(networks: list[Network]) -> Network:
    """One wide network whose score is the mean of theirs."""
    return Network(
        np.hstack([each.weights for each in networks]),
        np.hstack([each.biases for each in networks]),
        np.hstack([each.output for each in networks]) / len(networks),
        np.hstack([each.floor for each in networks]),
    )


def training(
    lists: Lists, centre: np.ndarray, scale: np.ndarray, rng: np.random.Generator
) -> Iterator[Network]:
    """Train with AdamW on as many columns as `centre` has. Each epoch yields the weights' average.

    What is learned are the weights of standardised columns, but the lists stay as they are.
    """
    width, floor = len(centre), np.array([0] * (_HIDDEN - 1) + [-np.inf], np.float32)
    # A hidden partner's degree is one short, which a network that learned few edges by heart
    # would take for a sign of truth. So the fewer the lists, the stronger the decay.
    decay = float(np.clip(2500 / len(lists.x), 0.3, 5))

    def network_of(table: np.ndarray) -> Network:
        weights = table[:-2] / scale[:, None]
        return Network(weights, table[-2] - centre @ weights, table[-1], floor)

    table = rng.standard_normal((width + 2, _HIDDEN), np.float32) * np.float32(0.5 / width**0.5)
    table[-1, -1] = 1
    momentum, variance, average = (np.zeros_like(table) for _ in range(3))
    step = 0
    while True:
        for batch in lists.batches(rng):
            step += 1
            raw = network_of(table).gradient(*batch)
            weights = (raw.weights - centre[:, None] * raw.biases) / scale[:, None]
            slope = np.vstack([weights, raw.biases, raw.output])
            momentum += 0.1 * (slope - momentum)
            variance += 0.01 * (slope**2 - variance)
            direction = momentum / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
            table -= _RATE * (direction + decay * table)
            average += (1 - _AVERAGING) * (table - average)
        yield network_of(average / (1 - _AVERAGING**step))
