"""What the benchmarks share: the public graphs, a generated one, a timer and a table."""

import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from hetvec.graph.folder import read_graph
from hetvec.graph.graph import Edges, Graph, Nodes, Relation

DATA = Path(os.environ.get("HETVEC_BENCH_DATA") or Path(__file__).parents[2] / "shared" / "data")


def public_graph(name):
    if not (DATA / name).is_dir():
        raise SystemExit(f"{DATA / name} is missing. Point HETVEC_BENCH_DATA at the graph folders.")
    return read_graph(DATA / name)


def power_law_graph(num_nodes, num_edges, seed=0):
    """Authors, papers and fields whose degrees follow a power law, in random row order."""
    rng = np.random.default_rng(seed)
    shares = {"Author": 0.45, "Field": 0.05, "Paper": 0.5}
    sizes = {label: round(share * num_nodes) for label, share in shares.items()}

    def ends(label, count, skew):
        ranks = (sizes[label] * rng.random(count) ** skew).astype(np.int32)
        return rng.permutation(sizes[label]).astype(np.int32)[ranks]

    edges = {}
    for relation, share in [
        (Relation("Author", "WROTE", "Paper"), 0.3),
        (Relation("Paper", "CITES", "Paper"), 0.4),
        (Relation("Paper", "IN_FIELD", "Field"), 0.3),
    ]:
        count = round(share * num_edges)
        edges[relation] = Edges(
            ends(relation.source, count, 1.5), ends(relation.target, count, 2.5)
        )
    nodes = {label: Nodes(pa.array(np.arange(n)).cast(pa.string())) for label, n in sizes.items()}
    return Graph(nodes, edges)


def timed(work):
    """Run `work()`, and return its result and its wall-clock seconds."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def print_row(*cells):
    """One row of a Markdown table, at once, since the next may be minutes away."""
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
