"""A node's neighbourhood as a py2neo `Subgraph`. Nothing else in hetvec needs py2neo."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.keys import UNLABELLED, key_values, stored_labels
from hetvec.errors import InputError, SettingsError
from hetvec.graph.graph import Columns, Graph

if TYPE_CHECKING:
    import py2neo


def to_subgraph(graph: Graph, label: str, node_id: str, hops: int = 1) -> py2neo.Subgraph:
    """The nodes within `hops` steps of one node, either way, and the edges among them.

    Each node's primary label and key are set, so `py2neo.Graph.merge` finds it in a database.
    py2neo holds two relationships of one type between the same nodes equal, so it keeps one.
    """
    try:
        import py2neo
    except ImportError:
        raise SettingsError("This needs py2neo: pip install 'hetvec[py2neo]'.") from None

    near = graph.subgraph(_within(graph, label, node_id, hops))
    made: dict[str, list[py2neo.Node]] = {}
    for name, nodes in near.nodes.items():
        made[name] = []
        keys = dict(zip(nodes.key.properties, key_values(nodes.key, nodes.ids), strict=True))
        for row, properties in enumerate(_records(nodes.properties, len(nodes))):
            others = [] if nodes.other_labels is None else nodes.other_labels[row].as_py() or []
            # A type that a query defines is no label in the database.
            labels = set(others if nodes.key.labels else [name, *others]) - {UNLABELLED}
            node = py2neo.Node(*labels)
            node.update(properties | {key: values[row] for key, values in keys.items()})
            if keys and (primary := labels.intersection(stored_labels({name: nodes}))):
                node.__primarylabel__, node.__primarykey__ = min(primary), nodes.key.properties
            made[name].append(node)
    relationships = []
    for (start, kind, end), edges in near.edges.items():
        records = _records(edges.properties, len(edges))
        for source, target, properties in zip(edges.source, edges.target, records, strict=True):
            relationships.append(py2neo.Relationship(made[start][source], kind, made[end][target]))
            relationships[-1].update(properties)
    return py2neo.Subgraph([node for nodes in made.values() for node in nodes], relationships)


def _within(graph: Graph, label: str, node_id: str, hops: int) -> dict[str, np.ndarray]:
    [row] = graph.nodes_of(label).rows_of([node_id])
    if row < 0:
        raise InputError(f"There is no {label} with the id {node_id!r}. Check the id.")
    reached = {name: np.zeros(len(nodes), bool) for name, nodes in graph.nodes.items()}
    reached[label][row] = True
    for _ in range(hops):
        before = {name: marks.copy() for name, marks in reached.items()}
        for (start, _kind, end), edges in graph.edges.items():
            reached[end][edges.target[before[start][edges.source]]] = True
            reached[start][edges.source[before[end][edges.target]]] = True
    return reached


def _records(columns: Columns, count: int) -> list[dict[str, Any]]:
    return pa.table(dict(columns)).to_pylist() if columns else [{}] * count
