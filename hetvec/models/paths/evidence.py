"""Everything that the path ranker knows about a query and its candidates, as one array."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.embedding import Embedding
from hetvec.graph.features.columns import Matrix
from hetvec.graph.graph import Graph
from hetvec.models.base import LinkProblem
from hetvec.models.likeness import Likeness
from hetvec.models.paths.companions import Companions
from hetvec.models.paths.counting import Cases, Counter, metapath_strengths
from hetvec.models.paths.kernel import NOTHING
from hetvec.models.paths.metapaths import (
    both_ways,
    metapaths_between,
    packed,
    property_hops,
    relation_hops,
    sharpened,
    spelled,
)
from hetvec.models.paths.method import PathsConfig
from hetvec.models.ranking import end_labels, known_pairs, partner_matrix

_PILOT_CASES = 600


class Evidence:
    """Path counts, degrees and cosines, on a graph that holds every known edge.

    The columns start with each metapath's count relative to the query's other partners, and then
    the counts themselves. An embedding's come last, so that a model without them reads a prefix.
    """

    def __init__(
        self, graph: Graph, problem: LinkProblem, config: PathsConfig, pilot: Cases
    ) -> None:
        self._graph, self._problem = graph, problem
        query_label, partner_label = labels = end_labels(problem)
        self.partners_of = partner_matrix(graph, problem, known_pairs(graph, problem))
        self.popularity = self.partners_of.sum(axis=0)
        encoder = config.features(graph, labels)
        blocks = {label: encoder.blocks(label, graph.nodes[label]) for label in labels}
        hops = relation_hops(graph, config.damping) + property_hops(encoder, blocks)
        metapaths = metapaths_between(hops, query_label, partner_label, config.length)
        ranked = [(hop.relation, hop.start) for hop in hops].index((problem.relation, query_label))
        metapaths += sharpened(metapaths, ranked, votes=len(hops))
        hops += both_ways(*labels, ("votes for", "is voted for by"), self.partners_of, None)

        kernel_hops = packed(hops, problem.relation, query_label, config.damping)
        strengths = metapath_strengths(kernel_hops, metapaths, pilot[:_PILOT_CASES])
        # A direct edge of another relation stays even if it never leads to a partner, as it may
        # rule one out.
        direct = [
            len(path) == 1 and hops[path[0]].relation != problem.relation for path in metapaths
        ]
        worth = strengths + direct
        kept = [i for i in np.argsort(-worth, kind="stable")[: config.metapaths] if worth[i] > 0]
        self.metapaths = [spelled(hops, metapaths[i]) for i in kept]
        self._counter = Counter(
            kernel_hops,
            [metapaths[i] for i in kept],
            strengths[kept],
            np.argsort(-self.popularity, kind="stable"),
            self.partners_of.shape[0],
        )
        self._companions = Companions(self.partners_of)
        self._embedding: Likeness | None = None
        self._vectors = _vector_likeness(
            blocks[query_label], blocks[partner_label], self.partners_of
        )

    @property
    def width(self) -> int:
        """How many columns there are now."""
        return self.of_queries(np.zeros(1, np.int32), np.zeros((1, 1), np.int32), 0)[1].shape[2]

    def use_embedding(self, embedding: Embedding | None) -> None:
        self._embedding = (
            Likeness.of(self._graph, self._problem, embedding, self.partners_of)
            if embedding
            else None
        )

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
        partners, counts, norms = self._counter.count(queries, hide, given, more)
        own = self.partners_of.indptr[queries + 1] - self.partners_of.indptr[queries]
        degrees = np.stack(np.broadcast_arrays(own[:, None], self.popularity[partners]), axis=2)
        if cold is not None:
            degrees[:, 0, 1] -= 1
            degrees[:, :, 0] = np.where(cold, 0, own - 1)[:, None]
        companions = self._companions.scores(queries, partners, cold)[:, :, None]
        columns = [
            counts / np.maximum(norms, 1e-20)[:, None],
            np.sqrt(np.sqrt(counts, out=counts), out=counts),
            np.log1p(degrees),
            companions,
            np.sign(companions) * np.sqrt(abs(companions)),
            *(x.cosines(queries, partners, cold) for x in (self._vectors, self._embedding) if x),
        ]
        return partners, np.concatenate(columns, axis=2, dtype=np.float32)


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
