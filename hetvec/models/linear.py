"""Small linear heads, which turn fixed node vectors into a classifier or a ranker."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.graph import Graph
from hetvec.models.base import ClassProblem, Fit, LinkProblem
from hetvec.models.likeness import Likeness
from hetvec.models.ranking import partner_matrix, query_first, training_pairs

_PENALTIES = (3.0, 0.3, 0.03, 0.003)
_USUAL_PENALTY = 0.3
_ENOUGH_TO_CHOOSE = 30
_ROWS_FOR_SPREAD = 5000
_MOST_PAIRS = 2000
_RIVALS = 100


def probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    return (expit(logits) if multilabel else softmax(logits, axis=1)).astype(np.float32)


def cross_entropy(logits: np.ndarray, targets: np.ndarray, multilabel: bool) -> float:
    """The log loss, summed over rows."""
    if multilabel:
        return float(np.logaddexp(0, np.where(targets, -logits, logits)).sum(dtype=np.float64))
    return -float(log_softmax(logits, axis=1)[targets].sum(dtype=np.float64))


def logistic_weights(
    x: np.ndarray, targets: np.ndarray, multilabel: bool, penalty: float
) -> np.ndarray:
    """Fit logistic regression, all classes in one solve. The last row holds the biases."""
    shape = x.shape[1] + 1, targets.shape[1]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape).astype(np.float32)
        logits = x @ weights[:-1] + weights[-1]
        error = probabilities(logits, multilabel) - targets
        gradient = np.vstack([x.T @ error + penalty * weights[:-1], error.sum(axis=0)])
        loss = cross_entropy(logits, targets, multilabel) + penalty * (weights[:-1] ** 2).sum() / 2
        return loss / len(x), gradient.ravel().astype(np.float64) / len(x)

    start = np.zeros(shape).ravel()
    options = {"maxiter": 150, "ftol": 1e-6}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return best.x.reshape(shape).astype(np.float32)


def classify_rows(x: np.ndarray, problem: ClassProblem) -> Fit:
    """Logistic regression on a label's float32 rows, of about unit length.

    Validation picks the penalty, where it has enough rows to tell. A high penalty may order the
    classes best and yet flatten the chances, so each is judged at the sharpness that suits it.
    """
    x = x - x.mean(axis=0)
    multilabel, truth = problem.multilabel, problem.validation_targets

    def weights_for(penalty: float) -> np.ndarray:
        return logistic_weights(x[problem.train], problem.train_targets, multilabel, penalty)

    def logits(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return x[rows] @ weights[:-1] + weights[-1]

    def spread(weights: np.ndarray) -> float:
        """A refit has more rows and so larger weights. It keeps this, rather than the factor."""
        some = np.arange(0, len(x), 1 + len(x) // _ROWS_FOR_SPREAD)
        return float(logits(weights, some).std(axis=1).mean())

    if len(problem.validation) >= _ENOUGH_TO_CHOOSE:
        fits = {penalty: weights_for(penalty) for penalty in _PENALTIES}
        for weights in () if multilabel else fits.values():
            weights *= _sharpness(logits(weights, problem.validation), truth)
        tried = {penalty: logits(fits[penalty], problem.validation) for penalty in fits}
        penalty = min(fits, key=lambda each: cross_entropy(tried[each], truth, multilabel))
        weights = fits[penalty]
        chosen = {"penalty": penalty} | ({} if multilabel else {"spread": spread(weights)})
    else:
        chosen = {"penalty": _USUAL_PENALTY, **problem.chosen}
        weights = weights_for(chosen["penalty"])
        if "spread" in chosen:
            weights *= chosen["spread"] / (spread(weights) or 1)
    return Fit(lambda rows: probabilities(logits(weights, rows), multilabel), chosen)


def _sharpness(logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor with the least log loss. One row's worth of doubt keeps it finite."""
    soft = targets + 1 / targets.size

    def loss(log_factor: float) -> float:
        return -(soft * log_softmax(logits * np.exp(log_factor), axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 5), options={"xatol": 0.01}).x))


def classify_vectors(graph: Graph, problem: ClassProblem, embedding: Embedding) -> Fit:
    """Classify nodes by their vectors."""
    vectors = unit_rows(embedding.on(graph)[0][graph.span(problem.label)])
    return replace(classify_rows(vectors, problem), embedding=embedding)


def rank_vectors(graph: Graph, problem: LinkProblem, embedding: Embedding) -> Fit:
    """Rank partners by a weighted sum of `Likeness` cosines and the partner's log degree.

    The weights are fitted on the validation edges, because the vectors have seen the others.
    """
    partners_of = partner_matrix(graph, problem, training_pairs(graph, problem))
    factors = [*Likeness.of(graph, problem, embedding, partners_of).factors]
    popularity = np.log1p(partners_of.sum(axis=0))[:, None]
    factors.append((np.ones((partners_of.shape[0], 1), np.float32), popularity))
    if len(problem.validation):
        weights = _factor_weights(factors, query_first(problem, problem.validation)).tolist()
    else:
        weights = problem.chosen.get("weights", [1.0] * len(factors))
    left = np.hstack([weight * x for weight, (x, _) in zip(weights, factors, strict=True)])
    right = np.hstack([x for _, x in factors])
    return Fit(lambda rows: left[rows] @ right.T, {"weights": weights}, embedding=embedding)


def _factor_weights(factors: list[tuple[np.ndarray, np.ndarray]], pairs: np.ndarray) -> np.ndarray:
    """Minimise the softmax loss of each true partner against a sample of all partners."""
    rng = np.random.default_rng(0)
    query, partner = rng.permutation(pairs)[:_MOST_PAIRS].T
    rivals = rng.integers(len(factors[0][1]), size=(len(query), _RIVALS))
    offered = np.column_stack([partner, rivals])
    x = np.stack([np.einsum("pd,pcd->pc", a[query], b[offered]) for a, b in factors], axis=-1)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_chance = log_softmax(x @ weights, axis=1)
        gradient = np.einsum("pc,pcf->f", np.exp(log_chance), x) - x[:, 0].sum(axis=0)
        return -log_chance[:, 0].sum() + 0.05 * weights @ weights, gradient + 0.1 * weights

    return minimize(loss_and_gradient, np.zeros(len(factors)), jac=True, method="L-BFGS-B").x
