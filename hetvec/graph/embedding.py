"""Vectors tied to the nodes that they belong to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.graph.graph import Graph, Nodes


@dataclass(frozen=True, eq=False)
class LabelVectors:
    """The nodes of one label that have a vector, and float32 [nodes, dim] tables row for row.

    `context` is the second table of a method that has one. A node's vector against another's
    context says how likely they are to occur together, which is how labels are compared.
    """

    nodes: Nodes
    vectors: np.ndarray
    context: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Embedding:
    """A method's vectors by label. A node that the method could not place is absent.

    `report` holds JSON values for the run record. `state` holds arrays that only the method
    reads, to start from this embedding later.
    """

    labels: Mapping[str, LabelVectors]
    report: Mapping[str, Any] = field(default_factory=dict)
    state: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        graph: Graph,
        vectors: np.ndarray,
        placed: np.ndarray,
        context: np.ndarray | None = None,
        report: Mapping[str, Any] | None = None,
    ) -> Embedding:
        """Split tables in the graph's index order by label, keeping the `placed` nodes."""
        labels, missing = {}, {}
        for label, nodes in graph.nodes.items():
            span = graph.span(label)
            rows = np.flatnonzero(placed[span])
            if len(rows) < len(nodes):
                missing[label] = len(nodes) - len(rows)
            if len(rows):
                kept = slice(None) if len(rows) == len(nodes) else rows
                labels[label] = LabelVectors(
                    replace(nodes, properties={}).take(rows),
                    vectors[span][kept],
                    None if context is None else context[span][kept],
                )
        return cls(labels, {**(report or {}), "without_vector": missing})

    @property
    def dim(self) -> int:
        return next(iter(self.labels.values())).vectors.shape[1]

    def __len__(self) -> int:
        return sum(len(part.nodes) for part in self.labels.values())

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(part.nodes):,} {label}" for label, part in self.labels.items())
        return f"Embedding({sizes}; {self.dim} wide)" if self.labels else "Embedding(empty)"

    def on(self, graph: Graph, context: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """One table in any graph's index order, matched by id, and which nodes were found.

        The others get zeros. Without a context table, `context` gives the vectors.
        """
        table = np.zeros((graph.num_nodes, self.dim), np.float32)
        found = np.zeros(graph.num_nodes, bool)
        for label in self.labels.keys() & graph.nodes.keys():
            part, span = self.labels[label], graph.span(label)
            values = part.context if context and part.context is not None else part.vectors
            rows = part.nodes.rows_of(graph.nodes[label].ids)
            found[span] = rows >= 0
            table[span][found[span]] = values[rows[found[span]]]
        return table, found

    def to_table(self) -> pa.Table:
        """The columns `label`, `id` and `vector`."""
        return pa.concat_tables(
            pa.table(
                {
                    "label": pa.repeat(label, len(part.nodes)),
                    "id": part.nodes.ids,
                    "vector": pa.FixedSizeListArray.from_arrays(part.vectors.ravel(), self.dim),
                }
            )
            for label, part in self.labels.items()
        )


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each vector at length 1; a zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def most_similar(
    queries: np.ndarray, table: np.ndarray, k: int, leave_out: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Exact search: for each query, up to `k` rows of `table` and their cosines, best first.

    `leave_out` gives each query one row that it may not find.
    """
    queries, table = unit_rows(queries), unit_rows(table)
    k = min(k, len(table) - (leave_out is not None))
    rows = np.empty((len(queries), k), np.int64)
    cosines = np.empty((len(queries), k), np.float32)
    step = max(1, 2**25 // len(table))
    for start in range(0, len(queries), step):
        for query, scores in enumerate(queries[start : start + step] @ table.T, start):
            if leave_out is not None:
                scores[leave_out[query]] = -np.inf
            # Every row that ties with the last one, so that the earliest of them always wins.
            best = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
            rows[query] = best[np.argsort(-scores[best], kind="stable")[:k]]
            cosines[query] = scores[rows[query]]
    return rows, cosines
