"""How well `associate` orders pairs, and how fast.

    python -m benchmarks.records [order] [splits] [speed]

`order` gives `associate` some records and scores its lists on the others, with plain SciPy.
`splits` ranks a relation that was derived from records, held out by pairs and by records.
"""

import csv
import os
import subprocess
import sys
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hetvec
from benchmarks.common import DATA, print_row, public_graph, timed
from hetvec.graph.graph import Edges, Graph, Nodes, Relation

SEEDS = 10
# A pair stands out in the test records with so many of them, at so many times what was expected.
THRESHOLDS = [(2, 2), (3, 2), (2, 4)]
QUESTIONS = [
    ("ieee_vis", "Paper", "year", "Author", "Keyword"),
    ("ieee_vis", "Paper", "year", "Keyword", "Keyword"),
    ("ieee_vis", "Paper", "year", "Author", "Author"),
    ("neo4j_northwind", "Order", "orderDate", "Customer", "Product"),
    ("neo4j_northwind", "Order", "orderDate", "Product", "Product"),
]


def northwind():
    """The customers, orders and products that Neo4j's script loads."""

    def columns(name, *wanted):
        with (DATA / "neo4j_northwind" / name).open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        return [[row[column] for row in rows] for column in wanted]

    orders, buyers, days = columns("orders.csv", "orderID", "customerID", "orderDate")
    lines, products = columns("order-details.csv", "orderID", "productID")
    dates = pa.array([date.fromisoformat(day[:10]) for day in days])
    nodes = {
        "Order": Nodes(pa.array(orders), {"orderDate": dates}),
        "Customer": Nodes(pa.array(buyers).unique()),
        "Product": Nodes(pa.array(products).unique()),
    }
    ends = {
        Relation("Customer", "PURCHASED", "Order"): (buyers, orders),
        Relation("Order", "ORDERS", "Product"): (lines, products),
    }
    edges = {
        relation: Edges(nodes[relation.source].rows_of(a), nodes[relation.target].rows_of(b))
        for relation, (a, b) in ends.items()
    }
    return Graph(nodes, edges)


def named(graph, through, label):
    [relation] = [each for each in graph.edges if {each.source, each.target} == {through, label}]
    return graph.matrix(relation) if relation.source == through else graph.matrix(relation).T


def ndcg(source, scores, relevant, rng):
    """The mean at 10 over the sources with a relevant pair. Ties fall by chance."""

    def gained(values):
        order = np.lexsort((rng.random(len(values)), -values, source))
        rank = np.arange(len(order)) - np.searchsorted(source[order], source[order])
        return np.bincount(source[order], relevant[order] * (rank < 10) / np.log2(rank + 2))

    found, best = gained(scores), gained(relevant.astype(float))
    return np.mean(found[best > 0] / best[best > 0]) if best.any() else np.nan


def scores_on(graph, through, source, target, is_test, seed):
    """[thresholds, the default order and the two plain ones]."""
    train, test = (graph.subgraph({through: kept}) for kept in (~is_test, is_test))
    pairs = hetvec.associate(source, target, train, through=through, top_k=10**6, seed=seed).pairs
    a, b = (
        graph.nodes[label].rows_of(pairs[end].combine_chunks())
        for label, end in ((source, "source"), (target, "target"))
    )
    left, right = named(test, through, source), named(test, through, target)
    count = (left.T @ right).tocsr()[a, b]
    records = np.count_nonzero(left.sum(axis=1) + right.sum(axis=1))
    expected = left.sum(axis=0)[a] * right.sum(axis=0)[b] / records
    orders, rng = (
        [pairs[x].to_numpy() for x in ("score", "count", "ratio")],
        np.random.default_rng(0),
    )
    return [
        [ndcg(a, each, (count >= least) & (count >= ratio * expected), rng) for each in orders]
        for least, ratio in THRESHOLDS
    ]


def order():
    graphs = {"ieee_vis": public_graph("ieee_vis"), "neo4j_northwind": northwind()}
    headings = [
        f"{least} records at {ratio}x: default, count, ratio" for least, ratio in THRESHOLDS
    ]
    print_row("graph", "pair", "test records", *headings)
    for name, through, dated, *ends in QUESTIONS:
        graph = graphs[name]
        times = graph.nodes[through].properties[dated].to_numpy(zero_copy_only=False)
        halves = [np.random.default_rng(seed).random(len(times)) < 0.5 for seed in range(SEEDS)]
        later = times > np.sort(times)[2 * len(times) // 3]
        for split, tests in (("a random half", halves), ("the latest third", [later])):
            runs = [scores_on(graph, through, *ends, each, seed) for seed, each in enumerate(tests)]
            cells = (", ".join(f"{x:.3f}" for x in row) for row in np.nanmean(runs, axis=0))
            print_row(name, " with ".join(ends), split, *cells)


def splits():
    graph = public_graph("ieee_vis")
    pairs = (named(graph, "Paper", "Author").T @ named(graph, "Paper", "Keyword")).tocoo()
    print_row("papers a pair needs", "held out", "MRR", "degree alone")
    for least in (1, 2):
        edges = Edges(pairs.row, pairs.col).where(pairs.data >= least)
        derived = graph.with_edges(Relation("Author", "USES", "Keyword"), edges)
        for name, records in (("pairs", "none"), ("records", None)):
            options = {"link": "USES", "for_label": "Author", "records": records, "seeds": 1}
            rows = hetvec.compare(["paths"], derived, settings={"embedding": "none"}, **options)
            print_row(
                least, name, *(row["mean"] for row in rows.to_pylist() if row["metric"] == "mrr")
            )


def generated(widths, entities, one_label=False):
    """Record r names `widths[r]` nodes of each label, the popular ones most often."""
    rng, labels = np.random.default_rng(0), ["Drug"] if one_label else ["Drug", "Event"]
    record = np.repeat(np.arange(len(widths), dtype=np.int32), widths)
    edges = {}
    for label in labels:
        rows = (entities * rng.random(len(record)) ** 3).astype(np.int32)
        if widths[0] == entities:
            rows[:entities] = np.arange(entities)
        edges[Relation("Report", f"NAMES_{label.upper()}", label)] = Edges(record, rows)
    sizes = {"Report": len(widths), **dict.fromkeys(labels, entities)}
    nodes = {label: Nodes(pa.array(np.arange(n)).cast(pa.string())) for label, n in sizes.items()}
    return Graph(nodes, edges)


def speed():
    cases = {
        "1M records of 5 + 5 nodes": ([5] * 10**6, 50_000),
        "one of 1M + 1M nodes, and 800,000 of 5 + 5": ([10**6] + [5] * 800_000, 10**6),
        "10,000 records of 500 + 500": ([500] * 10_000, 50_000),
        "400,000 records of 25, within one label": ([25] * 400_000, 50_000, True),
    }
    print_row("10M edges", "pairs written", "seconds")
    for name, shape in cases.items():
        with TemporaryDirectory() as scratch:
            graph, folder, out = (
                generated(*shape),
                Path(scratch, "graph"),
                Path(scratch, "x.parquet"),
            )
            hetvec.write_graph(graph, folder)
            command = [sys.executable, "-m", "hetvec", "associate", "Drug", list(graph.nodes)[-1]]
            command += ["--graph", folder, "--out", out]
            _, seconds = timed(partial(subprocess.run, command, check=True, capture_output=True))
            print_row(name, f"{pq.read_metadata(out).num_rows:,}", seconds)


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["HETVEC_HOME"] = home
        for part in sys.argv[1:] or ["order", "splits", "speed"]:
            {"order": order, "splits": splits, "speed": speed}[part]()
