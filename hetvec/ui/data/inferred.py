"""What the models say about the atlas's nodes: vectors, ranked links and classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.flows.store.record import RunRecord, Score
from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.graph import Nodes, Relation
from hetvec.models.paths.steps import Step
from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.layout import flatten

MAP_POINTS = 3000
_FEW_NODES = 20
_SMALL_SHARE = 0.05


class Inferred(NamedTuple):
    node: Node
    score: float
    weak: bool = False


class _Table(NamedTuple):
    """Vectors of one label, the atlas's number for each row or -1, and the rows' lengths."""

    numbers: np.ndarray
    vectors: np.ndarray
    lengths: np.ndarray


class Vectors:
    """One run's vectors, so that none is ever compared with a vector from another space.

    With `by_role`, near nodes play a like part in the graph, and need not be close in it.
    """

    def __init__(self, atlas: Atlas, embedding: Embedding, run: str, by_role: bool = False) -> None:
        self.run, self.by_role = run, by_role
        self._atlas = atlas
        self._own: dict[str, _Table] = {}
        self._context: dict[str, _Table] = {}
        self._rows = np.full(atlas.graph.num_nodes, -1)
        self._maps: dict[str | None, Map] = {}
        for label in filter(embedding.labels.__contains__, atlas.labels):
            part = embedding.labels[label]
            numbers = _numbers(atlas, label, part.nodes)
            self._own[label] = self._context[label] = _table(numbers, part.vectors)
            if part.context is not None:
                self._context[label] = _table(numbers, part.context)
            rows = np.flatnonzero((numbers >= 0) & np.isfinite(self._own[label].lengths))
            self._rows[numbers[rows]] = rows
        self.labels = [label for label in self._own if self.count(label)]

    def has(self, node: Node) -> bool:
        return self._rows[node.number] >= 0

    def count(self, label: str | None = None) -> int:
        return len(self._placed(label))

    def of(self, node: Node) -> np.ndarray:
        return unit_rows(self._own[node.label].vectors[self._rows[node.number]])

    def nearness(self, node: Node) -> np.ndarray:
        """The cosine from a node to every other, or NaN where either has no vector.

        As in the published Cypher, another label is measured by its context vectors.
        """
        cosines = np.full(len(self._rows) + 1, np.nan, np.float32)
        for label in self.labels if self.has(node) else []:
            table = (self._own if label == node.label else self._context)[label]
            cosines[table.numbers] = table.vectors @ self.of(node) / table.lengths
        cosines[node.number] = np.nan
        return cosines[:-1]

    def map(self, label: str | None) -> "Map":
        """A fixed sample of one label or of all, laid out once and then kept."""
        if label not in self._maps:
            placed = self._placed(label)
            # Well-linked nodes are the landmarks, and a small label should not vanish.
            odds = (self._atlas.prominence + 1) ** 2
            for span in map(self._atlas.graph.span, self.labels):
                odds[span] /= np.sqrt(span.stop - span.start)
            draws = odds[placed] / np.random.default_rng(0).exponential(size=len(placed))
            nodes = list(map(self._atlas.node, placed[np.sort(top(draws, MAP_POINTS))]))
            vectors = np.array([self.of(node) for node in nodes])
            self._maps[label] = Map(nodes, vectors, flatten(vectors), len(placed))
        return self._maps[label]

    def _placed(self, label: str | None) -> np.ndarray:
        span = self._atlas.graph.span(label) if label else slice(0, None)
        return span.start + np.flatnonzero(self._rows[span] >= 0)


@dataclass(frozen=True, eq=False)
class Map:
    """A sample of `total` nodes, with their unit vectors and their points on a plane."""

    nodes: list[Node]
    vectors: np.ndarray
    points: np.ndarray
    total: int

    def place(self, vector: np.ndarray) -> np.ndarray:
        """Where any node belongs: at the sampled node that is most like it."""
        return self.points[np.argmax(self.vectors @ vector)]


class Predictions:
    """A link run's ranked partners. `step` leads from the nodes that it ranks for."""

    def __init__(self, atlas: Atlas, record: RunRecord, table: pa.Table) -> None:
        self.record = record
        self.step = predicted_step(record)
        self._atlas = atlas
        ends = ("source", "target") if self.step.forward else ("target", "source")
        queries, partners = (
            atlas.graph.nodes[label].rows_of(table[end].combine_chunks())
            for label, end in zip((self.step.start, self.step.end), ends, strict=True)
        )
        kept = (queries >= 0) & (partners >= 0)
        self._queries, self._scores = queries[kept], table["score"].to_numpy()[kept]
        self._partners = atlas.graph.offsets[self.step.end] + partners[kept]
        self._weak = _weak(self._queries, self._partners, self._scores)

    def of(self, node: Node) -> list[Inferred]:
        """A node's partners, best first, less those that were recorded since the run."""
        places = np.flatnonzero((self._queries == node.row) & (node.label == self.step.start))
        places = places[~np.isin(self._partners[places], self._atlas.neighbours(node, self.step))]
        return [
            Inferred(
                self._atlas.node(self._partners[at]), float(self._scores[at]), bool(self._weak[at])
            )
            for at in places[top(self._scores[places], len(places))]
        ]

    def score_for(self, node: Node) -> Score | None:
        """The held-out score that fits a node: with no recorded partner, that of such nodes."""
        cold = not len(self._atlas.neighbours(node, self.step))
        scores = self.record.scores
        fitting = [score for score in scores if cold and score.subset == "cold"]
        return next(iter(fitting + scores), None)

    @cached_property
    def origins(self) -> list[str]:
        """The commonest origins of the edges that the model learned from and was scored on."""
        edges = np.arange(len(self._atlas.graph.edges[self.step.relation]))
        counts = self._atlas.origins(self.step, edges).drop_null().value_counts()
        return counts.field(0).take(top(counts.field(1).to_numpy(), 3)).to_pylist()


class Classes:
    """A classification run's predictions. `name` is the property or type that holds the classes."""

    def __init__(self, atlas: Atlas, record: RunRecord, table: pa.Table) -> None:
        self.record, self._atlas, self._table = record, atlas, table
        self._label, target = predicted_target(record)
        steps = atlas.steps_from(self._label)
        self._step = next((step for step in steps if str(step.relation) == target), None)
        self.name = self._step.relation.type if self._step else target

    def of(self, node: Node) -> tuple[str, float] | None:
        """A node's classes in words, and their chance. None if the graph records its class."""
        if node.label != self._label or self._is_recorded(node):
            return None
        if (at := pc.index(self._table["id"], node.id).as_py()) < 0:
            return None
        found = self._table["prediction"][at].as_py()
        names = map(self._class_name, found if isinstance(found, list) else [found])
        return ", ".join(names) or "none", self._table["score"][at].as_py()

    def _is_recorded(self, node: Node) -> bool:
        if self._step:
            return len(self._atlas.neighbours(node, self._step)) > 0
        return self._atlas.value(node, self.name) is not None

    def _class_name(self, value: object) -> str:
        node = self._step and self._atlas.find(self._step.end, str(value))
        return node.name if node else str(value)


def predicted_target(record: RunRecord) -> tuple[str, str]:
    """The classified label, and the property or relation that holds its classes."""
    task = record.reports["task"]
    return task["label"], task.get("property") or task["classes_in"]


def predicted_step(record: RunRecord) -> Step:
    task = record.reports["task"]
    return Step(Relation(*task["relation"]), task["query_end"] == "source")


def _weak(queries: np.ndarray, partners: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Which predictions say little about their node. A ranker fills every list, evidence or not.

    A partner that scores higher for many other nodes is there for its popularity. And where a
    node's scores are shares of one whole, a small share is one guess among many.
    """
    order = np.lexsort((-scores, partners))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(partners[order], partners[order])
    totals = np.bincount(queries, scores)
    are_shares = scores.min(initial=0) >= 0 and totals.max(initial=0) <= 1.001
    return (ranks >= max(_FEW_NODES, len(totals) // 100)) | (are_shares & (scores < _SMALL_SHARE))


def _numbers(atlas: Atlas, label: str, stored: Nodes) -> np.ndarray:
    current = atlas.graph.nodes[label]
    rows = current.rows_of(stored.ids)
    found = rows >= 0
    if stored.fingerprints is not None and current.fingerprints is not None:
        # Neo4j gives a deleted node's element id to the next new one.
        found &= np.asarray(stored.fingerprints) == np.asarray(current.fingerprints)[rows]
    return np.where(found, atlas.graph.offsets[label] + rows, -1)


def _table(numbers: np.ndarray, vectors: np.ndarray) -> _Table:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return _Table(numbers, vectors, np.where(lengths > 0, lengths, np.nan))
