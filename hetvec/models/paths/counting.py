"""Path counts for lists of candidates, and the choice of which metapaths to count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetvec.models.parallel import in_parallel
from hetvec.models.paths.kernel import EVERYTHING, Hops, count_paths
from hetvec.models.paths.metapaths import Metapath, tree_of

# A hop may read this many edges for one query, and fewer where a job has very many hops to take.
_FEWEST_EDGES, _MOST_EDGES = 200, 20_000
_EDGES_PER_JOB = 10**10
_CASES_PER_TASK = 64


@dataclass(frozen=True, eq=False)
class Cases:
    """Known edges to learn from. Each is hidden in turn; a `cold` one with all its query's."""

    queries: np.ndarray
    partners: np.ndarray
    cold: np.ndarray

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, part: slice | np.ndarray) -> Cases:
        return Cases(self.queries[part], self.partners[part], self.cold[part])

    def columns(self) -> tuple[np.ndarray, ...]:
        return self.queries, self.partners, self.cold

    @property
    def hide(self) -> np.ndarray:
        return np.where(self.cold, EVERYTHING, self.partners)

    def chunks(self) -> list[slice]:
        return [slice(at, at + _CASES_PER_TASK) for at in range(0, len(self), _CASES_PER_TASK)]


class Counter:
    """Counts chosen metapaths. `strengths` says how much each has to say in a shortlist."""

    def __init__(
        self,
        hops: Hops,
        metapaths: Sequence[Metapath],
        strengths: np.ndarray,
        popular: np.ndarray,
        queries_to_come: int,
    ) -> None:
        self._hops, self._tree = hops, tree_of(metapaths)
        self._strengths, self._popular = strengths.astype(np.float32), popular.astype(np.int32)
        budget = _EDGES_PER_JOB // max(1, queries_to_come * len(self._tree.hop))
        self._budget = int(np.clip(budget, _FEWEST_EDGES, _MOST_EDGES))

    def count(
        self, queries: np.ndarray, hide: np.ndarray, given: np.ndarray, more: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `given` partners and `more` shortlisted ones, with `count_paths` for them."""
        partners = np.full((len(queries), given.shape[1] + more), -1, np.int32)
        partners[:, : given.shape[1]] = given
        counts, norms = count_paths(
            self._hops,
            self._tree,
            self._budget,
            queries.astype(np.int32),
            hide.astype(np.int32),
            self._strengths,
            self._popular,
            partners,
            given.shape[1],
        )
        return partners, counts, norms


def metapath_strengths(hops: Hops, metapaths: Sequence[Metapath], cases: Cases) -> np.ndarray:
    """How well each metapath alone points at a hidden partner: the mean cosine with the truth."""
    counter = Counter(hops, metapaths, np.zeros(len(metapaths)), np.zeros(0), 4 * len(cases))

    def total(chunk: slice) -> np.ndarray:
        some = cases[chunk]
        _, counts, norms = counter.count(some.queries, some.hide, some.partners[:, None], 0)
        return (counts[:, 0] / np.maximum(norms, 1e-20)).sum(axis=0)

    return np.sum(list(in_parallel(total, cases.chunks())), axis=0) / len(cases)
