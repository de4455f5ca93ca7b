"""node2vec's walks, by rejection sampling, so that memory is the edges alone even on hubs.

After t -> v, a neighbour x of v is drawn by weight and kept with a chance in proportion to 1 / p
if it is t, 1 if it is joined to t, and otherwise 1 / q.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.kernels import inlined, kernel
from hetvec.models.walks.choices import Choices, choose, fraction, random_bits
from hetvec.models.walks.corpus import GraphWalks
from hetvec.models.walks.walker import uniform_walks

_FEWEST_TRIES = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class SecondOrderWalks(GraphWalks):
    """`shares` has each slot's part of its list's weight, and is empty if all weigh the same."""

    shares: np.ndarray
    p: float
    q: float

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.empty((count, self.length), np.int32)
        biases = 1 / self.p, 1 / self.q
        _walk(walks, first, self.seed, self.starts, self.neighbours, self.shares, *biases)
        return walks


def second_order_walks(matrix: csr_array, length: int, p: float, q: float, seed: int) -> GraphWalks:
    """Walks over a symmetric matrix with sorted indices."""
    plain = uniform_walks(matrix, length, seed)
    if p == q == 1:
        return plain
    shares = np.empty(0, np.float32)
    if len(plain.neighbours.accept):
        shares = matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    inherited = {each.name: getattr(plain, each.name) for each in fields(GraphWalks)}
    return SecondOrderWalks(**inherited, shares=shares, p=p, q=q)


@inlined
def _slot_of(neighbours: Choices, node: int, other: int) -> int:
    """Where `other` stands in a node's list, which is not empty, or -1."""
    slot, size = neighbours.indptr[node], neighbours.indptr[node + 1] - neighbours.indptr[node]
    while size > 1:
        half = size // 2
        slot += half * (neighbours.items[slot + half] <= other)
        size -= half
    return slot if neighbours.items[slot] == other else -1


@inlined
def _step(
    neighbours: Choices,
    shares: np.ndarray,
    before: int,
    here: int,
    back: float,
    away: float,
    seed: int,
) -> int:
    start, stop = neighbours.indptr[here], neighbours.indptr[here + 1]
    floor, ceiling = min(away, 1.0), max(away, 1.0)
    # What the way back has above the ceiling is drawn apart, or a small p would reject the rest.
    excess = 0.0
    if back > ceiling:
        share = shares[_slot_of(neighbours, here, before)] if len(shares) else 1 / (stop - start)
        excess = (back - ceiling) * share
    for attempt in range(max(stop - start, _FEWEST_TRIES)):
        height = fraction(random_bits(seed, 2 * attempt + 1)) * (ceiling + excess)
        if height >= ceiling and excess:
            return before
        node = choose(neighbours, here, random_bits(seed, 2 * attempt + 2))
        if node == before:
            if height < back:
                return node
        elif height < floor or (_slot_of(neighbours, before, node) >= 0) == (away < 1):
            return node
    # By now the tries have cost as much as weighing every neighbour, which is as exact.
    mass, chosen = 0.0, before
    for slot in range(start, stop):
        node = neighbours.items[slot]
        bias = back if node == before else 1 if _slot_of(neighbours, before, node) >= 0 else away
        weight = bias * (shares[slot] if len(shares) else 1)
        mass += weight
        if fraction(random_bits(seed, ~slot)) * mass < weight:
            chosen = node
    return chosen


@kernel
def _walk(
    walks: np.ndarray,
    first: int,
    seed: int,
    starts: np.ndarray,
    neighbours: Choices,
    shares: np.ndarray,
    back: float,
    away: float,
) -> None:
    count, length = walks.shape
    for w in range(count):
        walks[w, 0] = starts[(first + w) % len(starts)]
        walks[w, 1] = choose(neighbours, walks[w, 0], random_bits(seed, (first + w) * length))
    # All walks take a step before any takes the next, so that their cache misses overlap.
    for position in range(2, length):
        for w in range(count):
            own_seed = np.int64(random_bits(seed, (first + w) * length + position))
            before, here = walks[w, position - 2], walks[w, position - 1]
            walks[w, position] = _step(neighbours, shares, before, here, back, away, own_seed)
