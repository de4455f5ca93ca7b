"""Where a command's graph comes from: a path, a graph in memory, or else the database."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from hetvec.errors import InputError
from hetvec.graph.graph import Graph

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

GraphSource: TypeAlias = Graph | str | Path | None


def read_source(graph: GraphSource = None, connection: Connection = None) -> tuple[Graph, str]:
    """The graph to learn from, and a few words on its origin for the run record."""
    if isinstance(graph, Graph):
        found, origin = graph, "a graph in memory"
    elif graph is not None:
        from hetvec.connectors.files.opening import open_graph

        found, origin = open_graph(graph), str(graph)
    else:
        from hetvec.connectors.database.connection import connect
        from hetvec.connectors.database.extract import extract

        with connect(connection) as database:
            found, origin = extract(database), f"database {database.name} at {database.address}"
    if not found.num_nodes:
        raise InputError(f"There are no nodes in {origin}: it is empty. `hetvec load` adds some.")
    return found, origin
