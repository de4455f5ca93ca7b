"""The encoders with their default settings: scores, speed beside PyG, awkward shapes and scale.

    python -m benchmarks.encoders scores   test scores on --graphs over --seeds, and a fit's time
    python -m benchmarks.encoders speed    time to GCN's published score on cora
    python -m benchmarks.encoders shapes   a fit's time on each of --shapes, with --nodes
    python -m benchmarks.encoders scale --methods pprgo    1M nodes and 10M edges

Times leave out imports and reading files. Ours cover a whole fit, from the graph's Arrow columns to
every node's prediction; PyG's start from ready tensors.
"""

import argparse
import resource
import time

import hetvec.models  # noqa: F401  (sets OpenMP's wait policy, for both sides, before torch loads)

# isort: split
import numpy as np
import pyarrow as pa
import torch
from torch.nn import functional

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.shapes import SHAPES
from hetvec.models import registry
from hetvec.models.base import Compute, Method
from hetvec.models.threads import limit_threads
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

METHODS = ["gcn", "gat", "grand", "graphsage", "gin", "mpnn", "pprgo"]
PAPERS = Task(classify="Paper.label")
TASKS = {
    "cora": PAPERS,
    "citeseer": PAPERS,
    "acm_heco": PAPERS,
    "imdb": Task(classify="Movie.label"),
    "disease_kg": Task(link="TREATS"),
}
PUBLISHED = 0.815


def fit_and_score(trial, name, seed, device, settings=None):
    """The test score, the fit, and its seconds."""
    method = registry.create(name, trial.kind, settings, Compute(seed, device))
    fit, seconds = timed(lambda: trial.fit(method))
    evaluation = trial.score(fit)
    return evaluation.scores[evaluation.metric], fit, seconds


def spread(scores):
    return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores, ddof=1):.1f}"


def scores(arguments):
    for graph_name in arguments.graphs:
        graph = public_graph(graph_name)
        trials = [prepare(graph, TASKS[graph_name], seed) for seed in range(arguments.seeds)]
        for name in arguments.methods or METHODS:
            fits = (fit_and_score(x, name, seed, arguments.device) for seed, x in enumerate(trials))
            found, _, seconds = zip(*fits, strict=True)
            print_row(graph_name, name, spread(found), f"{np.median(seconds):.1f} s")


def pyg_script(x, edges, classes, masks, seed):
    """PyG's GCN example. After each epoch: its seconds, and the test score at the best so far."""
    from torch_geometric.nn import GCNConv

    torch.manual_seed(seed)
    start, best, history = time.perf_counter(), (0, 0), []
    first, second = GCNConv(x.shape[1], 16, cached=True), GCNConv(16, 7, cached=True)
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimiser = torch.optim.Adam(groups, lr=0.01)

    def forward(training):
        hidden = first(functional.dropout(x, 0.5, training), edges).relu()
        return second(functional.dropout(hidden, 0.5, training), edges)

    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(forward(True)[masks["train"]], classes[masks["train"]]).backward()
        optimiser.step()
        with torch.no_grad():
            right = (forward(False).argmax(dim=1) == classes).float()
        if (validation := right[masks["val"]].mean()) > best[0]:
            best = validation, right[masks["test"]].mean().item()
        history.append((time.perf_counter() - start, best[1]))
    return history


def speed(arguments):
    graph = public_graph("cora")
    columns, (cites,) = graph.nodes["Paper"].properties, graph.edges.values()
    x = functional.normalize(torch.tensor(columns["features"].to_pylist()).float(), p=1)
    classes = torch.tensor(np.unique(columns["label"].to_pylist(), return_inverse=True)[1])
    split = np.array(columns["split"].to_pylist())
    masks = {part: torch.tensor(split == part) for part in ("train", "val", "test")}
    edges = torch.tensor(np.array([cites.source, cites.target])).long()
    edges, trial = torch.cat([edges, edges.flip(0)], dim=1), prepare(graph, PAPERS)

    fit_and_score(trial, "gcn", 0, "cpu", {"epochs": 2})
    seeds = range(arguments.seeds)
    found, _, seconds = zip(*(fit_and_score(trial, "gcn", x, "cpu") for x in seeds), strict=True)
    print_row("hetvec, a whole fit", spread(found), np.mean(seconds))
    peer = np.array([pyg_script(x, edges, classes, masks, seed) for seed in seeds])
    times, means = np.median(peer[..., 0], axis=0), peer[..., 1].mean(axis=0)
    # Knowing the test scores, the peer stops as soon as their mean is reached, or is at its best.
    stop = int(np.argmax(means >= min(PUBLISHED, means.max())))
    for case, epoch in (("stopped by its test score", stop), ("the whole script", 199)):
        ratio = f"{times[epoch] / np.mean(seconds):.1f}x"
        print_row(
            f"PyG, {case}, {epoch + 1} epochs", spread(peer[:, epoch, 1]), times[epoch], ratio
        )


def shapes(arguments):
    """An encoder learns classes, or links if its name ends in -links. An objective embeds."""
    names = arguments.methods or ["hgt", "hgt-links", "gcn", "gpt-gnn"]

    def seconds(graph, name, settings=None):
        method, of_links, _ = name.partition("-links")
        trial = prepare(graph, Task(link="LIKES") if of_links else Task(classify="Item.kind"))
        method = registry.create(method, Method, settings, Compute(0, arguments.device))
        return f"{timed(lambda: trial.fit(method))[1]:.1f}"

    for name in names:
        seconds(SHAPES["text"](200, np.random.default_rng(0)), name, {"epochs": 1})
    print_row("seconds", *names)
    for shape in arguments.shapes:
        graph = SHAPES[shape](arguments.nodes, np.random.default_rng(0))
        print_row(shape, *(seconds(graph, name) for name in names))


def planted(nodes, edges, classes=10, width=64):
    """A power-law graph where most edges stay within a class, and features only hint at it.

    A node's class is its row modulo `classes`, and one paper in ten is known.
    """
    graph, rng = power_law_graph(nodes, edges), np.random.default_rng(0)
    for each in graph.edges.values():
        within = each.target - each.target % classes + each.source % classes
        each.target[:] = np.where(rng.random(len(each)) < 0.7, within, each.target)
    for own in graph.nodes.values():
        features = rng.standard_normal((len(own), width), np.float32)
        features[np.arange(len(own)), np.arange(len(own)) % classes] += 1
        own.properties["features"] = pa.FixedSizeListArray.from_arrays(features.ravel(), width)
    papers = graph.nodes["Paper"]
    unknown = rng.random(len(papers)) > 0.1
    papers.properties["label"] = pa.array(np.arange(len(papers)) % classes, mask=unknown)
    return graph


def scale(arguments):
    """The peak is the process's, graph included, so give one method for its own."""
    trial = prepare(planted(1_000_000, 10_000_000), PAPERS)
    for name in arguments.methods or ["graphsage"]:
        settings = {"epochs": arguments.epochs}
        score, fit, seconds = fit_and_score(trial, name, 0, arguments.device, settings)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        batches = f"{len(fit.report['losses'])} epochs, batches of {fit.report['batch_size']}"
        print_row(name, batches, f"accuracy {score:.3f}", f"{seconds:.0f} s", f"{peak:.2f} GB")


def main():
    parts = {"scores": scores, "speed": speed, "shapes": shapes, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--nodes", type=int, default=2000, help="for shapes")
    parser.add_argument("--graphs", nargs="+", choices=TASKS, default=["cora", "citeseer"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=10, help="for scale")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    limit_threads()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
