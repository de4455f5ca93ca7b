"""Score the classes from each view, then weigh the views by how they do on unseen rows."""

import numpy as np
from scipy.optimize import minimize

from hetvec.errors import InputError
from hetvec.graph.embedding import unit_rows
from hetvec.graph.graph import Graph
from hetvec.models.base import ClassProblem, Compute, Fit
from hetvec.models.linear import cross_entropy, probabilities
from hetvec.models.propagation.views import (
    DIFFUSED,
    OWN,
    Neighbourhoods,
    class_views,
    feature_views,
)
from hetvec.models.sets.kernel import subtree_views
from hetvec.models.sets.problem import GraphProblem
from hetvec.models.vectors import VectorSettings

_PENALTIES = (100, 30, 10, 3, 1, 0.3, 0.1, 0.01)
_MOST_FITTED = 50_000
_MOST_WEIGHED = 5_000
_MOST_SCORES = 100_000_000
_PRIOR = 3.0
_FEW_LABELLED = 0.25
_ENOUGH_TO_CHOOSE = 100
# The views that self-training reads, and how many of their leading columns.
_SELF_TRAINED = {OWN: 48, DIFFUSED: 96}


def fit_propagation(
    graph: Graph, problem: ClassProblem, config: VectorSettings, compute: Compute
) -> Fit:
    near = Neighbourhoods(graph, problem.label)
    if near.size * len(problem.classes) > _MOST_SCORES:
        raise InputError(
            f"propagation holds a score for every node and class, at most {_MOST_SCORES:,}, and "
            f"here are {near.size:,} nodes and {len(problem.classes):,} classes. Use hgt."
        )
    labels = {problem.label, *(end for end, _ in near.links.values())}
    encoder = config.features(graph, labels, map(str, problem.hidden))
    blocks = {label: encoder.blocks(label, graph.nodes[label]) for label in labels}
    shares = problem.train_targets.mean(axis=0, dtype=np.float32)
    targets = (problem.train_targets - shares) / np.sqrt(shares * (1 - shares) + 0.01)

    # Each view's scores [nodes, classes]. A training row's are made without its own class.
    views, clustered = {}, []
    for name, x in feature_views(near, blocks):
        views[name] = ridge_scores(x, problem.train, targets)
        if name in _SELF_TRAINED:
            clustered.append(unit_rows(x - x.mean(axis=0))[:, : _SELF_TRAINED[name]].copy())
    if isinstance(problem, GraphProblem):
        for name, x in subtree_views(graph, problem, config):
            views[name] = ridge_scores(x, problem.train, targets)
    elif embedding := config.embed(graph, compute):
        vectors = unit_rows(embedding.on(graph)[0][graph.span(problem.label)])
        views["embedding"] = ridge_scores(vectors, problem.train, targets)
    known = np.zeros((near.size, len(shares)), np.float32)
    known[problem.train] = targets
    views.update(class_views(near, blocks, known))

    logits, weights = _stacked(views, problem, near.size)
    logits, self_trained = _best_of_self_training(logits, weights, clustered, problem)
    return Fit(
        lambda rows: probabilities(logits[rows], problem.multilabel),
        {"self_training": self_trained},
        {"device": "cpu", "views": weights, "features": encoder.report()},
    )


def _stacked(
    views: dict[str, np.ndarray], problem: ClassProblem, size: int
) -> tuple[np.ndarray, dict[str, float]]:
    """Every node's logits, as the classes' shares plus a weighted sum of the views."""
    shares = (problem.train_targets.sum(axis=0) + 0.5) / (len(problem.train) + 1)
    base = np.log(shares / (1 - shares) if problem.multilabel else shares).astype(np.float32)
    logits = np.tile(base, (size, 1))
    if not views:
        return logits, {}
    rows = np.concatenate([problem.train, problem.validation])
    truth = np.concatenate([problem.train_targets, problem.validation_targets])
    some = np.random.default_rng(0).permutation(len(rows))[:_MOST_WEIGHED]
    seen = np.array([scores[rows[some]] for scores in views.values()], np.float32)
    weights = _view_weights(seen, base, truth[some], problem.multilabel)
    for weight, scores in zip(weights, views.values(), strict=True):
        logits += weight * scores
    return logits, dict(zip(views, weights.tolist(), strict=True))


def _best_of_self_training(
    logits: np.ndarray, weights: dict[str, float], tables: list[np.ndarray], problem: ClassProblem
) -> tuple[np.ndarray, bool]:
    """Where few nodes have a class, let the others' predictions teach the features again.

    Validation says whether that helps. Without it, it is done if diffused features carry weight.
    """
    if problem.multilabel or len(problem.train) > _FEW_LABELLED * len(logits) or not tables:
        return logits, False
    x, taught = np.hstack(tables), logits
    for _ in range(2):
        beliefs = probabilities(2 * taught, False)
        beliefs[problem.train] = problem.train_targets
        lesson = ridge_scores(x, np.arange(len(x)), beliefs - beliefs.mean(axis=0))
        taught = taught / 2 + 3 * lesson
    if len(problem.validation) >= _ENOUGH_TO_CHOOSE:
        truth = problem.validation_targets.argmax(axis=1)
        old, new = (np.sum(x[problem.validation].argmax(axis=1) == truth) for x in (logits, taught))
        helps = bool(new > old)
    else:
        promising = weights.get(DIFFUSED, 0) > 0.1 * sum(weights.values())
        helps = problem.chosen.get("self_training", promising)
    return taught if helps else logits, helps


def ridge_scores(x: np.ndarray, train: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ridge regression's predictions for every row, leave-one-out for the `train` rows.

    The penalty is the one with the least leave-one-out error.
    """
    some = np.random.default_rng(0).permutation(len(train))[:_MOST_FITTED]
    train, targets = train[some], targets[some]
    x = x - x.mean(axis=0)
    fitted = x[train]
    spread, axes = np.linalg.eigh(fitted.T.astype(np.float64) @ fitted)
    turned, spread = fitted @ axes.astype(np.float32), np.maximum(spread, 0)[:, None]
    length, moments, squares = (x * x).sum(axis=1).mean() or 1, turned.T @ targets, turned**2

    def solved(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        shrink = (1 / (spread + penalty * length)).astype(np.float32)
        weights, leverage = shrink * moments, squares @ shrink
        return weights, (turned @ weights - leverage * targets) / (1 - leverage)

    weights, left_out = min(
        map(solved, _PENALTIES), key=lambda each: ((each[1] - targets) ** 2).sum()
    )
    scores = x @ (axes @ weights).astype(np.float32)
    scores[train] = left_out
    return scores


def _view_weights(
    scores: np.ndarray, base: np.ndarray, truth: np.ndarray, multilabel: bool
) -> np.ndarray:
    """Non-negative weights with the least log loss. A penalty spreads them over similar views."""

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = base + np.tensordot(weights.astype(np.float32), scores, 1)
        gradient = np.tensordot(scores, probabilities(logits, multilabel) - truth, 2)
        loss = cross_entropy(logits, truth, multilabel) + _PRIOR * weights @ weights / 2
        return loss, gradient + _PRIOR * weights

    start, bounds = np.zeros(len(scores)), [(0, None)] * len(scores)
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x.astype(np.float32)
