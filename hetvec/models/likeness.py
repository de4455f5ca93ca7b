"""What node vectors say about a query and a partner."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.graph import Graph
from hetvec.models.base import LinkProblem
from hetvec.models.ranking import end_labels


class Likeness:
    """Cosines of the query with the partner's known queries, and of the query's known partners
    with the partner. Given `context`, which is in the queries' space, a third compares the two.
    """

    def __init__(
        self,
        queries: np.ndarray,
        partners: np.ndarray,
        partners_of: csr_array,
        context: np.ndarray | None = None,
    ) -> None:
        self._queries, self._partners = _centred(queries), _centred(partners)
        self._query_sums = partners_of.T @ self._queries
        self._partner_sums = partners_of @ self._partners
        # Each cosine as a table of queries and a table of partners, to multiply.
        self.factors = [
            (self._queries, _direction(self._query_sums)),
            (_direction(self._partner_sums), self._partners),
            *([] if context is None else [(unit_rows(queries), unit_rows(context))]),
        ]

    @classmethod
    def of(
        cls, graph: Graph, problem: LinkProblem, embedding: Embedding, partners_of: csr_array
    ) -> Likeness:
        queries, partners = (graph.span(label) for label in end_labels(problem))
        vectors, context = embedding.on(graph)[0], embedding.on(graph, context=True)[0]
        return cls(vectors[queries], vectors[partners], partners_of, context[partners])

    def cosines(
        self, queries: np.ndarray, partners: np.ndarray, cold: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Each cosine as [queries, slots], for partners [queries, slots].

        With `cold`, each first partner is a known one, seen as if its edge were missing, and the
        queries that `cold` marks are seen with no partners at all.
        """
        lefts = [left[queries] for left, _ in self.factors]
        if cold is not None:
            others = self._partner_sums[queries] - self._partners[partners[:, 0]]
            lefts[1] = _direction(others) * ~cold[:, None]
        found = [
            (right.take(partners, axis=0) @ left[:, :, None])[:, :, 0]
            for left, (_, right) in zip(lefts, self.factors, strict=True)
        ]
        if cold is not None:
            others = self._query_sums[partners[:, 0]] - lefts[0]
            found[0][:, 0] = np.vecdot(lefts[0], _direction(others))
        return found


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors about their mean. A node with no vector keeps its zeros."""
    placed = vectors.any(axis=1, keepdims=True)
    return unit_rows((vectors - vectors.sum(axis=0) / max(int(placed.sum()), 1)) * placed)


def _direction(sums: np.ndarray) -> np.ndarray:
    """Sums of unit vectors at length 1. Rounding left by a subtraction counts as no vector."""
    lengths = np.sqrt(np.einsum("...d,...d->...", sums, sums))[..., None]
    return sums * np.where(lengths > 1e-3, 1 / np.maximum(lengths, 1e-3), 0).astype(np.float32)
