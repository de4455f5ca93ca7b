"""Everything that the path ranker knows about a query and its candidates, as one array."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.features.columns import Matrix
from hetvec.graph.graph import Graph
from hetvec.models.base import Compute, LinkProblem
from hetvec.models.likeness import Likeness
from hetvec.models.paths.companions import Companions
from hetvec.models.paths.counting import Cases, Counter, metapath_strengths
from hetvec.models.paths.kernel import NOTHING, SQUARE, Hops
from hetvec.models.paths.metapaths import (
    Hop,
    Metapath,
    both_ways,
    metapaths_between,
    packed,
    property_hops,
    relation_hops,
    sharpened,
    spelled,
)
from hetvec.models.paths.method import PathsConfig
from hetvec.models.ranking import end_labels, partner_matrix, training_pairs

_PILOT_CASES = 600
# The two degrees, and the companions' score with its root.
_OTHER_COLUMNS = 4


class Evidence:
    """Path counts, degrees and cosines.

    The columns start with each metapath's count relative to the query's other partners, and then
    the counts themselves. An embedding's come last, so that a model without them reads a prefix.
    The metapaths are those that best find the `guide`'s cases, or those of the `guide` itself.
    """

    def __init__(
        self, graph: Graph, problem: LinkProblem, config: PathsConfig, guide: Cases | Evidence
    ) -> None:
        self._graph, self._problem, self._config = graph, problem, config
        query_label, partner_label = labels = end_labels(problem)
        self.partners_of = partner_matrix(graph, problem, training_pairs(graph, problem))
        self.popularity = self.partners_of.sum(axis=0)
        encoder = config.features(graph, labels)
        blocks = {
            label: encoder.blocks(label, graph.nodes[label]) for label in dict.fromkeys(labels)
        }
        hops = relation_hops(graph, config.damping) + property_hops(encoder, blocks)
        hops += both_ways(*labels, ("votes for", "is voted for by"), self.partners_of, None)
        kernel_hops = packed(hops, problem.relation, query_label, config.damping)
        self._hop_names = [(hop.start, hop.arrow, hop.end) for hop in hops]
        self._strengths: dict[Metapath, float] = (
            self._strongest(hops, kernel_hops, guide[:_PILOT_CASES])
            if isinstance(guide, Cases)
            else self._adopted(guide)
        )
        self.metapaths = [spelled(hops, path) for path in self._strengths]
        popular = np.argsort(-self.popularity, kind="stable")
        self._counter = Counter(kernel_hops, self._strengths, popular, self.partners_of.shape[0])
        self._companions = Companions(self.partners_of)
        self._vectors = _vector_likeness(
            blocks[query_label], blocks[partner_label], self.partners_of
        )
        self.embedding: Likeness | None = None

    def _strongest(self, hops: list[Hop], kernel_hops: Hops, pilot: Cases) -> dict[Metapath, float]:
        votes, relation = len(hops) - 2, self._problem.relation
        paths = metapaths_between(hops[:votes], *end_labels(self._problem), self._config.length)
        paths += sharpened(paths, tuple(kernel_hops.ranked[:1]), votes)
        strengths = metapath_strengths(kernel_hops, paths, pilot)
        # A direct edge of another relation stays even if it never leads to a partner, as it may
        # rule one out.
        worth = strengths + [len(x) == 1 and hops[x[0]].relation != relation for x in paths]
        best = np.argsort(-worth, kind="stable")[: self._config.metapaths]
        return {paths[i]: strengths[i] for i in best if worth[i] > 0}

    def _adopted(self, other: Evidence) -> dict[Metapath, float]:
        """The metapaths that were chosen on a part of this graph, whose hops have other numbers."""
        number = {old: self._hop_names.index(name) for old, name in enumerate(other._hop_names)}
        number[SQUARE] = SQUARE
        return {tuple(number[i] for i in path): x for path, x in other._strengths.items()}

    def embed(self, compute: Compute) -> None:
        """Add the cosines of an embedding, which is fitted without the ranked relation."""
        graph, problem = self._graph, self._problem
        others = {each: edges for each, edges in graph.edges.items() if each != problem.relation}
        if found := self._config.embed(replace(graph, edges=others), compute):
            self.embedding = Likeness.of(graph, problem, found, self.partners_of)

    @property
    def width(self) -> int:
        """How many columns there are now."""
        cosines = sum(len(each.factors) for each in self._likenesses)
        return 2 * len(self.metapaths) + _OTHER_COLUMNS + cosines

    @property
    def _likenesses(self) -> list[Likeness]:
        return [each for each in (self._vectors, self.embedding) if each]

    def of_queries(
        self, queries: np.ndarray, given: np.ndarray, more: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `given` partners and `more` shortlisted ones, and [queries, slots, columns]."""
        return self._gather(queries, np.full(len(queries), NOTHING), given, more, None)

    def of_cases(self, cases: Cases, given: np.ndarray, more: int) -> tuple[np.ndarray, np.ndarray]:
        """The same with each case's partner first, as if its edge were not yet known."""
        given = np.column_stack([cases.partners, given])
        return self._gather(cases.queries, cases.hide, given, more, cases.cold)

    def _gather(
        self,
        queries: np.ndarray,
        hide: np.ndarray,
        given: np.ndarray,
        more: int,
        cold: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        counted = 2 * len(self.metapaths)
        partners, x = self._counter.count(queries, hide, given, more, self.width - counted)
        own = self.partners_of.indptr[queries + 1] - self.partners_of.indptr[queries]
        popularity = self.popularity[partners]
        if cold is not None:
            popularity[:, 0] -= 1
            own = np.where(cold, 0, own - 1)
        companions = self._companions.scores(queries, partners, cold)
        columns = [np.log1p(own)[:, None], np.log1p(popularity), companions]
        columns.append(np.sign(companions) * np.sqrt(abs(companions)))
        for each in self._likenesses:
            columns += each.cosines(queries, partners, cold)
        for place, column in enumerate(columns, counted):
            x[:, :, place] = column
        return partners, x


def _vector_likeness(
    queries: Mapping[str, Matrix], partners: Mapping[str, Matrix], partners_of: csr_array
) -> Likeness | None:
    """Compare nodes by their numbers and dense vectors, through which no path can pass."""
    dense = [
        [x for x in each.values() if isinstance(x, np.ndarray)] for each in (queries, partners)
    ]
    if not any(dense):
        return None
    left, right = (
        np.hstack([np.zeros((size, 1), np.float32), *blocks])
        for blocks, size in zip(dense, partners_of.shape, strict=True)
    )
    return Likeness(left, right, partners_of)
