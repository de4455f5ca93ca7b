"""Start skip-gram from random vectors that were averaged over the graph three times.

From tiny random vectors, training spends its first part finding the graph's broad shape, and on
a dense graph it never finishes that. Averaging finds the same shape for a few percent of the time.
On a sparse graph training finds it quickly, and does a little better from scratch.
"""

import numpy as np
from numba import njit

from hetvec.models.lanes import WIDTH, load, splat, store
from hetvec.models.walks.choices import Choices
from hetvec.models.walks.corpus import GraphWalks
from hetvec.models.walks.skipgram import SkipGram, over_rows, randomise

_NORM = 0.7
_DENSE_DEGREE = 6


def is_dense(walks: GraphWalks) -> bool:
    items = walks.neighbours.items
    linked = np.zeros(items.max() + 1, bool)
    linked[items] = True
    return bool(len(items) >= _DENSE_DEGREE * np.count_nonzero(linked))


def give_head_start(model: SkipGram, walks: GraphWalks) -> None:
    """Replace an untrained model's tables."""
    one, other = model.vectors, model.context
    _average(walks, one, other)
    _average(walks, other, one)
    # Two steps and three together, or the two sides of a bipartite graph would be unrelated.
    _average(walks, one, other)

    def finish(start: int, stop: int) -> None:
        vectors, context = one[start:stop], other[start:stop]
        vectors += context
        vectors *= _NORM / 2
        # Nodes with the same neighbours would otherwise start equal, or all at zero.
        randomise(other, model.dim, walks.seed + 1, start, stop)
        vectors += context
        context[:] = vectors if model.nodes_have_context else 0

    over_rows(range(len(one)), finish)


def _average(walks: GraphWalks, table: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to each node's mean neighbour in `table`, less its label's mean, at length 1."""
    over_rows(range(len(out)), lambda start, stop: out[start:stop].fill(0))
    for nodes, bases in walks.step_bases.items():
        parts = over_rows(nodes, _add_means, walks.neighbours, np.array(bases), table, out)
        sums, counts = zip(*parts, strict=True)
        over_rows(nodes, _centre_and_scale, out, np.sum(sums, axis=0) / max(sum(counts), 1))


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _add_means(
    neighbours: Choices,
    bases: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> tuple[np.ndarray, int]:
    """Fill some rows of `out`. Return their sum, and how many have neighbours."""
    stride, weighted = table.shape[1], len(neighbours.accept) > 0
    summed, count = np.zeros(stride, np.float32), 0
    for node in range(start, stop):
        degree = 0
        for base in bases:
            first, last = neighbours.indptr[base + node], neighbours.indptr[base + node + 1]
            degree += last - first
            for slot in range(first, last):
                share = (neighbours.accept[slot] if weighted else 1) / (last - first)
                item = neighbours.items[slot]
                alias = neighbours.alias[slot] if weighted else item
                for d in range(0, stride, WIDTH):
                    mean = load(out, node * stride + d) + splat(share) * load(
                        table, item * stride + d
                    )
                    if weighted:
                        mean = mean + splat(1 / (last - first) - share) * load(
                            table, alias * stride + d
                        )
                    store(out, node * stride + d, mean)
        count += degree > 0
        for d in range(stride):
            summed[d] += out[node, d]
    return summed, count


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _centre_and_scale(table: np.ndarray, mean: np.ndarray, start: int, stop: int) -> None:
    for node in range(start, stop):
        squares = np.float32(0)
        for d in range(table.shape[1]):
            table[node, d] -= mean[d]
            squares += table[node, d] ** 2
        # What is left of a node that equals the mean is rounding error, and stays small.
        scale = np.float32(1 / max(np.sqrt(squares), 1e-4))
        for d in range(table.shape[1]):
            table[node, d] *= scale
