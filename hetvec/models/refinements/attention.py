"""Watch Your Step's attention over the distances along a walk."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hetvec.models.walks.corpus import Corpus
from hetvec.models.walks.skipgram import SkipGram

_SAMPLE = 2048


def distance_losses(model: SkipGram, walks: Corpus, first: int) -> np.ndarray:
    """For each distance, the mean of -log sig(score) on walks from `first` on, which never end."""
    nodes = walks.make(first, _SAMPLE)[:, -model.window - 1 :]
    centres = model.vectors[nodes[:, 0]]
    scores = [np.einsum("wd,wd->w", centres, model.context[later]) for later in nodes.T[1:]]
    return np.logaddexp(0, -np.array(scores, np.float64)).mean(axis=1)


def best_attention(losses: np.ndarray, beta: float) -> np.ndarray:
    """softmax(q), for the q that minimises softmax(q) . losses + beta |q|^2."""

    def loss_and_gradient(q: np.ndarray) -> tuple[float, np.ndarray]:
        mean = softmax(q) @ losses
        return mean + beta * q @ q, softmax(q) * (losses - mean) + 2 * beta * q

    return softmax(minimize(loss_and_gradient, np.zeros(len(losses)), jac=True).x)
