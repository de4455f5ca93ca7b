"""Seconds for each job against a database of an awkward shape, and milliseconds for Cypher.

    python -m benchmarks.database jobs [--sizes 200 20000] [--shapes hubs text]
    python -m benchmarks.database cypher [--sizes 3000 30000]

`jobs` calls the Python functions, with a method so cheap that the database's share shows. `cypher`
times the cookbook's queries and those that `--write` prints. One server takes every graph in turn.
"""

import argparse
import os
from contextlib import chdir
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

import hetvec
from benchmarks.common import print_row, timed
from benchmarks.servers import running
from benchmarks.shapes import SHAPES
from hetvec.connectors.publishing.predictions import publish_classes
from hetvec.connectors.publishing.snippets import example_queries
from tests.connectors.publishing.support import cookbook, demo_lookalike
from tests.servers import empty

REPEATS = 20


def jobs(database, graph):
    def refresh():
        database.write("MATCH (i:Item {id: '0'}) CREATE (:User {id: 'new'})-[:LIKES]->(i)")
        assert hetvec.refresh("embedding").published

    embed = partial(hetvec.embed, "fastrp", settings={"dim": 64}, write="embedding")
    link = partial(hetvec.train, "fastrp", settings={"dim": 64}, link="LIKES")
    return {
        "load": partial(hetvec.load, graph),
        "load again": partial(hetvec.load, graph),
        "inspect": hetvec.inspect,
        "extract": hetvec.extract,
        "embed --write": embed,
        "again, in place": embed,
        "refresh": refresh,
        "rollback": partial(hetvec.rollback, "embedding"),
        "train --link --write": partial(link, for_label="User", top_k=10, write="LIKES"),
        "unpublish": hetvec.unpublish,
    }


def time_jobs(database, graph):
    empty(database)
    return {name: timed(job)[1] for name, job in jobs(database, graph).items()}


def benchmark_jobs(database, shapes, sizes):
    # Unreported: this compiles the kernels, and some of the server's code.
    print_row("Shape", "Nodes", *time_jobs(database, SHAPES["hubs"](200, np.random.default_rng(0))))
    for shape in shapes:
        for size in sizes:
            seconds = time_jobs(database, SHAPES[shape](size, np.random.default_rng(0)))
            print_row(shape, size, *(f"{each:.2f}" for each in seconds.values()))


def time_cypher(database, size):
    empty(database)
    graph = demo_lookalike(size * 2 // 5)
    hetvec.load(graph)
    hetvec.embed("metapath2vec", graph, write="embedding")
    hetvec.train("fastrp", graph, link="TREATS", top_k=10, write="TREATS")
    ids = graph.nodes["Disease"].ids
    classes = pa.table({"id": ids, "prediction": ids, "score": np.linspace(0, 1, len(ids))})
    publish_classes(database, classes, graph, "Disease", "category", "benchmark")
    milliseconds = {}
    for title, queries in {**cookbook(), "Printed": example_queries(database, "embedding")}.items():
        for number, query in enumerate(queries, 1):
            answers, seconds = zip(
                *(timed(partial(database.read, query)) for _ in range(REPEATS)), strict=True
            )
            assert all(answers), title
            milliseconds[title, number] = f"{1000 * median(seconds):.1f} ({1000 * seconds[0]:.0f})"
    return milliseconds


def benchmark_cypher(database, sizes):
    columns = [time_cypher(database, size) for size in sizes]
    print_row("Query", *(f"{size:,} nodes: median ms (first)" for size in sizes))
    for title, number in columns[0]:
        print_row(f"{title} {number}", *(column[title, number] for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["jobs", "cypher"])
    parser.add_argument("--sizes", nargs="+", type=int)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    args = parser.parse_args()
    with TemporaryDirectory() as folder, chdir(folder):
        # The jobs empty their database, so they must never find one of the user's.
        os.environ.pop("NEO4J_URI", None)
        os.environ["HETVEC_HOME"] = folder
        with running(hetvec.ManagedServer()) as database:
            if args.step == "jobs":
                benchmark_jobs(database, args.shapes, args.sizes or [20_000])
            else:
                benchmark_cypher(database, args.sizes or [3000, 30_000])


if __name__ == "__main__":
    main()
