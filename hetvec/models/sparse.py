"""Sparse times dense, on every core. scipy's product uses one, and holds the GIL."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.kernels import kernel
from hetvec.models.lanes import WIDTH, aligned_zeros, load, prefetch_to_read, splat, store
from hetvec.models.parallel import in_parallel

# A job of this many multiply-adds takes a millisecond or two.
_JOB_WORK = 2**23
# How many entries ahead a row of the dense table is asked for, so that it has arrived in time.
_AHEAD = 12


def multiply(matrix: csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense` in float32. One thread sums each row, so their number changes no byte."""
    out = zeros(matrix.shape[0], dense.shape[1])
    multiply_add(out, matrix, dense)
    return out


def multiply_add(
    out: np.ndarray,
    matrix: csr_array,
    dense: np.ndarray,
    scale: float = 1,
    keep: float = 0,
    extra: np.ndarray | None = None,
    share: float = 0,
    threads: int | None = None,
) -> None:
    """Set `out` to `scale * matrix @ dense + keep * out + share * extra`, in one pass.

    `out` is a finite, contiguous float32 table, and is not `dense`.
    """
    dense = np.ascontiguousarray(dense, np.float32)
    extra = out if extra is None else np.ascontiguousarray(extra, np.float32)
    # The kernel checks no bounds.
    shape = matrix.shape[0], dense.shape[1]
    assert matrix.shape[1] == len(dense) and out.shape == extra.shape == shape
    assert out.flags.c_contiguous and out.dtype == np.float32
    entries = matrix.indptr, matrix.indices, matrix.data.astype(np.float32, copy=False)
    factors = np.array([scale, keep, share], np.float32)

    def job(rows: tuple[int, int]) -> None:
        _multiply_add(*entries, dense, out, extra, factors, *rows)

    step = _JOB_WORK // max(shape[1], WIDTH)
    if matrix.nnz <= step or threads == 1:
        return job((0, len(out)))
    cuts = matrix.indptr.searchsorted(np.arange(0, matrix.nnz, step, dtype=matrix.indptr.dtype))
    list(in_parallel(job, pairwise([*cuts.tolist(), len(out)]), threads))


def zeros(rows: int, columns: int) -> np.ndarray:
    """A contiguous float32 table that starts on a cache line, which products read fastest."""
    return aligned_zeros(1, rows * columns)[0, : rows * columns].reshape(rows, columns)


def scaled(matrix: csr_array, rows: np.ndarray, columns: np.ndarray | None = None) -> csr_array:
    """`diag(rows) @ matrix @ diag(columns)` in float32. It shares the matrix's indices."""
    data = matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        data *= columns[matrix.indices]
    return csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


@kernel
def _multiply_add(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    extra: np.ndarray,
    factors: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Sums stay in registers: four lanes at a time while that many are left, then one."""
    width, final = out.shape[1], len(indices) - 1
    in_fours, in_lanes = width - width % (4 * WIDTH), width - width % WIDTH
    scale, keep, share = splat(factors[0]), splat(factors[1]), splat(factors[2])
    for row in range(start, stop):
        slots = range(indptr[row], indptr[row + 1])
        for column in range(0, in_fours, 4 * WIDTH):
            a = b = c = d = splat(0)
            for slot in slots:
                soon = indices[min(slot + _AHEAD, final)] * width + column
                for lane in range(4):
                    prefetch_to_read(dense, soon + lane * WIDTH)
                value, at = splat(data[slot]), indices[slot] * width + column
                a = a + value * load(dense, at)
                b = b + value * load(dense, at + WIDTH)
                c = c + value * load(dense, at + 2 * WIDTH)
                d = d + value * load(dense, at + 3 * WIDTH)
            at = row * width + column
            for summed in (a, b, c, d):
                store(out, at, scale * summed + keep * load(out, at) + share * load(extra, at))
                at += WIDTH
        for column in range(in_fours, in_lanes, WIDTH):
            a = splat(0)
            for slot in slots:
                prefetch_to_read(dense, indices[min(slot + _AHEAD, final)] * width + column)
                a = a + splat(data[slot]) * load(dense, indices[slot] * width + column)
            at = row * width + column
            store(out, at, scale * a + keep * load(out, at) + share * load(extra, at))
        for column in range(in_lanes, width):
            one = np.float32(0)
            for slot in slots:
                one += data[slot] * dense[indices[slot], column]
            others = factors[1] * out[row, column] + factors[2] * extra[row, column]
            out[row, column] = factors[0] * one + others
