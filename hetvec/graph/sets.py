"""A set of small graphs inside one `Graph`, where a node of some label stands for each of them.

Members hang on that node by a relationship, or name it in a property. A table of graphs, or a
property that nodes merely share, is first given such nodes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError
from hetvec.graph.features.conventions import is_string
from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from hetvec.graph.hashing import hash_column

GRAPH_LABEL, GRAPH_PROPERTY, MEMBER_TYPE = "Graph", "graph", "IN_GRAPH"


@dataclass(frozen=True, eq=False)
class GraphSet:
    """`owners` gives, by label, each node's graph as a row of `label`, or -1 if it is in none.

    `naming` holds, by label, the property that says so, if it is not a relationship.
    """

    label: str
    owners: Mapping[str, np.ndarray]
    naming: Mapping[str, str] = field(default_factory=dict)

    def members(self, graph: Graph) -> tuple[Graph, np.ndarray]:
        """The small graphs alone, with no edge between two of them, and each node's owner."""
        nodes = {
            label: _without(graph.nodes[label], self.naming.get(label)) for label in self.owners
        }
        edges = {
            relation: own.where(np.equal(*_ends(self.owners, relation, own)))
            for relation, own in graph.edges.items()
            if {relation.source, relation.target} <= nodes.keys()
        }
        part = Graph(nodes, edges).subgraph({x: own >= 0 for x, own in self.owners.items()})
        return part, np.concatenate([own[own >= 0] for own in self.owners.values()])

    def whole_graph_properties(self, graph: Graph) -> Iterator[tuple[str, str, pa.Array]]:
        """The members' properties that never vary within a graph: label, name, graphs' values."""
        for label, owners in self.owners.items():
            for name, column in graph.nodes[label].properties.items():
                valid = column.is_valid().to_numpy(zero_copy_only=False)
                rows = np.flatnonzero(valid & (owners >= 0))
                one = np.full(len(graph.nodes[self.label]), -1)
                one[owners[rows]] = rows
                hashes = hash_column(column)
                if np.array_equal(hashes[rows], hashes[one[owners[rows]]]):
                    yield label, name, column.take(pa.array(one, mask=one < 0))


def with_graph_nodes(graph: Graph) -> Graph:
    """Turn the table of small graphs, if there is one, into `Graph` nodes, as Neo4j holds it."""
    if graph.graphs is None:
        return graph
    if GRAPH_LABEL in graph.nodes:
        raise InputError(
            f"hetvec needs the label {GRAPH_LABEL} for the table of graphs. Rename that label."
        )
    columns = {name: graph.graphs[name].combine_chunks() for name in graph.graphs.column_names}
    holders = Nodes(columns.pop("id"), columns)
    return replace(graph, nodes={**graph.nodes, GRAPH_LABEL: holders}, graphs=None)


def grouped_by(graph: Graph, name: str) -> Graph:
    """Add a node, labelled `name`, for each value of that property, and join its members to it.

    What the members of every graph agree on becomes a property of that node instead.
    """
    columns = {
        label: nodes.properties[name].cast(pa.string())
        for label, nodes in graph.nodes.items()
        if name in nodes.properties and _can_name(nodes.properties[name])
    }
    if not columns:
        raise InputError(f"The property {name!r} holds neither text nor integers to group by.")
    holders = Nodes(pa.concat_arrays(columns.values()).drop_null().unique())
    owners = {label: holders.rows_of(column) for label, column in columns.items()}
    graphs = GraphSet(name, owners, dict.fromkeys(owners, name))
    graph = joined(replace(graph, nodes={**graph.nodes, name: holders}), graphs)
    nodes = dict(graph.nodes)
    for label, key, values in graphs.whole_graph_properties(graph):
        nodes[label] = _without(nodes[label], key)
        nodes[name] = replace(holders, properties={key: values, **nodes[name].properties})
    return replace(graph, nodes=nodes)


def joined(graph: Graph, graphs: GraphSet) -> Graph:
    """Join members to their graph's node by a relationship, where a property named it."""
    nodes, edges = dict(graph.nodes), dict(graph.edges)
    for label, name in graphs.naming.items():
        rows = np.flatnonzero(graphs.owners[label] >= 0).astype(np.int32)
        nodes[label] = _without(nodes[label], name)
        relation = Relation(label, MEMBER_TYPE, graphs.label)
        edges[relation] = Edges(rows, graphs.owners[label][rows].astype(np.int32))
    return replace(graph, nodes=nodes, edges=edges)


def find_set(graph: Graph, label: str) -> GraphSet | None:
    """The small graphs that the label's nodes stand for, if they do.

    A `graph` property that holds their ids says so. Any other property or relationship must give
    each member one graph, and no edge may leave a graph.
    """
    if declared := _by_property(graph, label, GRAPH_PROPERTY):
        return declared
    touching = [x for x, edges in graph.edges.items() if label in (x.source, x.target) and edges]
    if touching:
        found = [_by_relationship(graph, label, touching)]
    else:
        names = {name for nodes in graph.nodes.values() for name in nodes.properties}
        found = [_by_property(graph, label, name) for name in sorted(names)]
    return next((graphs for graphs in found if graphs and _is_closed(graph, graphs)), None)


def any_set(graph: Graph) -> GraphSet | None:
    """The set of small graphs that the graph holds, whichever label stands for them."""
    return next(filter(None, (find_set(graph, label) for label in graph.nodes)), None)


def _by_property(graph: Graph, label: str, name: str) -> GraphSet | None:
    owners = {}
    for other, nodes in graph.nodes.items():
        column = nodes.properties.get(name)
        if other != label and column is not None and _can_name(column):
            rows = graph.nodes[label].rows_of(column.cast(graph.nodes[label].ids.type))
            if 2 * np.count_nonzero(rows >= 0) > len(column) - column.null_count:
                owners[other] = rows
    return GraphSet(label, owners, dict.fromkeys(owners, name)) if owners else None


def _by_relationship(graph: Graph, label: str, touching: list[Relation]) -> GraphSet | None:
    owners: dict[str, np.ndarray] = {}
    for relation in touching:
        edges = graph.edges[relation]
        other, member, holder = relation.source, edges.source, edges.target
        if other == label:
            other, member, holder = relation.target, edges.target, edges.source
        if other == label:
            return None
        own = owners.setdefault(other, np.full(len(graph.nodes[other]), -1, np.int32))
        own[member] = np.where(own[member] < 0, holder, own[member])
        if not np.array_equal(own[member], holder):
            return None
    return GraphSet(label, owners)


def _is_closed(graph: Graph, graphs: GraphSet) -> bool:
    """Whether several of the graphs have edges, and none has one that leads out of it."""
    owners = {label: np.full(len(nodes), -1, np.int32) for label, nodes in graph.nodes.items()}
    owners |= graphs.owners
    has_edges = np.zeros(len(graph.nodes[graphs.label]), bool)
    for relation, edges in graph.edges.items():
        if graphs.label not in (relation.source, relation.target):
            source, target = _ends(owners, relation, edges)
            if not np.array_equal(source, target):
                return False
            has_edges[source[source >= 0]] = True
    return int(has_edges.sum()) > 1


def _ends(
    owners: Mapping[str, np.ndarray], relation: Relation, edges: Edges
) -> tuple[np.ndarray, np.ndarray]:
    return owners[relation.source][edges.source], owners[relation.target][edges.target]


def _can_name(column: pa.Array) -> bool:
    return is_string(column.type) or pa.types.is_integer(column.type)


def _without(nodes: Nodes, name: str | None) -> Nodes:
    return replace(nodes, properties={k: v for k, v in nodes.properties.items() if k != name})
