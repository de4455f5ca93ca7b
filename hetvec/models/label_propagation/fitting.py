"""From spread classes to chances, and to the score above which they can be trusted."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency
from hetvec.models.base import ClassProblem, Fit
from hetvec.models.label_propagation.method import LabelPropagationConfig
from hetvec.models.label_propagation.spreading import Beliefs, spread

# The excess at which a node is half sure, as a multiple of a typical node's.
_DOUBTS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_USUAL_DOUBT = 0.1
# Enough for float32 to keep the order of a node's classes.
_LEAST_TRUST = 1e-3
_ENOUGH_TO_CHOOSE = 30
_FEWEST_ABOVE = 10


def fit_labels(graph: Graph, problem: ClassProblem, config: LabelPropagationConfig) -> Fit:
    span, counts = graph.span(problem.label), problem.train_targets.sum(axis=1)
    rows, classes = np.nonzero(problem.train_targets)
    given = csr_array(
        (1 / counts[rows], (span.start + problem.train[rows], classes)),
        shape=(graph.num_nodes, len(problem.classes)),
    )
    everywhere, rounds = spread(adjacency(graph, config.weight), given, config)
    beliefs = Beliefs(*(table[span].copy() for table in everywhere))
    held = beliefs.excess.sum(axis=1, dtype=np.float64)
    heard = np.delete(held, problem.train)
    typical = np.median(heard[heard > 0]) if heard.any() else 1.0
    shares, classes_each = problem.train_targets.sum(axis=0) / counts.sum(), float(counts.mean())

    def chances(rows: np.ndarray, doubt: float) -> np.ndarray:
        own = held[rows]
        trust = np.maximum(own / (own + doubt * typical), _LEAST_TRUST)
        table = np.where(own[:, None] > 0, (1 - trust[:, None]) / len(shares), shares)
        lead = beliefs.excess[rows] * (trust / np.where(own > 0, own, 1))[:, None]
        np.add.at(table, (np.arange(len(own))[:, None], beliefs.classes[rows]), lead)
        return np.minimum(table * classes_each, 1).astype(np.float32)

    def brier(doubt: float) -> float:
        return np.square(chances(problem.validation, doubt) - problem.validation_targets).sum()

    report = {"device": "cpu", "rounds": rounds, "unreached": int((held == 0).sum())}
    doubt = problem.chosen.get("doubt", _USUAL_DOUBT)
    if len(problem.validation) >= _ENOUGH_TO_CHOOSE:
        doubt = min(_DOUBTS, key=brier)
        # With several classes a node, the task chooses the threshold that decides among them.
        if not problem.multilabel:
            tried = chances(problem.validation, doubt)
            report |= threshold_report(tried, problem.validation_targets, config.precision)
    return Fit(lambda rows: chances(rows, doubt), {"doubt": doubt}, report)


def threshold_report(chances: np.ndarray, truth: np.ndarray, precision: float) -> dict[str, Any]:
    """The least score such that, of the rows that reach it, the share `precision` is right."""
    scores, right = chances.max(axis=1), truth[np.arange(len(truth)), chances.argmax(axis=1)]
    levels, level = np.unique(-scores, return_inverse=True)
    above, hits = np.bincount(level).cumsum(), np.bincount(level, right).cumsum()
    enough = np.flatnonzero((hits >= precision * above) & (above >= _FEWEST_ABOVE))
    if not len(enough):
        note = f"At no score are {precision:.0%} of the validation classes right."
        return {"threshold": None, "note": note}
    last = enough[-1]
    threshold, coverage = float(-levels[last]), float(above[last] / len(truth))
    note = (
        f"On the validation classes, a score of {threshold:.3f} or more is right "
        f"{hits[last] / above[last]:.0%} of the time, and {coverage:.0%} of the nodes reach it."
    )
    return {"threshold": threshold, "coverage": coverage, "note": note}
