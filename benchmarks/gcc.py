"""GCC on airports that it never saw, search between two graphs, and the time of its subgraphs.

python -m benchmarks.gcc airports --device cuda --jobs 2
python -m benchmarks.gcc speed
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.common import print_row, public_graph, timed
from benchmarks.folds import fit, fold_trial, folds, options, pretrain, processes, spread
from hetvec.graph.graph import Graph, Nodes
from hetvec.graph.union import side_by_side
from hetvec.models import registry
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute, Embedder
from hetvec.models.gcc.views import Viewer

SOURCES = ["cora", "citeseer", "ppi", "bitcoin_alpha"]
ENCODERS = {
    "end-to-end": {},
    "moco": {"contrast": "moco"},
    # Only its batch statistics are fitted.
    "untrained": {"epochs": 2, "learning_rate": 1e-12},
}


def accuracy(x, graph, seed):
    """Of logistic regression over ten folds, with the paper's C."""
    y = np.array(graph.nodes["Airport"].properties["label"].to_pylist())
    model = LogisticRegression(C=1000, max_iter=300)
    return np.mean([model.fit(x[a], y[a]).score(x[b], y[b]) for a, b in folds(y, seed)])


def thinned(graph, seed):
    """A copy with nine edges in ten."""
    rng = np.random.default_rng(seed)
    edges = {name: x.where(rng.random(len(x)) < 0.9) for name, x in graph.edges.items()}
    return replace(graph, edges=edges)


def hits(scores, seed, top=10):
    """How often a node's own copy is among its best matches, with ties broken at random."""
    scores = scores + np.random.default_rng(seed).random(scores.shape) * 1e-9
    return np.mean((scores > scores.diagonal()[:, None]).sum(axis=1) < top)


def frozen(name, seed, device, small):
    sources = [
        Graph({label: Nodes(own.ids) for label, own in graph.nodes.items()}, graph.edges)
        for graph in map(public_graph, SOURCES)
    ]
    settings = ENCODERS[name] if small else {"epochs": 100} | ENCODERS[name]
    stored = pretrain("gcc", side_by_side(sources), f"{name} {seed}", settings, seed, device)
    airports = public_graph("airports_usa")
    graphs = airports, thinned(airports, 2 * seed), thinned(airports, 2 * seed + 1)
    # Each graph gets walks of its own, as unrelated graphs would.
    whole, one, other = (
        registry.create("gcc", Embedder, {"pretrained": stored}, Compute(3 * seed + number, device))
        .embed(graph)
        .on(graph)[0]
        for number, graph in enumerate(graphs)
    )
    scores = accuracy(whole, airports, seed), hits(one @ other.T, seed)
    print(name, seed, *scores, file=sys.stderr, flush=True)
    return scores


def by_degree(seed):
    airports = public_graph("airports_usa")
    graphs = airports, thinned(airports, 2 * seed), thinned(airports, 2 * seed + 1)
    whole, one, other = (np.log1p(np.diff(adjacency(graph).indptr))[:, None] for graph in graphs)
    return accuracy(whole, airports, seed), hits(-abs(one - other.T), seed)


def fine_tuned(name, fold, device, small, seed=0):
    trial = fold_trial(public_graph("airports_usa"), "Airport", seed, fold)
    return fit(trial, "gcc", {"epochs": 4} if small else {}, seed, device, f"{name} {seed}")[1][
        "accuracy"
    ]


def airports(pool, chosen):
    seeds = range(chosen.seeds)
    first = {
        (x, seed): pool.submit(frozen, x, seed, chosen.device, chosen.small)
        for x in ENCODERS
        for seed in seeds
    }
    second = {}
    for name in ENCODERS:
        first[name, 0].result()
        second[name] = [
            pool.submit(fine_tuned, name, fold, chosen.device, chosen.small) for fold in range(10)
        ]
    print_row(
        "encoder", "frozen ± over seeds", "fine-tuned ± over folds", "own copy among ten matches"
    )
    degree = np.array([by_degree(seed) for seed in seeds]).T
    print_row("degree alone", spread(degree[0]), "", spread(degree[1]))
    for name in reversed(ENCODERS):
        probe, search = np.array([first[name, seed].result() for seed in seeds]).T
        tuned = [job.result() for job in second[name]]
        print_row(name, spread(probe), spread(tuned), spread(search))


def speed(count=500):
    """A view's whole cost on one thread, beside other solvers of its eigenproblem alone."""
    print_row("graph", "nodes a view", "µs a view", "LAPACK alone", "ARPACK alone")
    for name in ["cora", "airports_usa", "blogcatalog"]:
        graph, rng = public_graph(name), np.random.default_rng(0)
        viewer, centres = Viewer(graph, 256, 0.8, 32), rng.integers(graph.num_nodes, size=count)
        starts, nodes = viewer.walk(centres, rng)
        viewer.around(centres[:1], rng)
        matrix, sparse = adjacency(graph), []
        for own in np.split(nodes, starts[1:-1]):
            part = matrix[own][:, own].sign()
            roots = diags_array(part.sum(axis=1).clip(1) ** -0.5)
            sparse.append(roots @ part @ roots)
        dense, sparse = [x.toarray() for x in sparse], [x for x in sparse if x.shape[0] > 2]
        works = [
            lambda v=viewer, c=centres, r=rng: v.around(c, r),
            lambda own=dense: [np.linalg.eigh(x) for x in own],
            lambda own=sparse: [eigsh(x, min(x.shape[0] - 2, 32), which="LA") for x in own],
        ]
        with threadpool_limits(1):
            print_row(name, len(nodes) // count, *(round(timed(x)[1] / count * 1e6) for x in works))
    graph, method = (
        public_graph("airports_usa"),
        registry.create("gcc", Embedder, {}, Compute(0, "cpu")),
    )
    registry.create("gcc", Embedder, {"epochs": 1, "batches": 1}).embed(
        public_graph("karate_mirrored")
    )
    embedding, seconds = timed(lambda: method.embed(graph))
    again = timed(lambda: method.embed(graph, embedding))[1]
    print(f"airports_usa: {seconds:.1f} s to train and embed, {again:.1f} s to embed alone")


if __name__ == "__main__":
    chosen = options(__doc__, ["airports", "speed"], seeds=3)
    if "speed" in chosen.parts:
        speed()
    if "airports" in chosen.parts:
        with processes(chosen.jobs) as pool:
            airports(pool, chosen)
