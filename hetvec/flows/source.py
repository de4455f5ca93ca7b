"""Where a command's graph comes from: a path, a graph in memory, or else the database."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from hetvec.connectors.database.selection import Selection
from hetvec.errors import InputError, SettingsError
from hetvec.flows.config import local_config
from hetvec.graph.graph import Graph

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

GraphSource: TypeAlias = Graph | str | Path | None


def selection_for(graph: GraphSource, select: Selection | None = None) -> Selection:
    """What to read of the database: `select`, or else what `./hetvec.toml` selects."""
    if graph is None:
        return select or local_config().select
    if select not in (None, Selection()):
        raise SettingsError("[select] chooses from a database, so it cannot go with a graph file.")
    return Selection()


def read_source(
    graph: GraphSource = None, connection: Connection = None, select: Selection | None = None
) -> tuple[Graph, str]:
    """The graph to learn from, and a few words on its origin for the run record."""
    select = selection_for(graph, select)
    if isinstance(graph, Graph):
        found, origin = graph, "a graph in memory"
    elif graph is not None:
        from hetvec.connectors.files.opening import open_graph

        found, origin = open_graph(graph), str(graph)
    else:
        from hetvec.connectors.database.connection import connect
        from hetvec.connectors.database.extract import extract

        with connect(connection, create=False) as database:
            found = extract(database, select)
            origin = f"database {database.name} at {database.address}"
    if not found.num_nodes:
        raise InputError(f"There are no nodes in {origin}: it is empty. `hetvec load` adds some.")
    return found, origin
