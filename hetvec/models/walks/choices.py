"""Weighted choice in constant time, for a walk's next node and for noise nodes."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Choices(NamedTuple):
    """Lists of nodes in CSR form, with Walker's alias tables unless all weights are equal.

    A draw picks a slot of the list uniformly, then takes its item with probability `accept`,
    and else its `alias`.
    """

    indptr: np.ndarray
    items: np.ndarray
    accept: np.ndarray
    alias: np.ndarray


def make_choices(indptr: np.ndarray, items: np.ndarray, weights: np.ndarray | None) -> Choices:
    """Every list that is not empty must have a positive total weight."""
    indptr, items = indptr.astype(np.int64, copy=False), items.astype(np.int32, copy=False)
    if weights is None:
        return Choices(indptr, items, np.empty(0, np.float32), np.empty(0, np.int32))
    return Choices(indptr, items, *_alias_tables(indptr, items, weights.astype(np.float64)))


@njit(nogil=True, cache=True)
def _alias_tables(
    indptr: np.ndarray, items: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    accept = np.ones(len(items), np.float32)
    alias = items.copy()
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        weight = 0.0
        for slot in range(start, stop):
            weight += mass[slot]
        for slot in range(start, stop):
            mass[slot] *= (stop - start) / weight
        # One sweep: `donor` tops up each light slot, and is topped up in turn once it is light.
        donor = start
        for slot in range(start, stop):
            light = slot
            while light <= slot and mass[light] < 1:
                while donor < stop and mass[donor] < 1:
                    donor += 1
                if donor == stop:
                    break
                accept[light], alias[light] = mass[light], items[donor]
                mass[donor] -= 1 - mass[light]
                light = donor
    return accept, alias


@njit(inline="always")
def random_bits(seed: int, counter: int) -> np.uint64:
    """SplitMix64. Draws depend on a counter alone, so not on threads, chunks or the device."""
    bits = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(inline="always")
def below(bits: np.uint64, limit: int) -> np.int64:
    """A uniform whole number under `limit`, from the high half of `bits`."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@njit(inline="always")
def fraction(bits: np.uint64) -> np.float32:
    """A uniform number in [0, 1), from the low 24 of `bits`."""
    return np.float32(np.int32(bits & np.uint64(0xFFFFFF))) * np.float32(2.0**-24)


@njit(inline="always")
def choose(choices: Choices, row: int, bits: np.uint64) -> int:
    """Draw from a list that is not empty."""
    start = choices.indptr[row]
    slot = start + below(bits, choices.indptr[row + 1] - start)
    if len(choices.accept) and fraction(bits) >= choices.accept[slot]:
        return choices.alias[slot]
    return choices.items[slot]


@njit(nogil=True, cache=True)
def choose_each(choices: Choices, rows: np.ndarray, seed: int, first: int) -> np.ndarray:
    """One draw from each of the lists `rows`, counting from `first`; -1 gives -1."""
    drawn = np.full(len(rows), -1, np.int32)
    for i, row in enumerate(rows):
        if row >= 0:
            drawn[i] = choose(choices, row, random_bits(seed, first + i))
    return drawn
