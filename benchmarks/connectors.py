"""Extraction and loading, beside the driver code that people write by hand.

    python -m benchmarks.connectors [extract|load] [disease_kg|NODES]

NODES makes a power-law graph with ten edges a node. Both sides use neo4j-rust-ext and one server.
"""

import multiprocessing
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.servers import fill, running
from hetvec.connectors.database.connection import connect
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.load import load
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.server.managed import ManagedServer
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Graph, Relation

MERGE_BATCH = 1_000


def extract_by_hand(database):
    """A record per node and per edge, into lists and dicts. Nothing is written to disk."""
    nodes, rows, edges = defaultdict(list), {}, defaultdict(lambda: ([], [], []))
    with database.session(fetch_size=10_000) as session:
        for address, label, values in session.run(
            "MATCH (n) RETURN id(n), labels(n)[0], properties(n)"
        ):
            rows[address] = label, len(nodes[label])
            nodes[label].append(values)
        for start, kind, end, values in session.run(
            "MATCH (a)-[r]->(b) RETURN id(a), type(r), id(b), properties(r)"
        ):
            (source, source_row), (target, target_row) = rows[start], rows[end]
            sources, targets, properties = edges[source, kind, target]
            sources.append(source_row)
            targets.append(target_row)
            properties.append(values or None)
    return len(rows), sum(len(sources) for sources, _, _ in edges.values())


def extract_to_folder(database):
    with TemporaryDirectory() as scratch:
        write_graph(graph := extract(database), Path(scratch, "graph"))
    return graph.num_nodes, graph.num_edges


def load_by_hand(graph, database):
    """`UNWIND ... MERGE` on a unique key."""

    def merge(query, columns):
        for batch in pa.table(columns).to_batches(MERGE_BATCH):
            database.write(f"UNWIND $rows AS row {query}", rows=batch.to_pylist())

    for label, nodes in graph.nodes.items():
        database.write(f"CREATE CONSTRAINT FOR (n:{quote(label)}) REQUIRE n.id IS UNIQUE")
        merge(
            f"MERGE (n:{quote(label)} {{id: row.id}}) SET n += row",
            {"id": nodes.ids, **nodes.properties},
        )
    for (source, kind, target), edges in graph.edges.items():
        merge(
            f"MATCH (a:{quote(source)} {{id: row.source}}) "
            f"MATCH (b:{quote(target)} {{id: row.target}}) MERGE (a)-[r:{quote(kind)}]->(b) "
            + "".join(f"SET r.{name} = row.{name} " for name in map(quote, edges.properties)),
            {
                "source": graph.nodes[source].ids.take(edges.source),
                "target": graph.nodes[target].ids.take(edges.target),
                **edges.properties,
            },
        )


def measure_extraction(way, login):
    """Counts, seconds and peak megabytes. Meant for a process of its own."""
    with connect(login) as database:
        counts, seconds = timed(lambda: way(database))
    status = Path("/proc/self/status").read_text()
    return counts, seconds, int(status.partition("VmHWM:")[2].split()[0]) // 1024


def compare_extraction(name, graph, server):
    def measured(way):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            counts, *cost = process.submit(measure_extraction, way, server.credentials()).result()
        assert counts == (graph.num_nodes, graph.num_edges)
        return cost

    # The peer goes second, so that it finds the pages cached and the server's code compiled.
    first, *later = (measured(extract_to_folder) for _ in range(4))
    seconds, megabytes = sorted(later)[1]
    by_hand, by_hand_megabytes = measured(extract_by_hand)
    print_row("extract", name, by_hand, seconds, by_hand / seconds)
    print_row("extract, first after a start", name, "", first[0], by_hand / first[0])
    print_row("extract, client MB", name, by_hand_megabytes, megabytes, "")


def benchmark_extraction(name, graph, folder):
    server = ManagedServer(folder / "server")
    if any(nodes.properties for nodes in graph.nodes.values()):
        with running(server) as database:
            load(graph, database)
    else:
        fill(server, graph)
    with running(server):
        compare_extraction(name, graph, server)


def benchmark_loading(name, graph, folder):
    """Each side gets a new server. A small graph is loaded again under other names, once warm."""
    rounds = {"load, new server": graph}
    if graph.num_edges < 500_000:
        rounds["load, warm server"] = Graph(
            {f"{label}2": nodes for label, nodes in graph.nodes.items()},
            {Relation(*(f"{part}2" for part in r)): edges for r, edges in graph.edges.items()},
        )
    seconds = defaultdict(list)
    for way in (load_by_hand, load):
        with running(ManagedServer(folder / way.__name__)) as database:
            for step, each in rounds.items():
                seconds[step].append(timed(partial(way, each, database))[1])
            [(count,)] = database.read("MATCH ()-->() RETURN count(*)")
    assert count == graph.num_edges * len(rounds)
    for step, (by_hand, ours) in seconds.items():
        print_row(step, name, by_hand, ours, by_hand / ours)


def main(arguments):
    benchmarks = {"extract": benchmark_extraction, "load": benchmark_loading}
    names = [argument for argument in arguments if argument not in benchmarks]
    print_row("step", "graph", "by hand (s)", "hetvec (s)", "ratio")
    for name in names or ["disease_kg", "1000000"]:
        graph = power_law_graph(int(name), 10 * int(name)) if name.isdigit() else public_graph(name)
        for step in [argument for argument in arguments if argument in benchmarks] or benchmarks:
            with TemporaryDirectory() as scratch:
                benchmarks[step](name, graph, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
