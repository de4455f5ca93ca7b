"""Managed Neo4j servers for benchmarks, filled offline with `neo4j-admin import`."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyarrow import csv

from hetvec.connectors.database.connection import connect
from hetvec.connectors.database.quoting import quote


@contextmanager
def running(server):
    """Start a server, yield its database, and stop it."""
    try:
        with connect(server.credentials()) as database:
            yield database
    finally:
        server.stop()


def fill(server, graph):
    """Give a new server the graph's ids and edges, with a unique `id` on each label."""
    with TemporaryDirectory() as scratch:
        options = []

        def add(option, columns):
            path = Path(scratch, f"{len(options)}.csv")
            csv.write_csv(pa.table(columns), path)
            options.append(f"{option}={path}")

        for label, nodes in graph.nodes.items():
            add(f"--nodes={label}", {f"id:ID({label})": nodes.ids})
        for (source, kind, target), edges in graph.edges.items():
            ends = {
                f":START_ID({source})": graph.nodes[source].ids.take(edges.source),
                f":END_ID({target})": graph.nodes[target].ids.take(edges.target),
            }
            add(f"--relationships={kind}", ends)
        server.admin("database", "import", "full", "neo4j", *options)
    with running(server) as database:
        for label in graph.nodes:
            database.write(f"CREATE CONSTRAINT FOR (n:{quote(label)}) REQUIRE n.id IS UNIQUE")
