"""Truncated SVD and eigenpairs of large sparse matrices, in float32.

Both refine a block of vectors. Wherever a textbook takes the QR or SVD of that tall block, they
factorise its small Gram matrix in float64 instead, so nearly all the work is matrix products.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import matmul

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.factorization.algebra import CPU, Algebra, Table
from hetvec.models.factorization.projection import random_table
from hetvec.models.lanes import WIDTH

# Sets its first table to a matrix times its second.
Product = Callable[[Table, Table], None]

# A float32 Gram matrix cannot tell a singular value below this share of the largest from zero.
_RESOLUTION = 3e-4
# A filter may favour one direction over another by this much before rounding loses the weaker.
_FILTER_GAIN = 3e3
_HIGHEST_DEGREE = 24
_MOST_ROUNDS = 12
_FADING = 2


def truncated_svd(
    matrix: csr_array, rank: int, seeds: np.ndarray, iterations: int = 5, algebra: Algebra = CPU
) -> np.ndarray:
    """U sqrt(Sigma) for the `rank` largest singular values, or for all if there are fewer.

    `seeds` holds a uint64 for each column, such as `projection.node_seeds` gives.
    """
    forward, backward = (
        partial(_apply, algebra, [algebra.put_sparse(each)]) for each in (matrix, matrix.T.tocsr())
    )
    return randomised_svd(forward, backward, matrix.shape[0], rank, seeds, iterations, algebra)


def randomised_svd(
    forward: Product,
    backward: Product,
    rows: int,
    rank: int,
    seeds: np.ndarray,
    iterations: int,
    algebra: Algebra,
) -> np.ndarray:
    """As `truncated_svd`, for a matrix known by its products and those of its transpose.

    Halko, Martinsson and Tropp 2011, with `iterations` power iterations.
    """
    width = _block_width(rank + 10)
    if len(seeds) <= 2 * width:
        right, iterations = algebra.put(np.eye(len(seeds))), 0
    else:
        right = algebra.put(random_table(seeds, width))
    left = algebra.zeros(rows, right.shape[1])
    forward(left, right)
    for iteration in range(iterations):
        # Once the columns are roughly in order, they stay apart through two products.
        backward(right, left if iteration else _orthonormalised(algebra, left))
        forward(left, _orthonormalised(algebra, right))
    del right
    axes, scales = principal_axes(algebra.gram(left, left))
    return algebra.get(algebra.transform(left, (axes * scales)[:, : min(rank, rows)]))


def principal_axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """V and 1 / sqrt(Sigma) of a table U Sigma V^T with this Gram matrix, largest first."""
    squares, axes = np.linalg.eigh(gram)
    floor = _RESOLUTION**2 * squares[-1] or 1
    return axes[:, ::-1], np.maximum(squares[::-1], floor) ** -0.25


def top_eigenpairs(
    factors: Sequence[csr_array],
    count: int,
    seeds: np.ndarray,
    lowest: float = -1,
    tolerance: float = 1e-3,
    algebra: Algebra = CPU,
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` algebraically largest eigenvalues, falling, and their eigenvectors as columns.

    The matrix is the product of `factors`. It is symmetric, with eigenvalues from `lowest` to 1.
    This is subspace iteration under a Chebyshev filter (Zhou and Saad 2007). It ends once a round
    raises the eigenvalues by less than `tolerance` of their range, or after 300 products.
    """
    size, width = len(seeds), _block_width(count + max(count // 8, 8))
    if size <= 3 * width:
        matrix = reduce(matmul, (each.astype(np.float64) for each in factors)).toarray()
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1][:count], vectors[:, ::-1][:, :count].astype(np.float32)
    apply = partial(_apply, algebra, [algebra.put_sparse(each) for each in factors])
    block, spare = algebra.put(random_table(seeds, width)), algebra.zeros(size, width)
    values = np.full(width, (lowest + 1) / 2)
    for round_ in range(_MOST_ROUNDS):
        block, spare = _filtered(apply, block, spare, lowest, float(values[-1]))
        apply(spare, _orthonormalised(algebra, block))
        whiten = _whitener(algebra.gram(block, block))
        found, axes = np.linalg.eigh(whiten.T @ algebra.gram(block, spare) @ whiten)
        before, values = values, found[::-1]
        block = algebra.transform(block, whiten @ axes[:, ::-1])
        if round_ and np.mean((values - before)[:count]) <= tolerance * np.ptp(values):
            break
    return values[:count], algebra.get(block[:, :count])


def eigenmap(
    factors: Sequence[csr_array], dim: int, seeds: np.ndarray, lowest: float, algebra: Algebra
) -> np.ndarray:
    """The top eigenvectors, the later ones faded as in a diffusion map.

    Unfaded, as many of them as there are nodes would set all nodes at right angles. The first may
    stand far from the rest and tell no nodes apart, so the fading is measured from the second.
    """
    values, vectors = top_eigenpairs(factors, dim, seeds, lowest, algebra=algebra)
    drops = (values[:2][-1] - values).clip(0)
    weights = np.sqrt((values - lowest).clip(0)) * np.exp(-_FADING * drops / (drops[-1] + 1e-5))
    return vectors * weights.astype(np.float32)


def _filtered(
    apply: Callable[..., None], block: Table, spare: Table, lowest: float, cut: float
) -> tuple[Table, Table]:
    """The block under a polynomial that is small from `lowest` to `cut`, and the spare table."""
    half = min(max(cut - lowest, 1e-3), 1 - lowest - 1e-6) / 2
    centre = lowest + half
    degree = np.arccosh(_FILTER_GAIN) / np.arccosh((1 - centre) / half)
    for step in range(int(np.clip(degree, 1, _HIGHEST_DEGREE))):
        scale, keep = (2 / half, -1) if step else (1 / half, 0)
        apply(spare, block, scale=scale, keep=keep, extra=block, share=-scale * centre)
        block, spare = spare, block
    return block, spare


def _apply(algebra: Algebra, factors: list, out: Table, table: Table, **terms: Table) -> None:
    """`multiply_add` for a product of matrices."""
    for matrix in factors[:0:-1]:
        inner = algebra.zeros(matrix.shape[0], table.shape[1])
        algebra.multiply_add(inner, matrix, table)
        table = inner
    algebra.multiply_add(out, factors[0], table, **terms)


def _orthonormalised(algebra: Algebra, table: Table) -> Table:
    return algebra.transform(table, _whitener(algebra.gram(table, table)))


def _whitener(gram: np.ndarray) -> np.ndarray:
    """The triangular matrix that makes orthonormal the columns whose Gram matrix this is.

    Rounding can leave that of dependent columns indefinite. They come out shorter than 1.
    """
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    cosines = gram / np.outer(lengths, lengths)
    for shift in 10.0 ** np.arange(-6, 1):
        try:
            lower = np.linalg.cholesky(cosines + shift * np.eye(len(gram)))
        except np.linalg.LinAlgError:
            continue
        return np.linalg.inv(lower).T / lengths[:, None]
    raise FloatingPointError("a table holds values that are not finite")


def _block_width(least: int) -> int:
    return -(-least // WIDTH) * WIDTH
