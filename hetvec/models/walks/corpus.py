"""What skip-gram trains on: sequences of nodes that are made on demand, and never stored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hetvec.errors import InputError
from hetvec.models.walks.choices import Choices

END = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Corpus(ABC):
    """Walk i starts at `starts[i % len(starts)]`, and is the same whenever it is made."""

    starts: np.ndarray
    length: int
    seed: int

    @abstractmethod
    def make(self, first: int, count: int) -> np.ndarray:
        """int32 [count, length] node indices, with `END` after a dead end. Threads call this."""

    def around(self, nodes: np.ndarray, length: int) -> Self:
        """Walks of at most `length` from those nodes only that the boolean array marks."""
        return replace(
            self, starts=self.starts[nodes[self.starts]], length=min(length, self.length)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphWalks(Corpus, ABC):
    """Walks that draw each step from lists of `neighbours`.

    `step_bases` has, for each range of nodes, the numbers that plus a node's index give its lists.
    """

    neighbours: Choices
    step_bases: Mapping[range, Sequence[int]]


def shared_out(masses: np.ndarray, total: int, seed: int) -> np.ndarray:
    """About `total` in whole numbers, in proportion to `masses`, with 1 or more for any mass."""
    shares = masses * (total / (masses.sum(dtype=np.float64) or 1))
    rounded = (shares + np.random.default_rng([seed, total]).random(len(masses))).astype(np.int64)
    return np.maximum(rounded, masses > 0)


def shuffled_starts(repeats: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    """Each node as many times as `repeats` says, in random order, and a seed for the steps."""
    if not repeats.any():
        raise InputError("The graph has no edges of weight above 0, so nothing to walk along.")
    rng = np.random.default_rng(seed)
    nodes = np.repeat(np.arange(len(repeats), dtype=np.int32), repeats)
    return rng.permutation(nodes), int(rng.integers(2**62))
