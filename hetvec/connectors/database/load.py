"""From a graph, a folder or a data set into Neo4j."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.addresses import sole_load
from hetvec.connectors.database.connection import Connection, connect
from hetvec.connectors.database.load_edges import write_edges
from hetvec.connectors.database.load_nodes import make_key_unique, plan_nodes, write_nodes
from hetvec.connectors.database.ownership import PUBLICATION
from hetvec.connectors.database.scan import open_scanner
from hetvec.connectors.database.schema import names_in_use, unique_constraints
from hetvec.connectors.files.opening import open_graph
from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Nodes
from hetvec.graph.sets import with_graph_nodes
from hetvec.progress import progress


@dataclass(frozen=True)
class Loaded:
    """The graph's size, how much of it was new, and what was dropped when it was read."""

    nodes: int
    relationships: int
    nodes_created: int
    relationships_created: int
    dropped: dict[str, int]


def load(source: Graph | str | Path, connection: Connection = None) -> Loaded:
    """Add a graph to the database, each label's key becoming unique. Nothing is ever removed.

    What the database already has is matched and updated, so loading twice changes nothing and a
    load that was cut short is finished by running it again. A second load waits its turn.
    """
    graph = source if isinstance(source, Graph) else open_graph(source)
    nodes = _all_nodes(graph)
    with connect(connection) as database, sole_load(database):
        scanner = open_scanner(database)
        labels, types = names_in_use(database)
        plans = plan_nodes(scanner, nodes, labels)
        unique = unique_constraints(database)
        loose = [p for p in plans if p.nodes.key.properties not in unique.get(p.label, ())]
        for plan in loose:
            # Nodes that are there already may stand in the way, which is best learned now.
            if plan.label in labels:
                make_key_unique(database, plan)
        total = sum(map(len, nodes.values()))
        with progress("Loading nodes", total) as advance:
            new_nodes = sum(write_nodes(scanner, plan, advance) for plan in plans)
        addresses = {plan.label: plan.addresses for plan in plans}
        in_use = sorted({relation.type for relation in graph.edges}.intersection(types))
        stored = scanner.find_by_type(scanner.type_sizes(in_use) if in_use else {})
        with progress("Loading relationships", graph.num_edges) as advance:
            new_edges = sum(
                write_edges(scanner, relation, edges, addresses, stored[relation.type], advance)
                for relation, edges in graph.edges.items()
            )
        # Last, because an index is built several times faster than it is kept up.
        for plan in loose:
            if plan.label not in labels:
                make_key_unique(database, plan)
    return Loaded(total, graph.num_edges, new_nodes, new_edges, dict(graph.dropped))


def _all_nodes(graph: Graph) -> dict[str, Nodes]:
    """The nodes by label, with one more label for the table of small graphs, if there is one."""
    nodes = dict(with_graph_nodes(graph).nodes)
    if PUBLICATION in nodes:
        raise InputError(
            f"hetvec needs the label {PUBLICATION} for itself. Rename it, and load again."
        )
    for label, members in nodes.items():
        _refuse_shared_ids(label, members, nodes)
    return nodes


def _refuse_shared_ids(label: str, members: Nodes, nodes: dict[str, Nodes]) -> None:
    """A key is unique among all that carry a label, including those whose type is another."""
    if members.other_labels is None:
        return
    carried = members.other_labels.flatten().cast(pa.string())
    owners = pc.list_parent_indices(members.other_labels)
    for other in nodes.keys() & set(carried.unique().to_pylist()) - {label}:
        ids = members.ids.take(owners.filter(pc.equal(carried, other)))
        shared = np.flatnonzero(nodes[other].rows_of(ids) >= 0)
        if len(shared) and nodes[other].key == members.key:
            raise InputError(
                f"The id {ids[shared[0]].as_py()!r} names both a {other} and a {label} that is "
                f"also labelled {other}. Nothing was loaded. Give them different ids."
            )
