"""The graph as the dashboard reads it: in memory, with names, degrees and paths at hand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.features.conventions import is_list, is_number
from hetvec.graph.graph import Graph, Nodes
from hetvec.graph.naming import node_names
from hetvec.models.paths.explain import PathFinder
from hetvec.models.paths.steps import Step
from hetvec.tasks.records.joins import step_ends
from hetvec.ui.data.records import RecordBook
from hetvec.ui.data.search import SearchIndex

_SYNONYMS = ("synonyms", "synonym", "aliases", "alias", "symbol")
_ORIGINS = ("origin", "provenance", "source")


class Node(NamedTuple):
    """`number` is the node's index in the graph. Only `label` and `id` outlast a new reading."""

    number: int
    label: str
    row: int
    id: str
    name: str


class Atlas:
    """Immutable, so every visitor shares one."""

    def __init__(self, graph: Graph, records: RecordBook | None = None) -> None:
        self.graph = graph
        self.records = records or RecordBook(graph, (), {})
        self.labels = list(graph.nodes)
        self.steps = [Step(relation, way) for relation in graph.edges for way in (True, False)]
        self.paths = PathFinder(graph)
        self._label_of = np.repeat(range(len(self.labels)), list(map(len, graph.nodes.values())))
        self._ids = pa.concat_arrays([_text(nodes.ids) for nodes in graph.nodes.values()])
        self._names = pa.concat_arrays([_names(*each) for each in graph.nodes.items()])
        self.degrees = np.zeros(graph.num_nodes, np.int64)
        # A well-known node has links of many types, which a hub of one type need not.
        self.prominence = np.zeros(graph.num_nodes, np.float32)
        for step in self.steps:
            degrees = np.bincount(self.ends(step)[0], minlength=len(graph.nodes[step.start]))
            self.degrees[graph.span(step.start)] += degrees
            self.prominence[graph.span(step.start)] += np.log1p(degrees) + (degrees > 0)
        self.search = SearchIndex(*self._searchable(), self.prominence)

    def node(self, number: int) -> Node:
        number, label = int(number), self.labels[self._label_of[number]]
        row = number - self.graph.offsets[label]
        id_, name = self._ids[number].as_py(), self._names[number].as_py()
        return Node(number, label, row, id_, name if name.strip() else id_)

    def at(self, label: str, row: int) -> Node:
        return self.node(self.graph.offsets[label] + row)

    def find(self, label: str, id_: str) -> Node | None:
        row = pc.index(self.graph.nodes[label].ids, id_).as_py() if label in self.labels else -1
        return self.at(label, row) if row >= 0 else None

    def columns(self, numbers: Sequence[int] | np.ndarray, prefix: str = "") -> dict[str, pa.Array]:
        """Nodes' labels, ids and names, as the columns of an export."""
        numbers = np.asarray(numbers, np.int64)
        return {
            f"{prefix}label": pa.array(self.labels).take(self._label_of[numbers]),
            f"{prefix}id": self._ids.take(numbers),
            f"{prefix}name": self._names.take(numbers),
        }

    def value(self, node: Node, name: str) -> Any:
        """A node's property, or None if that is missing, empty or NaN."""
        column = self.graph.nodes[node.label].properties.get(name)
        value = None if column is None else column[node.row].as_py()
        return None if value in ("", []) or value != value else value

    def facts(self, node: Node) -> dict[str, Any]:
        """A node's properties, bar its name, its id and lists of numbers."""
        values = {
            name: self.value(node, name)
            for name, column in self.graph.nodes[node.label].properties.items()
            if not (is_list(column.type) and is_number(column.type.value_type))
        }
        return {name: x for name, x in values.items() if x not in (None, node.name, node.id)}

    def prominent(self, label: str, count: int) -> list[Node]:
        return [self.at(label, row) for row in top(self.prominence[self.graph.span(label)], count)]

    def steps_from(self, label: str) -> list[Step]:
        return [step for step in self.steps if step.start == label]

    def ends(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """For each edge of the step, the row that it leaves and the row that it reaches."""
        return step_ends(self.graph, step)

    def neighbours(self, node: Node, step: Step | None = None) -> np.ndarray:
        """The numbers of a node's neighbours over one step, or over all."""
        found = [np.zeros(0, np.int64)]
        for each in [step] if step else self.steps_from(node.label):
            if each.start == node.label and (matrix := self.paths.steps.get(each)) is not None:
                rows = matrix.indices[matrix.indptr[node.row] : matrix.indptr[node.row + 1]]
                found.append(self.graph.offsets[each.end] + rows)
        return np.concatenate(found)

    def origins(self, step: Step, edges: np.ndarray) -> pa.Array:
        """Where each of these edges is from, or null where the graph does not say."""
        properties = self.graph.edges[step.relation].properties
        name = next((name for name in _ORIGINS if name in properties), None)
        return _text(properties[name].take(edges)) if name else pa.nulls(len(edges), pa.string())

    def origin_of(self, step: Step, row: int, others: Sequence[int] | np.ndarray) -> list[str]:
        """The distinct origins of the edges from a row to the other rows."""
        start, end = self.ends(step)
        edges = np.flatnonzero(start == row)
        edges = edges[np.isin(end[edges], others)]
        return self.origins(step, edges).drop_null().unique().to_pylist()

    def _searchable(self) -> tuple[pa.Array, np.ndarray]:
        """Every name, id and synonym, and the node that it belongs to."""
        everyone = np.arange(self.graph.num_nodes)
        apart = pc.not_equal(self._ids, self._names).to_numpy(zero_copy_only=False)
        texts, owners = [self._names, self._ids.filter(apart)], [everyone, everyone[apart]]
        for label, nodes in self.graph.nodes.items():
            for name, column in nodes.properties.items():
                if name.casefold() in _SYNONYMS:
                    listed = is_list(column.type)
                    rows = pc.list_parent_indices(column) if listed else range(len(column))
                    texts.append(_text(column.flatten() if listed else column).fill_null(""))
                    owners.append(self.graph.offsets[label] + np.asarray(rows, np.int64))
        return pa.concat_arrays(texts), np.concatenate(owners)


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the highest scores, best first and earliest first among equals. Not NaN."""
    places = np.flatnonzero(~np.isnan(scores))
    if len(places) > count:
        places = places[scores[places] >= np.partition(scores[places], -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _names(label: str, nodes: Nodes) -> pa.Array:
    """A name that many nodes share, such as an order's `shipName`, needs the id beside it."""
    names = _text(node_names(nodes))
    if nodes.key.properties and 2 * pc.count_distinct(names).as_py() < len(nodes):
        return pc.binary_join_element_wise(f"{label} ", _text(nodes.ids), ": ", names, "")
    return names


def _text(column: pa.Array) -> pa.Array:
    if is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
    return column.cast(pa.string())
