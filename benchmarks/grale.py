"""Label propagation over Grale's graph and over a plain nearest-neighbour graph; time by size.

    python -m benchmarks.grale [quality [GRAPH Label.property] | scale [NODES...]]

The peer is an exact search on the same features, all weighted alike. Validation picks its number
of neighbours and the power of the cosine that weighs an edge. Grale runs on its defaults.
"""

import sys

import numpy as np
import pyarrow as pa

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from hetvec.graph.graph import Edges
from hetvec.models import registry
from hetvec.models.base import Builder, Classifier, Compute
from hetvec.models.grale.fitting import points_of, propagate
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

SEEDS, NEIGHBOURS, POWERS = 10, (10, 20, 40, 80, 160), (1, 2, 4)


def nearest_graphs(points):
    cosines = (points.sparse @ points.sparse.T).toarray() + points.dense @ points.dense.T
    np.fill_diagonal(cosines, 0)
    nearest = np.argsort(-cosines, axis=1)[:, : max(NEIGHBOURS)].astype(np.int32)
    for count in NEIGHBOURS:
        source = np.repeat(np.arange(len(points), dtype=np.int32), count)
        target = nearest[:, :count].ravel()
        for power in POWERS:
            weights = np.maximum(cosines[source, target], 0) ** power
            yield Edges(source, target, {"weight": pa.array(weights)})


def best_on_validation(trial, graphs):
    problem = trial.problem

    def accuracy(fit):
        predicted = fit.predict(problem.validation).argmax(axis=1)
        return problem.validation_targets[np.arange(len(predicted)), predicted].mean()

    nodes = trial.graph.nodes[problem.label]
    return max((propagate(nodes, edges, problem) for edges in graphs), key=accuracy)


def quality(name="imdb", target="Movie.label"):
    graph, plain, scores = public_graph(name), None, []
    for seed in range(SEEDS):
        trial = prepare(graph, Task(classify=target, split="random"), seed)
        grale = registry.create("grale", Builder, {}, Compute(seed))
        plain = plain or list(nearest_graphs(points_of(trial.graph, trial.problem, grale.config)))
        recorded = registry.create("label-propagation", Classifier)
        fits = trial.fit(grale), best_on_validation(trial, plain), trial.fit(recorded)
        scores.append([trial.score(fit).scores["accuracy"] for fit in fits])
    print_row(f"edges on {name}", "accuracy", "Grale's lead", "its standard error", "seeds led")
    names = "Grale", "nearest neighbours", "the graph's own"
    for edges, own in zip(names, np.transpose(scores), strict=True):
        lead = np.array(scores)[:, 0] - own
        error = lead.std(ddof=1) / np.sqrt(SEEDS)
        print_row(edges, own.mean(), lead.mean(), error, f"{np.sum(lead > 0)} of {SEEDS}")


def papers(count):
    """Papers with authors, fields, citations and 32 features. A tenth have one of four classes."""
    graph, rng = power_law_graph(2 * count, 10 * count), np.random.default_rng(0)
    classes = rng.integers(4, size=count)
    features = (rng.standard_normal((count, 32)) + 2 * np.eye(32)[classes]).astype(np.float32)
    graph.nodes["Paper"].properties.update(
        features=pa.FixedSizeListArray.from_arrays(features.ravel(), 32),
        label=pa.array(classes, mask=rng.random(count) > 0.1),
    )
    return prepare(graph, Task(classify="Paper.label"))


def scale(*sizes):
    grale = registry.create("grale", Builder)
    papers(100).fit(grale)  # Imports and compiles.
    print_row("nodes", "pairs scored", "seconds", "microseconds a node", "accuracy")
    for count in map(int, sizes or (5_000, 20_000, 80_000)):
        trial = papers(count)
        fit, seconds = timed(lambda trial=trial: trial.fit(grale))
        accuracy = trial.score(fit).scores["accuracy"]
        print_row(count, fit.report["candidates"], seconds, 1e6 * seconds / count, accuracy)


if __name__ == "__main__":
    steps = {"quality": quality, "scale": scale}
    for step in sys.argv[1:2] or steps:
        steps[step](*sys.argv[2:])
