"""Rank partners with a trained network, on a shortlist for each query."""

import numpy as np
from scipy.special import logsumexp

from hetvec.models.paths.counting import side_by_side
from hetvec.models.paths.evidence import Evidence
from hetvec.models.paths.network import Network

_FEWEST_SLOTS, _MOST_SLOTS, _SLOTS_PER_JOB = 64, 512, 2_000_000
_SLOTS_PER_TASK = 8192


class Scorer:
    """Scores a partner by its softmax share among its query's shortlist."""

    def __init__(self, evidence: Evidence, network: Network) -> None:
        self._evidence, self._network = evidence, network
        queries, self._size = evidence.partners_of.shape
        self._slots = int(np.clip(_SLOTS_PER_JOB // queries, _FEWEST_SLOTS, _MOST_SLOTS))

    def shortlist(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        return self._score(rows, np.zeros((len(rows), 0), np.int32), max(self._slots, 2 * size))

    def score_given(self, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
        return self._score(rows, partners, self._slots)[1][:, : partners.shape[1]]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Partners off the shortlist follow it, in order of popularity."""
        by_popularity = np.append(-1 / (1 + self._evidence.popularity), 0).astype(np.float32)
        scores = np.tile(by_popularity, (len(rows), 1))
        np.put_along_axis(scores, *self.shortlist(rows, 0), axis=1)
        return scores[:, :-1]

    def _score(
        self, rows: np.ndarray, given: np.ndarray, more: int
    ) -> tuple[np.ndarray, np.ndarray]:
        more = min(more, self._size)
        partners = np.empty((len(rows), given.shape[1] + more), np.int32)
        shares = np.empty(partners.shape, np.float32)
        step = max(1, _SLOTS_PER_TASK // partners.shape[1])

        def fill(start: int) -> None:
            part = slice(start, start + step)
            partners[part], x = self._evidence.of_queries(rows[part], given[part], more)
            logits = np.where(partners[part] < 0, -1e4, self._network.scores(x))
            total = logsumexp(logits[:, -more:], axis=1, keepdims=True)
            shares[part] = np.exp(np.minimum(logits - total, 80))

        side_by_side(fill, range(0, len(rows), step))
        return partners, shares
