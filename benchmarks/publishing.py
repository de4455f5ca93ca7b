"""Publishing 128-wide vectors beside hand-written driver code, and the printed queries' recall.

    python -m benchmarks.publishing [write|recall] [disease_kg|NODES]

NODES makes a power-law graph with ten edges a node, for `write`. Both sides use neo4j-rust-ext and
one server, and `write` builds no index on either. `recall` times the indexes, on both releases.
"""

import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.servers import fill, running
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing import vectors
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.snippets import nearest_cypher
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.connectors.server.jars import CURRENT, LTS
from hetvec.connectors.server.managed import ManagedServer
from hetvec.graph.embedding import Embedding, most_similar
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder

DIM, SET_BATCH, QUERIES, K = 128, 1_000, 100, 10
PAIRS = [
    ("Disease", "Disease"),
    ("Gene", "Gene"),
    ("Disease", "Gene"),
    ("Disease", "Symptom"),
    ("Disease", "Drug"),
]


def publish_by_hand(database, embedding, name):
    """`UNWIND ... SET` on a unique key."""
    for label, part in embedding.labels.items():
        ids = part.nodes.ids.to_pylist()
        for start in range(0, len(ids), SET_BATCH):
            batch = slice(start, start + SET_BATCH)
            pairs = zip(ids[batch], part.vectors[batch].tolist(), strict=True)
            database.write(
                f"UNWIND $rows AS row MATCH (n:{quote(label)} {{id: row.id}}) "
                f"SET n.{quote(name)} = row.vector",
                rows=[{"id": id_, "vector": vector} for id_, vector in pairs],
            )


def publish_without_index(database, embedding, name):
    """All else that a publish does: checks, lease, matching, writing."""
    with patch.object(vectors, "build_indexes"):
        assert publish_vectors(database, embedding, name, "benchmark").written == len(embedding)


def compare_writing(name, graph, database):
    table = np.random.default_rng(0).standard_normal((graph.num_nodes, DIM), np.float32)
    embedding = Embedding.of(graph, table, np.ones(graph.num_nodes, bool))
    seconds = {publish_without_index: [], publish_by_hand: []}
    # The peer goes second, so that it finds the pages cached and the server's code compiled.
    for turn in range(1 if graph.num_nodes > 200_000 else 4):
        if turn:
            unpublish(database, "publish_without_index")
            database.write("MATCH (n) REMOVE n.publish_by_hand")
        for way, times in seconds.items():
            times.append(timed(partial(way, database, embedding, way.__name__))[1])
            count = f"MATCH (n) WHERE size(n.{way.__name__}) = {DIM} RETURN count(n)"
            assert database.read(count)[0][0] == graph.num_nodes
    (first, *later), (first_by_hand, *later_by_hand) = seconds.values()
    print_row(f"{name}, first after a start", first_by_hand, first, first_by_hand / first)
    if later:
        ours, by_hand = median(later), median(later_by_hand)
        print_row(f"{name}, median of the next three", by_hand, ours, by_hand / ours)


def recall(database, embedding, label, target):
    """Mean recall of the printed query against exact search, and its median milliseconds."""
    queries, others = embedding.labels[label], embedding.labels[target]
    rows = np.random.default_rng(0).choice(len(queries.nodes), QUERIES, replace=False)
    table, leave_out = (others.vectors, rows) if label == target else (others.context, None)
    best, _ = most_similar(queries.vectors[rows], table, K, leave_out)
    hits, seconds = 0, []
    for id_, expected in zip(queries.nodes.ids.take(rows).to_pylist(), best, strict=True):
        [(node,)] = database.read(f"MATCH (n:{label} {{id: $id}}) RETURN elementId(n)", id=id_)
        query = nearest_cypher(database, "embedding", node, target, K)
        start = time.perf_counter()
        found = {row["id"] for row in database.read(query)}
        seconds.append(time.perf_counter() - start)
        hits += len(found & set(others.nodes.ids.take(expected).to_pylist()))
    return hits / (K * QUERIES), 1000 * median(seconds)


def benchmark_writing(name, folder):
    graph = power_law_graph(int(name), 10 * int(name)) if name.isdigit() else public_graph(name)
    fill(server := ManagedServer(folder), graph)
    print_row("graph", "by hand (s)", "hetvec (s)", "ratio")
    with running(server) as database:
        compare_writing(name, graph, database)


def benchmark_recall(folder):
    graph = public_graph("disease_kg")
    embedding = registry.create("metapath2vec", Embedder, {"dim": DIM}, Compute()).embed(graph)
    print_row("release", "query", "recall@10", "ms")
    for release in (CURRENT, LTS):
        fill(server := ManagedServer(folder / release, release), graph)
        with running(server) as database:
            result = publish_vectors(database, embedding, "embedding", "benchmark")
            for label, target in PAIRS:
                print_row(
                    release, f"{label} to {target}", *recall(database, embedding, label, target)
                )
        built = f"{len(result.indexes)} indexes of {2 * result.written:,} vectors and contexts"
        print(f"{release}: {built} in {result.seconds['index']:.1f} s", flush=True)


def main(arguments):
    steps = [argument for argument in arguments if argument in ("write", "recall")]
    names = [argument for argument in arguments if argument not in steps]
    if "write" in steps or not steps:
        for name in names or ["disease_kg", "1000000"]:
            with TemporaryDirectory() as scratch:
                benchmark_writing(name, Path(scratch))
    if "recall" in steps or not steps:
        with TemporaryDirectory() as scratch:
            benchmark_recall(Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
