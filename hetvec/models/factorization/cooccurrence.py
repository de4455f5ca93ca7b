"""NetMF's matrix, log max(M, 1) with M = vol / (b T) (P + ... + P^T) D^-1, a strip at a time.

M says how much more often than by chance two nodes meet on a walk. It is symmetric, so a strip
holds some columns only down to the diagonal.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.factorization.algebra import Algebra, Table, blocks
from hetvec.models.factorization.components import Component, degrees, normalised
from hetvec.models.factorization.solvers import top_eigenpairs
from hetvec.models.sparse import scaled

# Gives M[:columns.stop, columns].
Strip = Callable[[slice], Table]

_STRIP_WIDTH = 256
# Strips that do not fit in this many bytes are made again for every product.
KEPT_BYTES = 2**29


def of_edges(links: csr_array, negatives: float) -> csr_array:
    """The whole matrix for a window of 1, which is no denser than the graph."""
    totals = degrees(links)
    matrix = scaled(links, totals.sum() / negatives / totals, 1 / totals)
    np.log(np.maximum(matrix.data, 1), out=matrix.data)
    return matrix


def exact(part: Component, window: int, negatives: float, algebra: Algebra) -> Strip:
    totals, alone = degrees(part.links), algebra.alone()
    walk = scaled(part.links, 1 / totals)
    weights = totals.sum() / (negatives * window) / totals
    # Row j is column j of the sum's first term.
    columns_of = scaled(part.links, weights, 1 / totals)
    matrix = algebra.put_sparse(walk)

    def strip(columns: slice) -> Table:
        shape = len(totals), columns.stop - columns.start
        first = alone.put(columns_of[columns].T.toarray(order="C"))
        tables, total = [alone.zeros(*shape) for _ in range(min(window - 1, 2))], first
        for step in range(window - 1):
            alone.multiply_add(tables[step % 2], matrix, total, extra=first, share=1)
            total = tables[step % 2]
        # A copy, so that keeping it does not keep the rows below the diagonal.
        return total[: columns.stop] * 1

    return strip


def spectral(part: Component, window: int, negatives: float, rank: int, algebra: Algebra) -> Strip:
    """M from the largest eigenpairs of the normalised adjacency matrix."""
    totals = degrees(part.links)
    values, vectors = top_eigenpairs(
        [normalised(part.links)], rank, part.seeds, tolerance=0.01, algebra=algebra
    )
    gains = np.mean([values**step for step in range(1, window + 1)], axis=0).clip(0)
    roots = np.sqrt(np.outer(totals.sum() / negatives / totals, gains), dtype=np.float32)
    half = algebra.put(vectors * roots)
    return lambda columns: half[: columns.stop] @ half[columns].T


class LogMatrix:
    """Called with two tables, it sets the first to log max(M, 1) times the second."""

    def __init__(self, strip: Strip, size: int, algebra: Algebra) -> None:
        self._make, self._algebra = strip, algebra
        self._columns = blocks(size, _STRIP_WIDTH)
        self._kept: dict[int, Table] = {}

    def __call__(self, out: Table, table: Table) -> None:
        def both_sides(columns: slice) -> tuple[Table, Table]:
            strip = self._strip(columns)
            return strip.T @ table[: columns.stop], strip[: columns.start] @ table[columns]

        parts = self._algebra.each(both_sides, self._columns)
        for columns, (own, above) in zip(self._columns, parts, strict=True):
            out[columns] = own
            out[: columns.start] += above

    def _strip(self, columns: slice) -> Table:
        if (strip := self._kept.get(columns.start)) is None:
            strip, xp = self._make(columns), self._algebra.xp
            xp.log(xp.clip(strip, 1, None, out=strip), out=strip)
            if 2 * columns.stop**2 <= KEPT_BYTES:
                self._kept[columns.start] = strip
        return strip
