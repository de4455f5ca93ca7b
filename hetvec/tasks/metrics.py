"""Scores on held-out data, each beside the same score for a trivial baseline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hetvec.models.ranking import blocks, is_gain, middle_ranks


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a fit did. With nothing held out, the scores and the arrays are empty.

    `values` holds each held-out item's own score, such as its reciprocal rank, under a uint64 key
    that is the same in every run, so that two runs can be compared item by item. `cold` covers
    the edges of nodes that had no known partner. Where some held-out pairs are still joined in
    another way, `unjoined` covers the rest.
    """

    metric: str
    baseline_name: str
    scores: dict[str, float]
    baseline: dict[str, float]
    keys: np.ndarray
    values: np.ndarray
    baseline_values: np.ndarray
    cold: Evaluation | None = None
    unjoined: Evaluation | None = None

    @property
    def beats_baseline(self) -> bool:
        """By more than one standard error, item by item."""
        return is_gain(self.values - self.baseline_values)

    def summary(self) -> dict[str, Any]:
        """Everything but the arrays, as JSON values."""
        return {
            "metric": self.metric,
            "baseline_name": self.baseline_name,
            "count": len(self.keys),
            "scores": self.scores,
            "baseline": self.baseline,
            "cold": self.cold.summary() if self.cold else None,
            "unjoined": self.unjoined.summary() if self.unjoined else None,
        }


def rank_evaluation(
    keys: np.ndarray,
    queries: np.ndarray,
    rivals: np.ndarray,
    ranks: np.ndarray,
    degree_ranks: np.ndarray,
) -> Evaluation:
    """Compare held-out edges' filtered ranks with those that degree alone gives them."""
    scores, baseline = (rank_scores(each, rivals, queries) for each in (ranks, degree_ranks))
    return Evaluation("mrr", "degree", scores, baseline, keys, 1 / ranks, 1 / degree_ranks)


def rank_scores(ranks: np.ndarray, rivals: np.ndarray, queries: np.ndarray) -> dict[str, float]:
    """Metrics from each true partner's filtered rank, its number of rivals and its query.

    NDCG and F1 are means over queries. F1 takes as many partners as the query truly has.
    """
    if not len(ranks):
        return {}
    order = np.lexsort((ranks, queries))
    _, first, query, sizes = np.unique(
        queries[order], return_index=True, return_inverse=True, return_counts=True
    )
    better_partners = np.arange(len(ranks)) - first[query]
    position = ranks[order] + better_partners
    gain = np.bincount(query, 1 / np.log2(1 + position))
    best_gain = np.bincount(query, 1 / np.log2(2 + better_partners))
    scores = {
        "mrr": 1 / ranks,
        **{f"hits@{k}": ranks <= k for k in (1, 3, 10)},
        "ndcg": gain / best_gain,
        "auroc": 1 - (ranks - 1) / np.maximum(rivals, 1),
        "f1": np.bincount(query, position <= sizes[query]) / sizes,
    }
    return {name: float(values.mean()) for name, values in scores.items()}


def f1_by(axis: int | None, decided: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """F1 of boolean [rows, classes]: by class (axis 0), by row (1) or over all (None)."""
    return 2 * (decided & truth).sum(axis) / np.maximum(decided.sum(axis) + truth.sum(axis), 1)


def top_class_f1(chances: np.ndarray, truth: np.ndarray) -> float:
    """Micro F1 given each row's number of classes. With one a row, that is the accuracy."""
    return float(f1_by(None, top_classes(chances, truth.sum(axis=1)), truth))


def top_classes(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Mark each row's `counts[row]` likeliest classes."""
    places = np.argsort(np.argsort(-chances, axis=1, kind="stable"), axis=1)
    return places < counts[:, None]


def class_scores(
    chances: np.ndarray, decided: np.ndarray, truth: np.ndarray, multilabel: bool
) -> dict[str, float]:
    """Metrics of class probabilities, and of the decisions made from them.

    The `top_k` scores follow the embedding papers, which tell the model how many classes each
    node has.
    """
    if not len(truth):
        return {}
    occurs = (truth | decided).any(axis=0)
    scores = {
        "micro_f1" if multilabel else "accuracy": f1_by(None, decided, truth),
        "macro_f1": f1_by(0, decided, truth)[occurs].mean(),
    }
    if multilabel:
        told = top_classes(chances, truth.sum(axis=1))
        scores["micro_f1_top_k"] = f1_by(None, told, truth)
        scores["macro_f1_top_k"] = f1_by(0, told, truth)[(truth | told).any(axis=0)].mean()
    areas = [
        1 - (middle_ranks(chance[true], chance[~true]).mean() - 1) / (~true).sum()
        for chance, true in zip(chances.T, truth.T, strict=True)
        if true.any() and not true.all()
    ]
    if areas:
        scores["auroc"] = np.mean(areas)
    rows, classes = np.nonzero(truth)
    ranks = np.ones(len(rows))
    for part in blocks(np.arange(len(rows)), truth.shape[1]):
        ahead = (1 + np.sign(chances[rows[part]] - chances[rows[part], classes[part], None])) / 2
        ranks[part] += ahead.sum(axis=1, where=~truth[rows[part]])
    ranked = rank_scores(ranks, (~truth).sum(axis=1)[rows], rows)
    scores |= {name: ranked[name] for name in ("mrr", "ndcg")}
    return {name: float(value) for name, value in scores.items()}
