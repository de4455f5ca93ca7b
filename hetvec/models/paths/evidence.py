"""Everything that the path ranker knows about a query and its candidates, as one array."""


import numpy as np

from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.models.base import LinkProblem
from hetvec.models.likeness import Likeness
from hetvec.models.paths.counting import Cases, Counter, metapath_strengths
from hetvec.models.paths.kernel import NOTHING
from hetvec.models.paths.metapaths import (
    metapaths_between,
    packed,
    property_hops,
    relation_hops,
    spelled,
)
from hetvec.models.paths.method import PathsConfig
from hetvec.models.ranking import end_labels, known_pairs, partner_matrix

_PILOT_CASES = 600


class Evidence:
    """Path counts, degrees and cosines, on a graph that holds every known edge.

    The columns of an embedding come last, so that a model without them reads a prefix.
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
        kernel_hops = packed(hops, problem.relation, query_label, config.damping)

        metapaths = metapaths_between(hops, query_label, partner_label, config.length)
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
        self._likenesses: list[Likeness] = []
        self.width = self.width_without_embedding = len(kept) + 2

    def add_embedding(self, embedding: Embedding) -> None:
        self._likenesses.append(
            Likeness.of(self._graph, self._problem, embedding, self.partners_of)
        )
        self.width += 3

    def drop_embedding(self) -> None:
        if self.width > self.width_without_embedding:
            self._likenesses.pop()
            self.width = self.width_without_embedding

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
        columns = [
            np.sqrt(np.sqrt(counts, out=counts), out=counts),
            np.log1p(degrees),
            *(likeness.cosines(queries, partners, cold) for likeness in self._likenesses),
        ]
        return partners, np.concatenate(columns, axis=2, dtype=np.float32)
