"""Weighted choice in constant time, for a walk's next node and for noise nodes."""

from typing import NamedTuple

import numpy as np

from hetvec.graph.hashing import GOLDEN, mix
from hetvec.models.kernels import inlined, kernel
from hetvec.models.lanes import prefetch_to_read

_mix = inlined(mix)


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
    choices = Choices(indptr, items, np.ones(len(items), np.float32), items.copy())
    _fill_alias_tables(choices, weights.astype(np.float64))
    return choices


@kernel
def _fill_alias_tables(choices: Choices, mass: np.ndarray) -> None:
    indptr, items, accept, alias = choices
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


@inlined
def random_bits(seed: int, counter: int) -> np.uint64:
    """SplitMix64. Draws depend on a counter alone, so not on threads, chunks or the device."""
    return _mix(np.uint64(seed) + np.uint64(counter - 1) * GOLDEN)


@inlined
def below(bits: np.uint64, limit: int) -> np.int64:
    """A uniform whole number under `limit`, from the high half of `bits`."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@inlined
def fraction(bits: np.uint64) -> np.float32:
    """A uniform number in [0, 1), from the low 24 of `bits`."""
    return np.float32(np.int32(bits & np.uint64(0xFFFFFF))) * np.float32(2.0**-24)


@inlined
def _slot(choices: Choices, row: int, bits: np.uint64) -> int:
    return choices.indptr[row] + below(bits, choices.indptr[row + 1] - choices.indptr[row])


@inlined
def choose(choices: Choices, row: int, bits: np.uint64) -> int:
    """Draw from a list that is not empty."""
    slot = _slot(choices, row, bits)
    if len(choices.accept) and fraction(bits) >= choices.accept[slot]:
        return choices.alias[slot]
    return choices.items[slot]


@inlined
def prefetch_choice(choices: Choices, row: int, bits: np.uint64) -> None:
    """Ask for the memory that this draw will read."""
    slot = _slot(choices, row, bits)
    prefetch_to_read(choices.items, slot)
    if len(choices.accept):
        prefetch_to_read(choices.accept, slot)
        prefetch_to_read(choices.alias, slot)
