"""Jacobi rounds on the given-label, neighbour and prior losses, over each node's top labels.

A node's distribution is an even floor plus an *excess* on a few classes. The floor is whatever
makes it sum to 1, so only the excess is kept: far from a given class it is tiny, and would be
rounded away if it were added to the floor.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from hetvec.models.label_propagation.method import LabelPropagationConfig
from hetvec.models.parallel import in_parallel

_JOB_ENTRIES = 2**17
_TOLERANCE = 1e-5


class Beliefs(NamedTuple):
    """Each node's top classes and their excess, both [nodes, top]. Spare slots come last, at 0."""

    classes: np.ndarray
    excess: np.ndarray


def spread(
    edges: csr_array, given: csr_array, config: LabelPropagationConfig
) -> tuple[Beliefs, int]:
    """The beliefs, and the rounds that they took. Rows of `given` sum to 1, or to 0 if unknown."""
    size, classes = given.shape
    degrees = edges.sum(axis=1, dtype=np.float64)
    anchor = config.label_weight * (np.diff(given.indptr) > 0)
    total = anchor + config.neighbour_weight * degrees + config.prior_weight
    shares = config.label_weight / total, config.neighbour_weight / total
    matrices = [(each.indptr, each.indices, each.data) for each in (edges, given)]
    cuts = np.searchsorted(edges.indptr, np.arange(_JOB_ENTRIES, edges.nnz, _JOB_ENTRIES))
    jobs = list(zip([0, *cuts], [*cuts, size], strict=True))
    shape = size, min(config.top_labels, classes)
    old, new = (Beliefs(np.zeros(shape, np.int32), np.zeros(shape, np.float32)) for _ in range(2))
    for rounds in range(1, config.iterations + 1):
        update = partial(_update, *matrices, shares, classes, tuple(old), tuple(new))
        moved, held = np.sum(list(in_parallel(update, jobs)), axis=0)
        old, new = new, old
        if moved <= _TOLERANCE * held:
            return old, rounds
    return old, config.iterations


Csr = tuple[np.ndarray, np.ndarray, np.ndarray]
Pair = tuple[np.ndarray, np.ndarray]


@njit(nogil=True, cache=True)
def _update(
    edges: Csr, given: Csr, shares: Pair, classes: int, old: Pair, new: Pair, job: tuple[int, int]
) -> tuple[float, float]:
    """One round for the job's nodes. Returns how much excess moved, and how much they hold."""
    (old_classes, old_excess), (new_classes, new_excess) = old, new
    top = old_excess.shape[1]
    sums, heard = np.zeros(classes), np.empty(classes + 1, np.int32)
    moved = held = 0.0
    for node in range(job[0], job[1]):
        count = 0
        for slot in range(given[0][node], given[0][node + 1]):
            count = _hear(sums, heard, count, given[1][slot], shares[0][node] * given[2][slot])
        for slot in range(edges[0][node], edges[0][node + 1]):
            other, share = edges[1][slot], shares[1][node] * edges[2][slot]
            for place in range(top):
                excess = old_excess[other, place]
                if excess == 0:
                    break
                count = _hear(sums, heard, count, old_classes[other, place], share * excess)
        kept = min(count, top)
        _largest_first(sums, heard, count, kept)
        # What is dropped raises the floor, evenly over all the classes that are not kept.
        floor = 0.0
        for place in range(kept, count):
            floor += sums[heard[place]] / (classes - top)
        before = after = 0.0
        for place in range(top):
            excess = max(sums[heard[place]] - floor, 0) if place < kept else 0
            new_classes[node, place] = heard[place] if place < kept else 0
            new_excess[node, place] = excess
            before, after = before + old_excess[node, place], after + excess
        moved, held = moved + abs(after - before), held + after
        for place in range(count):
            sums[heard[place]] = 0
    return moved, held


@njit(nogil=True, cache=True, inline="always")
def _hear(sums: np.ndarray, heard: np.ndarray, count: int, which: int, amount: float) -> int:
    heard[count] = which
    count += sums[which] == 0 and amount > 0
    sums[which] += amount
    return count


@njit(nogil=True, cache=True, inline="always")
def _largest_first(sums: np.ndarray, heard: np.ndarray, count: int, kept: int) -> None:
    """Bring the `kept` classes with the largest sums to the front, in order."""
    for place in range(1, count):
        which, slot = heard[place], min(place, kept - 1)
        if place >= kept:
            if sums[which] <= sums[heard[slot]]:
                continue
            heard[place] = heard[slot]
        while slot and sums[which] > sums[heard[slot - 1]]:
            heard[slot] = heard[slot - 1]
            slot -= 1
        heard[slot] = which
