"""ProNE's spectral propagation: a band-pass filter over the graph, for any table of vectors."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.sparse import csr_array, eye_array

from hetvec.models.factorization.algebra import CPU, Algebra, Matrix, Table
from hetvec.models.factorization.base import MU, THETA
from hetvec.models.factorization.components import degrees
from hetvec.models.factorization.solvers import principal_axes
from hetvec.models.sparse import scaled

_PRECISION = 1e-5


def propagate(
    links: csr_array,
    vectors: np.ndarray,
    mu: float = MU,
    theta: float = THETA,
    whitening: np.ndarray | None = None,
    algebra: Algebra = CPU,
) -> tuple[np.ndarray, np.ndarray]:
    """The propagated vectors at length 1, and the `whitening` that gives later ones their space.

    The cosines are those of the authors' code. Their series has 10 terms in the square of the
    Laplacian, or 19 products; one in the walk matrix is as precise with about half of them. And
    they end on the axes of an SVD, where this stays on the axes of `vectors`, which do not flip.
    """

    def gain(walk: np.ndarray) -> np.ndarray:
        return walk * np.expm1(theta * (1 - (1 - walk - mu) ** 2 / 2))

    whole = Chebyshev.interpolate(gain, 64)
    series = whole.trim(_PRECISION * np.abs(whole.coef).max()).coef.astype(float)
    totals = degrees(links) + 1
    walk = scaled(links + eye_array(len(totals), dtype=np.float32, format="csr"), 1 / totals)
    table = _summed(algebra, series.tolist(), algebra.put_sparse(walk), algebra.put(vectors))
    table *= algebra.put(totals[:, None])
    if whitening is None:
        axes, scales = principal_axes(algebra.gram(table, table))
        whitening = (axes * scales) @ axes.T
    return algebra.get(algebra.normalise(algebra.transform(table, whitening))), whitening


def _summed(algebra: Algebra, series: list[float], matrix: Matrix, table: Table) -> Table:
    """A Chebyshev series in a matrix, times a table. Clenshaw's recurrence needs two more."""
    near, far = algebra.zeros(*table.shape), algebra.zeros(*table.shape)
    algebra.xp.multiply(table, series[-1], out=near)
    for term in reversed(range(len(series) - 1)):
        algebra.multiply_add(far, matrix, near, 2 if term else 1, -1, table, series[term])
        near, far = far, near
    return near
