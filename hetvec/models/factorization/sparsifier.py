"""A sparse, unbiased estimate of NetMF's matrix M, from random paths.

The paper grows a path of random length both ways from a random edge. Such a path is also a walk
from its first node, so here each node starts equally many walks, and every step ends a path. A
pair is counted only from its node of lower degree, whose walks find the other far more often.
That needs a small share of the paper's paths, and a row is thinned before the next one begins.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array, vstack

from hetvec.models.factorization.algebra import CPU, blocks
from hetvec.models.factorization.components import Component, degrees
from hetvec.models.kernels import inlined
from hetvec.models.walks.choices import Choices, choose, make_choices, random_bits

_JOB_STEPS = 2**22


def sampled_half(part: Component, walks: int, window: int, negatives: float) -> csr_array:
    """With its transpose added, log max(M, 1), estimated from `walks` walks from each node."""
    links, size, totals = part.links, len(part.nodes), degrees(part.links)
    weights = links.data if np.ptp(links.data) else None
    neighbours = make_choices(links.indptr, links.indices, weights)
    worth = (totals.sum() / (negatives * window * walks) / totals).astype(np.float32)
    # Seeds break ties, so that the order of the rows does not.
    ranks = np.argsort(np.lexsort((part.seeds, totals))).astype(np.int32)

    def sample(rows: slice) -> csr_array:
        found = _sample(neighbours, worth, ranks, part.seeds, walks, window, rows.start, rows.stop)
        return csr_array(found, (rows.stop - rows.start, size))

    jobs = blocks(size, max(_JOB_STEPS // (walks * window), 1))
    return vstack(list(CPU.each(sample, jobs)), format="csr")


@njit(nogil=True, cache=True)
def _sample(
    neighbours: Choices,
    worth: np.ndarray,
    ranks: np.ndarray,
    seeds: np.ndarray,
    walks: int,
    window: int,
    start: int,
    stop: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows in CSR form. A visit to a node adds its `worth` to M."""
    room = (stop - start) * min(walks * window, len(worth)) + 1
    values, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    ends = np.zeros(stop - start + 1, np.int32)
    visits, walkers = np.zeros(len(worth), np.int32), np.empty(walks, np.int32)
    for row in range(start, stop):
        walkers[:] = row
        kept = seen = ends[row - start]
        for step in range(window):
            _step(neighbours, walkers, seeds[row], step * walks)
            for node in walkers:
                columns[seen] = node
                seen += visits[node] == 0
                visits[node] += 1
        for node in columns[kept:seen]:
            value, visits[node] = visits[node] * worth[node], 0
            if value > 1 and ranks[node] >= ranks[row]:
                values[kept], columns[kept] = np.log(value) / (1 + (node == row)), node
                kept += 1
        ends[row - start + 1] = kept
    return values[: ends[-1]].copy(), columns[: ends[-1]].copy(), ends


@inlined
def _step(neighbours: Choices, walkers: np.ndarray, seed: int, first: int) -> None:
    """Move all walks at once, so that the processor overlaps their cache misses."""
    for walk in range(len(walkers)):
        walkers[walk] = choose(neighbours, walkers[walk], random_bits(seed, first + walk))
