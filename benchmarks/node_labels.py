"""Score vectors by how well a linear model reads node labels from them."""

import numpy as np
from scipy.optimize import minimize


def micro_f1(vectors, labels, train_share=0.5, splits=3):
    """The first of `f1_scores`. With one label a node, it is the accuracy."""
    return f1_scores(vectors, labels, train_share, splits)[0]


def f1_scores(vectors, labels, train_share=0.5, splits=3):
    """Micro- and macro-F1 as in the DeepWalk paper: a test node gets as many labels as it has.

    `labels` is a column of labels or of lists of them. `splits` is a number of random splits, or
    a list of training and test rows.
    """
    truth = _indicators(labels)
    labelled = np.flatnonzero(truth.any(axis=1))
    if isinstance(splits, int):
        orders = (np.random.default_rng(seed).permutation(labelled) for seed in range(splits))
        splits = [np.split(order, [round(train_share * len(order))]) for order in orders]
    x = np.column_stack([vectors, np.ones(len(vectors))]).astype(np.float32)
    scores = []
    for train, test in splits:
        logits, wanted = x[test] @ logistic_weights(x[train], truth[train]), truth[test]
        predicted = (-logits).argsort(axis=1).argsort(axis=1) < wanted.sum(axis=1, keepdims=True)
        hits, tries = (
            2 * (predicted & wanted).sum(axis=0),
            predicted.sum(axis=0) + wanted.sum(axis=0),
        )
        scores.append([hits.sum() / tries.sum(), np.mean(hits / np.maximum(tries, 1))])
    micro, macro = np.mean(scores, axis=0).tolist()
    return micro, macro


def ten_folds(count):
    """Splits for `f1_scores`, in which each row is tested once."""
    folds = np.random.default_rng(0).permutation(count) % 10
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(10)]


def logistic_weights(x, truth):
    """The minimum that liblinear finds for each label at C = 1, for all labels in one solve.

    It works along the principal axes of `x`, each scaled by its curvature, so it takes few steps.
    """
    spreads, axes = np.linalg.eigh((x.T @ x).astype(np.float64))
    shares = truth.mean(axis=0)
    scales = (1 + np.outer(spreads.clip(0), shares * (1 - shares) / 2 + 1e-3)) ** -0.5
    turned, signs = x @ axes.astype(np.float32), np.where(truth, -1, 1).astype(np.float32)

    def loss_and_gradient(flat):
        weights = flat.reshape(scales.shape) * scales
        wrong = signs * (turned @ weights.astype(np.float32))
        odds = np.exp(np.minimum(wrong, 60))
        loss = np.log(1 + odds).sum(dtype=np.float64) + (wrong[wrong > 60] - 60).sum()
        gradient = turned.T @ (signs * odds / (1 + odds)) + weights
        return loss + (weights**2).sum() / 2, (gradient * scales).ravel()

    options = {"ftol": 1e-6, "maxiter": 300}
    best = minimize(
        loss_and_gradient, np.zeros(scales.size), jac=True, method="L-BFGS-B", options=options
    )
    return (axes @ (best.x.reshape(scales.shape) * scales)).astype(np.float32)


def _indicators(labels):
    lists = [each if isinstance(each, list) else [each] for each in labels.to_pylist()]
    pairs = [(row, name) for row, names in enumerate(lists) for name in names if name is not None]
    rows, names = zip(*pairs, strict=True)
    distinct, columns = np.unique(names, return_inverse=True)
    truth = np.zeros((len(lists), len(distinct)), bool)
    truth[rows, columns] = True
    return truth
