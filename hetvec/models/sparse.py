"""Sparse times dense, on every core. scipy's product uses one, and holds the GIL."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from hetvec.models.parallel import in_parallel

# A job of this many entries takes a few milliseconds.
_JOB_ENTRIES = 2**16


def multiply(matrix: csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense` in float32. One thread sums each row, so their number changes no byte."""
    dense = np.ascontiguousarray(dense, np.float32)
    data = matrix.data.astype(np.float32, copy=False)
    out = np.zeros((matrix.shape[0], dense.shape[1]), np.float32)
    cuts = np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, _JOB_ENTRIES))
    jobs = zip(cuts, np.append(cuts[1:], len(out)), strict=False)
    list(
        in_parallel(lambda j: _multiply(matrix.indptr, matrix.indices, data, dense, out, *j), jobs)
    )
    return out


@njit(nogil=True, cache=True, fastmath=True)
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        total = out[row]
        for slot in range(indptr[row], indptr[row + 1]):
            value, other = data[slot], dense[indices[slot]]
            for d in range(len(total)):
                total[d] += value * other[d]
