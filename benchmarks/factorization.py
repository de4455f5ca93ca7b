"""The factorisation methods: their scores, their speed beside peers, and their scale.

python -m benchmarks.factorization scores others special propagation peers scale
python -m benchmarks.factorization devices --device cuda

`peers` needs `pip install --no-deps nodevectors csrgraph cogdl tabulate karateclub pycleora`.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks.common import print_row, public_graph, timed
from benchmarks.embedders import embedder
from benchmarks.node_labels import logistic_weights, micro_f1, ten_folds
from hetvec.graph.embedding import unit_rows
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Edges, Graph, Nodes, Relation

METHODS = ("prone", "netmf", "netsmf", "fastrp")


def embedded(name, graph, device, seed=0, **settings):
    """The vectors in the graph's order, and the seconds that the fit took."""
    method = embedder(name, seed, device, **settings)
    embedding, seconds = timed(lambda: method.embed(graph))
    return embedding.on(graph)[0], seconds


def labels_of(graph):
    (nodes,) = graph.nodes.values()
    return nodes.properties.get("labels") or nodes.properties["label"]


def score(vectors, graph, share, splits=10):
    return 100 * micro_f1(vectors, labels_of(graph), share, splits)


def linked_graph(nodes, edges):
    """One component with a power law of degrees, in random row order."""
    rng = np.random.default_rng(0)
    later = np.concatenate([np.arange(1, nodes), rng.integers(1, nodes, edges - nodes + 1)])
    earlier = (later * rng.random(edges) ** 3).astype(np.int64)
    rows = rng.permutation(nodes).astype(np.int32)
    ids = Nodes(pa.array(np.arange(nodes)).cast(pa.string()))
    return Graph({"N": ids}, {Relation("N", "LINKED", "N"): Edges(rows[later], rows[earlier])})


def scores(device):
    print_row("Graph", "Method", "Seconds", "Micro-F1 with 10% of labels", "with 90%")
    for name in ("ppi", "blogcatalog"):
        graph = public_graph(name)
        for method in METHODS:
            vectors, seconds = embedded(method, graph, device)
            print_row(name, method, seconds, *(score(vectors, graph, x) for x in (0.1, 0.9)))
    graph = public_graph("airports_usa")
    vectors, seconds = embedded("prone", graph, device)
    accuracy = score(vectors, graph, 0.9, ten_folds(graph.num_nodes))
    print_row("airports_usa", "prone", seconds, "", accuracy)


def others(device):
    """The methods of other families that have no published score under this protocol."""
    graph = public_graph("ppi")
    for method in ("pte", "harp", "watch-your-step", "splitter"):
        embedded(method, linked_graph(200, 600), device, dim=16)
        vectors, seconds = embedded(method, graph, device)
        print_row("ppi", method, seconds, score(vectors, graph, 0.9))


def special(device):
    signs(device)
    print_row("cora_coauthorship_hypergraph", "Seconds", "Accuracy from 140 labels", "from half")
    graph = public_graph("cora_coauthorship_hypergraph")
    papers, classes = graph.span("Paper"), graph.nodes["Paper"].properties["label"]
    for method in ("hypergraph-spectral", "prone", "netmf", "deepwalk"):
        vectors, seconds = embedded(method, graph, device)
        # At one length, since the classifier's penalty favours longer vectors.
        units, shares = unit_rows(vectors[papers]), (140 / len(classes), 0.5)
        print_row(method, seconds, *(100 * micro_f1(units, classes, x, 10) for x in shares))


def signs(device):
    """Hide a fifth of the pairs, both ways, and tell their signs from the two ends' vectors."""
    graph = public_graph("bitcoin_alpha")
    ((relation, edges),) = graph.edges.items()
    friendly = edges.properties["sign"].to_numpy() > 0
    pairs = np.unique(np.sort([edges.source, edges.target], axis=0), axis=1, return_inverse=True)[1]
    blind = {"weight": pa.array(np.abs(edges.properties["weight"].to_numpy()))}
    print_row("bitcoin_alpha", "Seconds", "AUC of the cosine", "of a classifier")
    for method, title, seen in [
        ("signed-spectral", "", edges),
        ("signed-spectral", " without signs", Edges(edges.source, edges.target, blind)),
        ("prone", " without signs", Edges(edges.source, edges.target, blind)),
    ]:
        results = []
        for seed in range(5):
            held = np.random.default_rng(seed).random(len(edges))[pairs] < 0.2
            known = graph.with_edges(relation, seen.where(~held))
            vectors, seconds = embedded(method, known, device)
            one, other = vectors[edges.source], vectors[edges.target]
            # Products of unit vectors' entries are small, and are scaled to about their size.
            x = np.hstack([one, other, 8 * one * other, np.ones((len(edges), 1), np.float32)])
            learned = x @ logistic_weights(x[~held], friendly[~held, None])
            guesses = (one * other).sum(axis=1), learned
            results.append(
                [seconds, *(100 * roc_auc_score(friendly[held], g[held]) for g in guesses)]
            )
        print_row(method + title, *np.mean(results, axis=0))


def propagation(device):
    print_row("Graph", "Method", "Micro-F1", "with spectral propagation")
    for name, share in [("ppi", 0.5), ("dblp_prone", 0.05)]:
        graph = public_graph(name)
        for method in ("fastrp", "line", "deepwalk"):
            fits = (embedded(method, graph, device, spectral_propagation=x) for x in (False, True))
            print_row(name, method, *(score(vectors, graph, share, 3) for vectors, _ in fits))


def peers(device):
    from benchmarks import factorization_peers as theirs

    print_row("Graph", "Method", "By", "Seconds", "Micro-F1")
    for name, share, method, settings, rivals in theirs.RACES:
        graph, title = public_graph(name), f"{method} {settings or ''}"
        ours = [embedded(method, graph, device, seed, **settings) for seed in range(3)]
        for by in ("hetvec", *rivals):
            runs = ours if by == "hetvec" else [rivals[by](graph)]
            while len(runs) < 3 and runs[0][1] < 2:
                runs.append(rivals[by](graph))
            quality = np.mean([score(vectors, graph, share, 2) for vectors, _ in runs])
            print_row(name, title, by, min(seconds for _, seconds in runs), quality)


def scale(device):
    """From a graph folder to a Parquet file, as a user would."""
    from benchmarks.scale import peak_memory

    print_row("1.1M nodes, 3M edges", "Seconds", "GB")
    with tempfile.TemporaryDirectory() as folder:
        write_graph(linked_graph(1_100_000, 3_000_000), Path(folder, "graph"))
        options = {"cwd": folder, "env": {**os.environ, "HETVEC_HOME": f"{folder}/home"}}
        for method in ("prone", "fastrp"):
            command = [sys.executable, "-m", "hetvec", "embed", method, "--device", device]
            command += ["--graph", "graph", "--out", "vectors.parquet"]
            peak, seconds = timed(lambda command=command: peak_memory(command, **options))
            print_row(method, seconds, peak / 1e9)


def devices(device):
    """Each method on the CPU and on `device`, and how alike the two fits' cosines are."""
    print_row("Method", "Nodes", "Seconds on the CPU", f"on {device}", "Mean difference of cosines")
    sizes = {"prone": 1_100_000, "fastrp": 1_100_000, "netmf": 20_000, "netsmf": 100_000}
    for method, nodes in (sizes | {"signed-spectral": 200_000}).items():
        graph = linked_graph(nodes, 3 * nodes)
        (ours, cpu), (theirs, other) = (embedded(method, graph, x) for x in ("cpu", device))
        gap = np.abs(ours[:500] @ ours[:500].T - theirs[:500] @ theirs[:500].T).mean()
        print_row(method, nodes, cpu, other, float(gap))


PARTS = {
    part.__name__: part for part in (scores, others, special, propagation, peers, scale, devices)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    # Load or compile the kernels off the clock.
    for each in (*METHODS, "signed-spectral"):
        embedded(each, linked_graph(1000, 3000), arguments.device, dim=16)
    for part in arguments.parts:
        PARTS[part](arguments.device)
