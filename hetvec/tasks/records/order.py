"""The default order of pairs, learned from how a graph's own records repeat each other.

A count favours whatever is popular, and a ratio whatever is rare. How much of each finds the pairs
that stand out in other records depends on the graph. So the records are cut into folds, and a
logistic regression learns from two folds which pairs stand out in the third.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hetvec.tasks.records.best import PLAIN_ORDERS, Order, ranked
from hetvec.tasks.records.counts import SHRINKAGE, Pairs, Records
from hetvec.tasks.splits import draws

TOP = 10
# A pair stands out if this many records name it, and that is this many times what was expected.
STANDS_OUT = (2, 2)
# No one threshold is the right one, so the regression's target is the share of these that it meets.
_THRESHOLDS = tuple(product((2, 3, 5), (2, 4)))
_FOLDS, _MOST_ROUNDS = 3, 6
_TEST_SHARE = 0.25
_MOST_TRIPLES, _MOST_PAIRS, _MOST_ROWS = 10_000_000, 300_000, 150_000
# A record worth less, which is a thousand times the usual size, would swamp the fold that it is in.
_LEAST_WORTH = 0.03

# For the terms of `_terms`. Where there are few records, the weights stay near these.
_USUAL = np.array([1.4, 0.4, 0.2, 0.8, -0.9, -1.8, 0.1, -1.5])
_PULL = 2.0
# Another record never lowers a pair's score, and a large record always counts for less.
_BOUNDS = [(0.0, None), (0.2, None), (0.0, None), *[(None, None)] * 5]
_PLAIN_WEIGHTS = {"count": [1, 0, 0, 0, 0, 0, 0, 0], "ratio": [1, 0, 0, 0, -1, 0, 0, 0]}
_TIE_BREAK = 0.001


@dataclass(frozen=True, eq=False)
class LearnedOrder:
    """`kind` is `learned`, or the plain order that did better, whose ties the regression breaks."""

    weights: np.ndarray
    kind: str = "learned"

    def __call__(self, records: Records, pairs: Pairs) -> np.ndarray:
        return self.of_terms(_terms(records, pairs))

    def of_terms(self, terms: list[np.ndarray]) -> np.ndarray:
        *weights, bias = self.weights.astype(np.float32)
        scores = np.full(len(terms[0]), bias)
        for weight, term in zip(weights, terms, strict=True):
            scores += weight * term
        return scores


class Replay(NamedTuple):
    """The pairs of some records in a random order, and what other records hold of each."""

    known: Records
    pairs: Pairs
    records: np.ndarray
    expected: np.ndarray

    @staticmethod
    def of(known: Records, held_out: Records, rows: np.ndarray) -> "Replay":
        pairs = known.pairs_of(rows)
        # Shuffled, so that ties fall by chance.
        pairs = pairs.take(np.random.default_rng(0).permutation(len(pairs.source)))
        ends = pairs.source, pairs.target
        return Replay(known, pairs, held_out.counts(*ends), held_out.expected(*ends))

    def stand_out(self, count: float, ratio: float) -> np.ndarray:
        return (self.records >= count) & (self.records >= ratio * self.expected)

    def ndcg(self, order: Order, gains: np.ndarray) -> np.ndarray:
        """NDCG at `TOP`, for each source that has anything to gain."""

        def gained(scores: np.ndarray) -> np.ndarray:
            places, ranks = ranked(self.pairs.source, scores, TOP)
            return np.bincount(self.pairs.source[places], gains[places] / np.log2(2 + ranks))

        found, best = gained(order(self.known, self.pairs)), gained(gains)
        return found[best > 0] / best[best > 0]


def learn_order(records: Records, keys: np.ndarray, seed: int = 0) -> LearnedOrder:
    """Fit the order to these records, whose hashed `keys` cut them into folds."""
    records = records.only(records.worth >= _LEAST_WORTH)
    rows, replays = _sampled_sources(records, seed), list[Replay]()
    for number in range(_MOST_ROUNDS):
        folds = (draws(keys, seed, f"folds {number}") * _FOLDS).astype(int)
        replays += [
            Replay.of(records.only(folds != fold), records.only(folds == fold), rows)
            for fold in range(_FOLDS)
        ]
        if sum(len(replay.records) for replay in replays) >= _MOST_ROWS:
            break
    gains = [np.mean([replay.stand_out(*x) for x in _THRESHOLDS], axis=0) for replay in replays]
    if not any(each.any() for each in gains):
        return LearnedOrder(_USUAL)
    weights = _regression(replays, gains)
    orders = [LearnedOrder(weights)] + [
        LearnedOrder(plain + _TIE_BREAK * weights, kind) for kind, plain in _PLAIN_WEIGHTS.items()
    ]

    def found_by(order: LearnedOrder) -> float:
        return sum(replay.ndcg(order, x).sum() for replay, x in zip(replays, gains, strict=True))

    return max(orders, key=found_by)


def held_out_scores(records: Records, keys: np.ndarray, seed: int = 0) -> dict[str, np.ndarray]:
    """By order, each source's NDCG on a quarter of the records, which the learned one never saw."""
    records = records.only(records.worth >= _LEAST_WORTH)
    is_test = draws(keys, seed) < _TEST_SHARE
    known = records.only(~is_test)
    replay = Replay.of(known, records.only(is_test), _sampled_sources(known, seed))
    orders: dict[str, Order] = {"learned": learn_order(known, keys, seed), **PLAIN_ORDERS}
    return {
        name: replay.ndcg(order, replay.stand_out(*STANDS_OUT)) for name, order in orders.items()
    }


def _terms(records: Records, pairs: Pairs) -> list[np.ndarray]:
    count = pairs.records.astype(np.float32)
    expected = records.expected(pairs.source, pairs.target).astype(np.float32)
    # About the log of the chance that the true ratio is above 2.
    z = 1.7 * (count - 2 * expected) / np.sqrt(count + 2 * expected)
    sureness = np.minimum(z, 0) - np.log(1 + np.exp(-np.minimum(abs(z), 30)))
    return [
        np.log(count + SHRINKAGE),
        np.log(pairs.worth),
        sureness,
        np.log(expected),
        np.log(expected + SHRINKAGE),
        np.log(expected + 3),
        np.log(records.source_totals[pairs.source].astype(np.float32)),
    ]


def _sampled_sources(records: Records, seed: int) -> np.ndarray:
    """As many sources as take a bounded time, each with all its pairs."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(records.triples))
    triples = records.triples[rows]
    pairs = np.minimum(triples, records.targets.shape[1])
    fits = (np.cumsum(triples) - triples < _MOST_TRIPLES) & (np.cumsum(pairs) - pairs < _MOST_PAIRS)
    return np.sort(rows[fits])


def _regression(replays: list[Replay], gains: list[np.ndarray]) -> np.ndarray:
    step = sum(map(len, gains)) // _MOST_ROWS + 1
    tables = []
    for (known, pairs, *_), gain in zip(replays, gains, strict=True):
        # Every source gets a list, so one with many pairs must not decide the weights alone.
        say = np.bincount(pairs.source)[pairs.source[::step]] ** -0.5
        terms = _terms(known, pairs.take(np.arange(0, len(gain), step)))
        tables.append(np.vstack([*terms, np.ones(len(say)), gain[::step], say]))
    table = np.hstack(tables)
    x, y = table[:-2], table[-2]
    # Each round of folds shows the same records again.
    say = table[-1] / table[-1].mean() * _FOLDS / len(replays)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = weights @ x, weights - _USUAL
        loss = say @ (np.logaddexp(0, logits) - y * logits) + _PULL * moved @ moved / 2
        return loss, x @ (say * (expit(logits) - y)) + _PULL * moved

    options = {"maxiter": 60, "ftol": 1e-7}
    return minimize(loss_and_gradient, _USUAL, jac=True, bounds=_BOUNDS, options=options).x
