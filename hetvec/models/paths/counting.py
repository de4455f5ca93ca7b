"""Path counts for lists of candidates, and the choice of which metapaths to count."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hetvec.models.parallel import in_parallel
from hetvec.models.paths.kernel import EVERYTHING, NOTHING, Hops, Scratch, count_paths
from hetvec.models.paths.metapaths import Metapath, tree_of

# A hop may read this many edges for one query, and fewer where a job has very many hops to take.
_FEWEST_EDGES, _MOST_EDGES = 200, 2000
_EDGES_PER_JOB = 4 * 10**9
_CASES_PER_TASK = 128


@dataclass(frozen=True, eq=False)
class Cases:
    """Pairs to learn from.

    With `cold`, they are edges of the graph. Each is hidden in turn, and those that it marks with
    all their query's. Without, the graph lacks them already.
    """

    queries: np.ndarray
    partners: np.ndarray
    cold: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, part: slice | np.ndarray) -> Cases:
        some = Cases(self.queries[part], self.partners[part])
        return some if self.cold is None else replace(some, cold=self.cold[part])

    @property
    def hide(self) -> np.ndarray:
        if self.cold is None:
            return np.full(len(self), NOTHING)
        return np.where(self.cold, EVERYTHING, self.partners)

    def chunks(self) -> list[slice]:
        return [slice(at, at + _CASES_PER_TASK) for at in range(0, len(self), _CASES_PER_TASK)]


class Counter:
    """Counts metapaths. Each one's strength says how much it has to say in a shortlist."""

    def __init__(
        self,
        hops: Hops,
        strengths: Mapping[Metapath, float],
        popular: np.ndarray,
        queries_to_come: int,
    ) -> None:
        self._hops, self._tree = hops, tree_of(list(strengths))
        self._strengths = np.fromiter(strengths.values(), np.float32)
        self._popular = popular.astype(np.int32)
        budget = _EDGES_PER_JOB // max(1, queries_to_come * len(self._tree.hop))
        self._budget = int(np.clip(budget, _FEWEST_EDGES, _MOST_EDGES))

    def count(
        self, queries: np.ndarray, hide: np.ndarray, given: np.ndarray, more: int, spare: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `given` partners and `more` shortlisted ones; their counts, and `spare` columns."""
        partners = np.full((len(queries), given.shape[1] + more), -1, np.int32)
        partners[:, : given.shape[1]] = given
        x = np.zeros((*partners.shape, 2 * len(self._strengths) + spare), np.float32)
        count_paths(
            self._hops,
            self._tree,
            self._budget,
            queries.astype(np.int32),
            hide.astype(np.int32),
            self._strengths,
            self._popular,
            partners,
            given.shape[1],
            x,
            Scratch.of(self._hops, self._tree, self._budget),
        )
        return partners, x


def metapath_strengths(hops: Hops, metapaths: Sequence[Metapath], cases: Cases) -> np.ndarray:
    """How well each metapath alone points at a hidden partner: the mean cosine with the truth."""
    counter = Counter(hops, dict.fromkeys(metapaths, 0), np.zeros(0), 4 * len(cases))

    def total(chunk: slice) -> np.ndarray:
        some = cases[chunk]
        x = counter.count(some.queries, some.hide, some.partners[:, None], 0)[1]
        return x[:, 0, : len(metapaths)].sum(axis=0)

    return np.sum(side_by_side(total, cases.chunks()), axis=0) / len(cases)


def side_by_side(work: Callable[[Any], Any], jobs: Iterable[Any]) -> list[Any]:
    """The products are tiny, so BLAS's own threads would only make these wait for one another."""
    with threadpool_limits(1):
        return list(in_parallel(work, jobs))
