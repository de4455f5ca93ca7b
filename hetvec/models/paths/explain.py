"""The real paths between two nodes, heaviest first. It needs neither torch nor numba."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from hetvec.graph.graph import Graph
from hetvec.models.paths.steps import DAMPING, Step, weighted_steps

# Between two hubs the middle steps are too many to read, so the lightest are passed over.
_MOST_EDGES = 2_000_000


@dataclass(frozen=True)
class TypedPath:
    """A path that revisits no node. `rows` has one more entry than `steps`.

    `weight` is the product of its edges' weights, which is its part in the path ranker's feature.
    """

    steps: tuple[Step, ...]
    rows: tuple[int, ...]
    weight: float

    @property
    def labels(self) -> tuple[str, ...]:
        return self.steps[0].start, *(step.end for step in self.steps)


@dataclass(frozen=True, eq=False)
class Bundle:
    """The paths of one metapath: the rows of their inner nodes [paths, steps - 1], and weights."""

    steps: tuple[Step, ...]
    inner: np.ndarray
    weights: np.ndarray

    def __str__(self) -> str:
        return " ".join([self.steps[0].start, *(f"{step.arrow} {step.end}" for step in self.steps)])

    def heaviest(self, start: int, end: int, k: int) -> list[TypedPath]:
        best = np.argpartition(-self.weights, min(k, len(self.weights)) - 1)[:k]
        return [
            TypedPath(self.steps, (start, *self.inner[i].tolist(), end), float(self.weights[i]))
            for i in best[np.argsort(-self.weights[best], kind="stable")]
        ]


class PathFinder:
    """Finds paths of up to three steps. Build it once for a graph; threads may share it."""

    def __init__(self, graph: Graph, damping: float = DAMPING) -> None:
        self.steps = weighted_steps(graph, damping)

    def between(self, label: str, row: int, other: str, other_row: int, k: int) -> list[TypedPath]:
        """The `k` heaviest paths from one node to another."""
        bundles = self.bundles(label, row, other, other_row)
        paths = [path for bundle in bundles for path in bundle.heaviest(row, other_row, k)]
        return sorted(paths, key=lambda path: -path.weight)[:k]

    def bundles(self, label: str, row: int, other: str, other_row: int) -> list[Bundle]:
        """The paths from one node to another, by metapath."""
        if (label, row) == (other, other_row):
            return []
        firsts = self._neighbours(label, row, other, other_row)
        lasts = self._neighbours(other, other_row, label, row)
        found = list(self._direct(label, row, other, other_row))
        for (first, near), (last, far) in product(firsts.items(), lasts.items()):
            if first.end == last.end:
                shared, i, j = np.intersect1d(near[0], far[0], True, return_indices=True)
                found.append(Bundle((first, last.back), shared[:, None], near[1][i] * far[1][j]))
        triples = [
            (first, middle, last)
            for first, middle in product(firsts, self.steps)
            if first.end == middle.start
            for last in lasts
            if middle.end == last.end
        ]
        for first, middle, last in triples:
            inner, weights = self._bridge(
                middle, firsts[first], lasts[last], _MOST_EDGES // len(triples)
            )
            found.append(Bundle((first, middle, last.back), inner, weights))
        return [bundle for bundle in found if len(bundle.weights)]

    def _row(self, step: Step, row: int) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.steps[step]
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        return matrix.indices[span], matrix.data[span]

    def _direct(self, label: str, row: int, other: str, other_row: int) -> Iterator[Bundle]:
        for step in self.steps:
            if (step.start, step.end) == (label, other):
                rows, weights = self._row(step, row)
                weights = weights[rows == other_row]
                yield Bundle((step,), np.zeros((len(weights), 0), np.int32), weights)

    def _neighbours(
        self, label: str, row: int, other: str, other_row: int
    ) -> dict[Step, tuple[np.ndarray, np.ndarray]]:
        """By step, a node's neighbours and their weights, leaving out the path's other end."""
        found = {}
        for step in self.steps:
            if step.start == label:
                rows, weights = self._row(step, row)
                kept = (rows != other_row) | (step.end != other)
                if kept.any():
                    found[step] = rows[kept], weights[kept]
        return found

    def _bridge(
        self,
        step: Step,
        near: tuple[np.ndarray, np.ndarray],
        far: tuple[np.ndarray, np.ndarray],
        most_edges: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The edges of `step` from near rows to far ones, read from the side that has fewer."""
        degrees, back_degrees = self._degrees(step, near[0]), self._degrees(step.back, far[0])
        if back_degrees.sum() < degrees.sum():
            inner, weights = self._bridge(step.back, far, near, most_edges)
            return inner[:, ::-1], weights
        rows, weights = near
        if degrees.sum() > most_edges:
            order = np.argsort(-weights / np.sqrt(np.maximum(degrees, 1)))
            order = order[np.cumsum(degrees[order]) - degrees[order] < most_edges]
            rows, weights = rows[order], weights[order]
        edges = self.steps[step][rows].tocoo()
        far_weights = np.zeros(edges.shape[1], np.float32)
        far_weights[far[0]] = far[1]
        hit = np.flatnonzero(far_weights[edges.col])
        source, target = edges.row[hit], edges.col[hit]
        inner = np.column_stack([rows[source], target])
        return inner, weights[source] * edges.data[hit] * far_weights[target]

    def _degrees(self, step: Step, rows: np.ndarray) -> np.ndarray:
        starts = self.steps[step].indptr
        return starts[rows + 1] - starts[rows]
