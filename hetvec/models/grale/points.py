"""One label's nodes as points with several kinds of feature, and their cosines in each kind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from hetvec.graph.embedding import unit_rows
from hetvec.graph.features.columns import Matrix, Number
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Graph
from hetvec.models.bags import unit_bags
from hetvec.models.kernels import kernel
from hetvec.models.sparse import scaled

# A number becomes a direction. The encoder draws outliers in, so this many units span nearly all.
_UNITS_PER_HALF_TURN = 8


@dataclass(frozen=True, eq=False)
class Points:
    """The kinds side by side, sparse ones first. In each, a row has length 1, or 0 if missing.

    `sparse_kind` and `dense_kind` give each column's place in `names`.
    """

    names: tuple[str, ...]
    sparse: csr_array
    sparse_kind: np.ndarray
    dense: np.ndarray
    dense_kind: np.ndarray

    @classmethod
    def of(cls, kinds: Mapping[str, Matrix], size: int) -> Points:
        sparse = {name: x for name, x in kinds.items() if not isinstance(x, np.ndarray)}
        dense = {name: x for name, x in kinds.items() if isinstance(x, np.ndarray)}
        names = (*sparse, *dense)
        kind = np.repeat(np.arange(len(names), dtype=np.int32), [kinds[x].shape[1] for x in names])
        nothing = np.zeros((size, 0), np.float32)
        bags = hstack([csr_array(nothing), *map(unit_bags, sparse.values())], "csr", np.float32)
        bags.sort_indices()
        table = np.hstack([nothing, *map(unit_rows, dense.values())], dtype=np.float32)
        return cls(names, bags, kind[: bags.shape[1]], table, kind[bags.shape[1] :])

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: np.ndarray) -> Points:
        return replace(self, sparse=self.sparse[rows], dense=self.dense[rows])

    def cosines(self, pairs: np.ndarray) -> np.ndarray:
        """For int32 [pairs, 2], float32 [pairs, kinds]."""
        out, bags = np.zeros((len(pairs), len(self.names)), np.float32), self.sparse
        _add_sparse(bags.indptr, bags.indices, bags.data, self.sparse_kind, pairs, out)
        bounds = np.searchsorted(self.dense_kind, np.arange(len(self.names) + 1))
        _add_dense(self.dense, bounds, pairs, out)
        return out


def kinds_of_feature(graph: Graph, label: str, encoder: FeatureEncoder) -> dict[str, Matrix]:
    """Each input property, and for each relation a node's neighbours, weighted by their rarity."""
    kinds = {
        f"{label}.{name}": _direction(x) if isinstance(encoder.columns[label][name], Number) else x
        for name, x in encoder.blocks(label, graph.nodes[label]).items()
    }
    for name, bags in _neighbour_sets(graph, label):
        holders = np.bincount(bags.indices, minlength=bags.shape[1])
        rarity = np.log((bags.shape[0] + 1) / np.maximum(holders, 1))
        kinds[name] = scaled(bags, np.ones(bags.shape[0]), rarity)
    return kinds


def _neighbour_sets(graph: Graph, label: str) -> Iterator[tuple[str, csr_array]]:
    for relation, edges in graph.edges.items():
        if len(edges) and label in (relation.source, relation.target):
            bags = graph.matrix(relation)
            if relation.source == relation.target:
                # With itself in its set, a node has something in common with each neighbour.
                bags = (bags + bags.T + eye_array(bags.shape[0], dtype=np.float32)).sign()
            yield str(relation), csr_array(bags if relation.source == label else bags.T)


def _direction(number: np.ndarray) -> np.ndarray:
    """The angle between two numbers' directions is in proportion to their difference."""
    angle = np.pi * np.clip(number[:, 0] / _UNITS_PER_HALF_TURN, -0.5, 0.5)
    known = ~number[:, 1:].any(axis=1, keepdims=True)
    return np.column_stack([np.cos(angle), np.sin(angle)]) * known


@kernel
def _add_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    kind: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        a, b, a_end, b_end = indptr[first], indptr[second], indptr[first + 1], indptr[second + 1]
        while a < a_end and b < b_end:
            left, right = indices[a], indices[b]
            if left == right:
                out[pair, kind[left]] += data[a] * data[b]
            a += left <= right
            b += right <= left


@kernel(fastmath=True)
def _add_dense(table: np.ndarray, bounds: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    for pair in range(len(pairs)):
        for kind in range(len(bounds) - 1):
            a = table[pairs[pair, 0], bounds[kind] : bounds[kind + 1]]
            b = table[pairs[pair, 1], bounds[kind] : bounds[kind + 1]]
            total = np.float32(0)
            for column in range(len(a)):
                total += a[column] * b[column]
            out[pair, kind] += total
