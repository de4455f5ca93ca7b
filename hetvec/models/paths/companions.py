"""Which partners come together, with each one's overlap with the others taken out."""

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.sparse import csr_array

PENALTY = 10.0
_MOST_PARTNERS = 2000


class Companions:
    """Ridge regression of each popular partner on a query's other partners.

    Paths count two near-identical partners as two pieces of evidence, and this counts them once.
    It is close to EASE (Steck 2019), but a query's own row is left out of the fit.
    """

    def __init__(self, partners_of: csr_array) -> None:
        popularity = partners_of.sum(axis=0)
        kept = np.argsort(-popularity, kind="stable")[:_MOST_PARTNERS]
        kept = kept[popularity[kept] > 0]
        # The partners that are not kept share one last column, which stays empty.
        self._column = np.full(partners_of.shape[1], len(kept))
        self._column[kept] = np.arange(len(kept))
        self._known = csr_array(partners_of[:, kept])
        gram = (self._known.T @ self._known).toarray() + PENALTY * np.eye(len(kept))
        # From the Cholesky factor, in a third of a general inverse's time. It fills one triangle.
        half = lapack.dpotri(cholesky(gram, overwrite_a=True), overwrite_c=True)[0]
        self._inverse = np.zeros((len(kept) + 1,) * 2, np.float32)
        self._inverse[:-1, :-1] = half + np.triu(half, 1).T

    def scores(
        self, queries: np.ndarray, partners: np.ndarray, cold: np.ndarray | None = None
    ) -> np.ndarray:
        """[queries, slots] for new partners, or with `cold` as `Likeness.cosines` has it."""
        known, columns = self._known[queries], self._column[partners]
        through = known @ self._inverse[:-1]
        leverage = known.multiply(through[:, :-1]).sum(axis=1)[:, None]
        own = np.take_along_axis(through, columns, axis=1)
        # Sherman and Morrison's formula takes the query's row out of the inverse.
        if cold is None:
            return -PENALTY * own / (1 - leverage)
        shown = own - self._inverse[columns[:, :1], columns]
        scores = -PENALTY * (shown + own * (leverage - own[:, :1]) / (1 - leverage))
        return np.where(cold[:, None], 0, scores)
