"""Start skip-gram from random vectors that were averaged over the graph three times.

From tiny random vectors, training spends its first part finding the graph's broad shape, and on
a dense graph it never finishes that. Averaging finds the same shape for a few percent of the time.
On a sparse graph training finds it quickly, and does a little better from scratch.
"""

import numpy as np

from hetvec.models.kernels import inlined, kernel
from hetvec.models.lanes import WIDTH, load, prefetch_to_read, splat, store
from hetvec.models.walks.choices import Choices
from hetvec.models.walks.corpus import GraphWalks
from hetvec.models.walks.skipgram import SkipGram, over_rows, randomise

_NORM = 0.7
_DENSE_DEGREE = 6
# How many neighbours ahead a row is asked for, so that it has arrived in time.
_AHEAD = 4


def _is_dense(walks: GraphWalks) -> bool:
    items = walks.neighbours.items
    linked = np.zeros(items.max() + 1, bool)
    linked[items] = True
    return bool(len(items) >= _DENSE_DEGREE * np.count_nonzero(linked))


def give_head_start(model: SkipGram, walks: GraphWalks, wanted: bool | None) -> None:
    """Replace an untrained model's tables if that is `wanted`, as by default on a dense graph."""
    if not (_is_dense(walks) if wanted is None else wanted):
        return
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

    def add_means(bases: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, int]:
        out[start:stop] = 0
        _add_means(walks.neighbours, bases, table, out, start, stop)
        return out[start:stop].sum(axis=0), int(out[start:stop].any(axis=1).sum())

    def centre_and_scale(mean: np.ndarray, start: int, stop: int) -> None:
        rows = out[start:stop]
        rows -= mean
        # What is left of a node that equals the mean is rounding error, and stays small.
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-4)[:, None]

    for nodes, bases in walks.step_bases.items():
        sums, counts = zip(*over_rows(nodes, add_means, np.array(bases)), strict=True)
        over_rows(nodes, centre_and_scale, np.sum(sums, axis=0) / max(sum(counts), 1))


@inlined
def _add_row(out: np.ndarray, node: int, table: np.ndarray, other: int, share: float) -> None:
    stride = table.shape[1]
    for d in range(0, stride, WIDTH):
        at = node * stride + d
        store(out, at, load(out, at) + splat(share) * load(table, other * stride + d))


@kernel
def _add_means(
    neighbours: Choices,
    bases: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    indptr, items, accept, alias = neighbours
    for node in range(start, stop):
        for base in bases:
            first, last = indptr[base + node], indptr[base + node + 1]
            for slot in range(first, last):
                soon = items[min(slot + _AHEAD, len(items) - 1)]
                for d in range(0, table.shape[1], WIDTH):
                    prefetch_to_read(table, soon * table.shape[1] + d)
                share = accept[slot] if len(accept) else 1.0
                _add_row(out, node, table, items[slot], share / (last - first))
                if share < 1:
                    _add_row(out, node, table, alias[slot], (1 - share) / (last - first))
