"""The walk methods beside their published scores, their baselines and their peers.

    python -m benchmarks.walks [published] [typed] [later] [hierarchical] [peers]

`peers` needs `pip install pecanpy fastnode2vec ensmallen`; the last is GRAPE's engine.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.embedders import embedder
from benchmarks.metapath2vec import gensim_vectors, node_labels, treats_mrr
from benchmarks.node_labels import micro_f1, ten_folds
from hetvec.graph.embedding import unit_rows
from hetvec.models.adjacency import adjacency
from hetvec.models.threads import thread_count

# Micro-F1 with 90% of the labels, from CogDL's leaderboard of February 2021. node2vec's p and q
# are its paper's for each graph.
PUBLISHED = [
    ("ppi", "deepwalk", {}, 22.59),
    ("ppi", "deepwalk", {"hierarchical_softmax": True}, 22.59),
    ("ppi", "node2vec", {"p": 4, "q": 1}, 22.97),
    ("ppi", "line", {}, 23.20),
    ("blogcatalog", "deepwalk", {}, 42.69),
    ("blogcatalog", "deepwalk", {"hierarchical_softmax": True}, 42.69),
    ("blogcatalog", "node2vec", {"p": 0.25, "q": 0.25}, 42.29),
    ("blogcatalog", "line", {}, 39.21),
]
# What both sides of a race are given, with vectors of 128.
WALKS, LENGTH, WINDOW, P, Q = 10, 40, 10, 0.5, 2.0
RACE = {"walks_per_node": WALKS, "walk_length": LENGTH, "window": WINDOW}


def timed_vectors(name, graph, **settings):
    """Vectors in the graph's order and the seconds they took, with kernels loaded beforehand."""
    embedder(name, **settings).embed(power_law_graph(100, 2000))
    embedding, seconds = timed(lambda: embedder(name, **settings).embed(graph))
    return embedding.on(graph)[0], seconds


def published():
    print_row("graph", "method", "settings", "published", "hetvec", "seconds")
    for data, name, settings, score in PUBLISHED:
        graph = public_graph(data)
        vectors, seconds = timed_vectors(name, graph, **settings)
        ours = 100 * micro_f1(vectors, node_labels(graph), 0.9, splits=10)
        print_row(data, name, settings, score, ours, seconds)
    graph = public_graph("airports_usa")
    labels, folds = graph.nodes["Airport"].properties["label"], ten_folds(graph.num_nodes)
    vectors, seconds = timed_vectors("struc2vec", graph)
    # From the GCC paper's table.
    print_row(
        "airports_usa",
        "struc2vec",
        {},
        66.2,
        100 * micro_f1(vectors, labels, splits=folds),
        seconds,
    )
    degrees = np.log(adjacency(graph).sum(axis=1))[:, None]
    print_row(
        "airports_usa", "log degree", "", "", 100 * micro_f1(degrees, labels, splits=folds), ""
    )


def typed():
    """PTE beside type-blind LINE at its own defaults, and with as many samples as PTE."""
    rivals = [
        ("pte", {}),
        ("line", {}),
        ("line", {"samples_per_node": 1000, "learning_rate": 0.025}),
    ]
    print_row("task", "pte", "line", "line, trained as pte")
    for data, label in [("acm_heco", "Paper"), ("imdb", "Movie"), ("ieee_vis", "Paper")]:
        graph = public_graph(data)
        # A paper's venue is its class.
        graph = replace(graph, edges={r: e for r, e in graph.edges.items() if "Venue" not in r})
        tables = (embedder(name, **settings).embed(graph).on(graph)[0] for name, settings in rivals)
        classes = graph.nodes[label].properties["label"]
        scores = [
            micro_f1(unit_rows(table[graph.span(label)]), classes, 0.2, 10) for table in tables
        ]
        print_row(f"{data}, accuracy from a fifth of the labels", *scores)
    graph = public_graph("hetionet_core")
    scores = [treats_mrr(graph, embedder(name, **settings), 0)[0] for name, settings in rivals]
    print_row("hetionet_core, MRR of hidden TREATS", *scores)


def later():
    """CTDNE's protocol: embed the earliest 75% of the edges, and tell later ones from non-edges.

    A logistic regression on the product of a pair's vectors learns from three quarters of them.
    """
    whole = public_graph("bitcoin_alpha")
    ((relation, edges),) = whole.edges.items()
    times = edges.properties["time"].to_numpy()
    graph = whole.with_edges(relation, edges.where(times < np.quantile(times, 0.75)))
    before, ever = (adjacency(each, "").toarray() > 0 for each in (graph, whole))
    degrees = before.sum(axis=1)
    unseen = np.triu(np.outer(degrees, degrees) > 0, 1) & ~before
    true, false = np.argwhere(unseen & ever), np.argwhere(unseen & ~ever)
    print_row("seed", "ctdne AUC", "deepwalk AUC", "degrees AUC")
    for seed in range(3):
        rng = np.random.default_rng(seed)
        one, other = np.concatenate([true, rng.choice(false, len(true), replace=False)]).T
        linked, train = np.arange(len(one)) < len(true), rng.random(len(one)) < 0.75
        scores = []
        for name in ("ctdne", "deepwalk"):
            vectors = embedder(name, seed, weight="").embed(graph).on(graph)[0]
            products = vectors[one] * vectors[other]
            model = LogisticRegression(max_iter=500).fit(products[train], linked[train])
            scores.append(model.decision_function(products[~train]))
        scores.append((degrees[one] * degrees[other])[~train])
        print_row(seed, *(float(roc_auc_score(linked[~train], each)) for each in scores))


def hierarchical():
    """Gensim gets our walks, and only its training is timed."""
    graph, settings = public_graph("ppi"), {**RACE, "hierarchical_softmax": True}
    corpus = embedder("deepwalk", **settings).walks(graph).make(0, WALKS * graph.num_nodes)
    ours = timed_vectors("deepwalk", graph, **settings)
    _race(graph, ours, {"gensim": lambda: gensim_vectors(corpus, graph, hs=1, negative=0)})


def peers():
    """Each peer starts from a graph in its own format, and its compiling is left out."""
    graph = public_graph("ppi")
    # At our default rate, this small graph is overfitted and scores under the peers.
    ours = timed_vectors("node2vec", graph, **RACE, p=P, q=Q, learning_rate=0.008)
    (edges,) = graph.edges.values()
    with tempfile.NamedTemporaryFile(suffix=".tsv") as file:
        np.savetxt(file.name, np.column_stack([edges.source, edges.target]), "%d", "\t")
        runs = {peer.__name__: peer for peer in (pecanpy, fastnode2vec, grape)}
        _race(graph, ours, {name: lambda run=run: run(file.name) for name, run in runs.items()})


def _race(graph, ours, rivals):
    print_row("ppi", "seconds", "ratio", "micro-F1 from half of the labels")

    def report(name, vectors, seconds):
        print_row(
            name, seconds, seconds / ours[1], micro_f1(vectors, node_labels(graph), splits=10)
        )

    report("hetvec", *ours)
    for name, run in rivals.items():
        report(name, *run())


def pecanpy(path):
    # Its annotations come from a package that does not import beside numpy 2.
    sys.modules["nptyping"] = MagicMock()
    from pecanpy.pecanpy import SparseOTF

    peer = SparseOTF(p=P, q=Q, workers=thread_count())
    peer.read_edg(path, weighted=False, directed=False)
    # It compiles its walker on every call, so the walks are made off the clock altogether.
    walks = peer.simulate_walks(WALKS, LENGTH - 1)
    peer.simulate_walks = lambda *_, **__: walks
    vectors, seconds = timed(lambda: peer.embed(128, WALKS, LENGTH - 1, WINDOW))
    return _in_order(vectors, peer.nodes), seconds


def fastnode2vec(path):
    from fastnode2vec import Graph, Node2Vec

    graph = Graph(np.loadtxt(path, str).tolist(), directed=False, weighted=False, verbose=False)
    graph.generate_random_walk(LENGTH, P, Q, 0)
    peer = Node2Vec(graph, 128, LENGTH, WINDOW, P, Q, workers=thread_count())
    _, seconds = timed(lambda: peer.train(WALKS, verbose=False))
    return _in_order(peer.wv.vectors, peer.wv.index_to_key), seconds


def grape(path):
    # The compiled engine alone: the package around it also loads a catalogue of online data sets.
    library = Path(find_spec("ensmallen").origin).with_name("ensmallen_haswell.abi3.so")
    engine = module_from_spec(spec_from_file_location("ensmallen_haswell", library))
    graph = engine.Graph.from_csv(
        directed=False,
        edge_path=path,
        edge_list_separator="\t",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        verbose=False,
    )
    graph.enable()
    peer = engine.models.SkipGram(
        embedding_size=128,
        # It weighs all pairs in its window alike, so half as wide gives as many as gensim draws.
        window_size=WINDOW // 2,
        number_of_negative_samples=5,
        walk_length=LENGTH,
        iterations=WALKS,
        epochs=1,
        # Release 0.8.100 dies of an illegal instruction here with any other p or q.
        return_weight=1.0,
        explore_weight=1.0,
        # Its default, and the best of six from 0.002 to 0.2.
        learning_rate=0.01,
        verbose=False,
    )
    (vectors, _), seconds = timed(lambda: peer.fit_transform(graph))
    return _in_order(vectors, graph.get_node_names()), seconds


def _in_order(vectors, names):
    return vectors[np.argsort(list(map(int, names)))]


PARTS = {part.__name__: part for part in (published, typed, later, hierarchical, peers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
