"""Every embedder but the graph networks, at its defaults, on graphs of awkward shapes.

python -m benchmarks.embedders [--sizes 2000 20000] [--shapes hubs text] [--methods prone line]

A cell holds the seconds of the fit, and the share of items whose nearest item is of their own kind,
which chance puts at 0.2.
"""

import argparse

import numpy as np
import pyarrow as pa

from benchmarks.common import print_row, timed
from benchmarks.shapes import KINDS, SHAPES
from hetvec.graph.embedding import most_similar
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder, Encoder, Objective

METHODS = [
    name
    for name in registry.names(Embedder)
    if not issubclass(registry.lookup(name), (Encoder, Objective))
]
SETTINGS = {"monet": {"remove": "User.region"}, "hne": {"exclude": "User.region"}}


def embedder(name, seed=0, device="cpu", deterministic=False, **settings):
    return registry.create(name, Embedder, settings, Compute(seed, device, deterministic))


def unlabelled_graph(shape, size):
    """Without the items' kinds, and with the times and properties that some methods need."""
    rng = np.random.default_rng(0)
    graph = SHAPES[shape](size, rng)
    items, users = graph.nodes["Item"].properties, graph.nodes["User"]
    kinds = items.pop("kind").cast(pa.int8()).to_numpy()
    if not items:
        items["features"] = pa.array(list(rng.normal(np.eye(KINDS)[kinds], 0.3)))
    users.properties["region"] = pa.array(rng.choice(["east", "west"], len(users)))
    for edges in graph.edges.values():
        edges.properties["time"] = pa.array(rng.random(len(edges)))
    return graph


def same_kind(embedding, graph):
    vectors, found = (part[graph.span("Item")] for part in embedding.on(graph))
    vectors, kinds = vectors[found], np.flatnonzero(found) % KINDS
    queries = np.arange(min(len(kinds), 1000))
    nearest = most_similar(vectors[queries], vectors, 1, leave_out=queries)[0][:, 0]
    return np.mean(kinds[nearest] == kinds[queries])


def measure(name, graph):
    method = embedder(name, **SETTINGS.get(name, {}))
    embedding, seconds = timed(lambda: method.embed(graph))
    return f"{seconds:.2f} s, {same_kind(embedding, graph):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[2000, 20_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    args = parser.parse_args()
    graphs = {f"{x}, {n:,}": unlabelled_graph(x, n) for n in args.sizes for x in args.shapes}
    print_row("Method", *graphs)
    for name in args.methods:
        # Load or compile the kernels off the clock.
        measure(name, unlabelled_graph("hubs", 100))
        print_row(name, *(measure(name, graph) for graph in graphs.values()))


if __name__ == "__main__":
    main()
