"""The leading eigenvectors of a small dense matrix, several times faster than LAPACK finds all.

Householder reflections make the matrix tridiagonal. Bisection and inverse iteration then run on
all the wanted eigenvalues at once, one to a lane of the processor's vector instructions.
"""

import numpy as np
from numba import njit

_HALVINGS = 20
# Vectors whose values are closer than this do not come out orthogonal by themselves.
_CLOSE = 1e-3
_TINY = 1e-12

_kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


@_kernel
def leading_vectors(matrix: np.ndarray, most: int, least: float) -> np.ndarray:
    """Up to `most` unit eigenvectors with values above `least`, as columns, the largest first.

    `matrix` is symmetric float32 with no eigenvalue above 1, and is overwritten.
    """
    size = len(matrix)
    diagonal, beside = _tridiagonal(matrix)
    count = min(most, int(_count_above(diagonal, beside, np.full(1, least))[0]))
    values, step = np.full(count, (1.01 + least) / 2), (1.01 - least) / 4
    for _ in range(_HALVINGS):
        above = _count_above(diagonal, beside, values)
        for lane in range(count):
            values[lane] += step if above[lane] > lane else -step
        step /= 2
    vectors = _inverse_iteration(diagonal, beside, values).astype(np.float32)
    along = np.empty(count, np.float32)
    for last in range(2, size):
        along[:] = 0
        for row in range(last):
            weight = matrix[last, row]
            for lane in range(count):
                along[lane] += weight * vectors[row, lane]
        for row in range(last):
            weight = matrix[last, row]
            for lane in range(count):
                vectors[row, lane] -= weight * along[lane]
    return vectors


@_kernel
def _tridiagonal(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal, and the entry to the left of each. Row i is left holding its reflector."""
    size = len(matrix)
    diagonal, beside, image = np.zeros(size), np.zeros(size), np.empty(size, np.float32)
    for last in range(size - 1, 1, -1):
        v = matrix[last, :last]
        length = np.sqrt(_dot(v, v))
        if length < 1e-6:
            v[:] = 0
            continue
        beside[last] = -length if v[-1] > 0 else length
        v[-1] -= beside[last]
        scale = np.sqrt(2 / _dot(v, v))
        for row in range(last):
            v[row] *= scale
        for row in range(last):
            image[row] = _dot(matrix[row], v)
        half = _dot(image, v) / np.float32(2)
        for row in range(last):
            image[row] -= half * v[row]
        for row in range(last):
            entries, one, other = matrix[row], v[row], image[row]
            for column in range(last):
                entries[column] -= one * image[column] + other * v[column]
    if size > 1:
        beside[1] = matrix[1, 0]
    for row in range(size):
        diagonal[row] = matrix[row, row]
    return diagonal, beside


@_kernel
def _dot(longer: np.ndarray, v: np.ndarray) -> float:
    total = v.dtype.type(0)
    for place in range(len(v)):
        total += longer[place] * v[place]
    return total


@_kernel
def _count_above(diagonal: np.ndarray, beside: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many eigenvalues lie above each of `values`, by the signs of the pivots (Sturm)."""
    pivots, counts = np.full(len(values), 1.0), np.zeros(len(values))
    for row in range(len(diagonal)):
        middle, square = diagonal[row], beside[row] ** 2
        for lane in range(len(values)):
            pivot = middle - values[lane] - square / pivots[lane]
            pivots[lane] = pivot if abs(pivot) > _TINY else _TINY
            counts[lane] += 1.0 if pivots[lane] > 0 else 0.0
    return counts


@_kernel
def _inverse_iteration(diagonal: np.ndarray, beside: np.ndarray, values: np.ndarray) -> np.ndarray:
    size, count = len(diagonal), len(values)
    inverse, vectors = np.zeros((size + 1, count)), np.zeros((size, count))
    state = 1
    for row in range(size):
        for lane in range(count):
            pivot = diagonal[row] - values[lane] - beside[row] ** 2 * inverse[row, lane]
            inverse[row + 1, lane] = 1 / (pivot if abs(pivot) > _TINY else _TINY)
        for lane in range(count):
            state = (1664525 * state + 1013904223) & 0xFFFFFFFF
            vectors[row, lane] = state / 2**32 - 0.5
    for _ in range(2):
        for row in range(1, size):
            for lane in range(count):
                vectors[row, lane] -= beside[row] * inverse[row, lane] * vectors[row - 1, lane]
        for lane in range(count):
            vectors[-1, lane] *= inverse[-1, lane]
        for row in range(size - 1, 0, -1):
            for lane in range(count):
                rest = vectors[row - 1, lane] - beside[row] * vectors[row, lane]
                vectors[row - 1, lane] = rest * inverse[row, lane]
        _orthonormalise(vectors, values)
    return vectors


@_kernel
def _orthonormalise(vectors: np.ndarray, values: np.ndarray) -> None:
    for lane in range(len(values)):
        own = vectors[:, lane]
        for other in range(lane):
            if values[other] - values[lane] < _CLOSE:
                shared = _dot(own, vectors[:, other])
                for row in range(len(own)):
                    own[row] -= shared * vectors[row, other]
        scale = 1 / np.sqrt(_dot(own, own) + _TINY)
        for row in range(len(own)):
            own[row] *= scale
