"""Pre-training with default settings: each objective against none, and DGI's own scores.

python -m benchmarks.pretraining [objectives] [ablation] [dgi] [retrain]
    [--encoder E] [--graphs G ...] [--seeds N] [--device D] [--processes N]
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from benchmarks.common import print_row, public_graph
from hetvec.graph.embedding import most_similar
from hetvec.models import registry
from hetvec.models.base import Compute, Method
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

CLASSES = {
    "ieee_vis": {"classify": "Paper.label", "split": "time"},
    "imdb": {"classify": "Movie.label"},
    "acm_heco": {"classify": "Paper.label"},
}
LINKS = {"hetionet_core": {"link": "TREATS"}, "disease_kg": {"link": "TREATS"}}
PLANETOID, PAPERS = ("cora", "citeseer"), {"classify": "Paper.label"}
CURVE = (0.1, 0.2, 0.5, 1)
OBJECTIVES = ("gpt-gnn", "gae", "graphsage-unsupervised", "dgi")
ABLATIONS = {
    "edges only": {"attribute_weight": 0},
    "attributes only": {"edge_weight": 0},
    "earlier years only": {},
}


def fine_tuned(name, task, shares, encoder, arm, seed, device):
    """One arm's test score at each share of the labels. All arms have the same network."""
    graph, compute = public_graph(name), Compute(seed, device)
    if name == "ieee_vis":
        papers = graph.nodes["Paper"].properties
        papers["label"] = pc.replace_substring(papers["label"], "SciVis", "Vis")
    results, method = {}, registry.create(encoder, Method, {}, compute)
    network = method.config.model_dump(include=set(method.config.architecture))
    with tempfile.TemporaryDirectory() as scratch:
        folder = None if arm == "none" else Path(scratch)
        if folder:
            trial = prepare(graph, Task(**task), seed)
            seen = trial.past() if arm == "earlier years only" else trial.graph
            objective = "gpt-gnn" if arm in ABLATIONS else arm
            settings = {"encoder": encoder, **network, **ABLATIONS.get(arm, {})}
            registry.create(objective, Method, settings, compute).pretrain(seen, folder)
        for share in shares:
            trial = prepare(graph, Task(**task, label_share=share), seed)
            score = trial.score(trial.fit(method, folder))
            row = f"{name} {share:.0%}"
            if arm == "none":
                results[row, "baseline"] = score.baseline[score.metric]
            results[row, arm] = score.scores[score.metric]
    return results


def frozen(name, seed, device):
    """DGI's vectors under the linear head, on the Planetoid split."""
    trial = prepare(public_graph(name), Task(**PAPERS), seed)
    fit = trial.fit(registry.create("dgi", Method, {}, Compute(seed, device)))
    return {(name, "dgi"): trial.score(fit).scores["accuracy"]}


def table(work, jobs, options):
    """Run each job with each seed, and print each cell's mean and standard deviation."""
    cells = defaultdict(lambda: defaultdict(list))
    if options.processes > 1:
        os.environ["HETVEC_THREADS"] = "1"
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        runs = [(*job, seed) for seed in range(options.seeds) for job in jobs]
        futures = [pool.submit(work, *run, options.device) for run in runs]
        for run, future in zip(runs, futures, strict=True):
            print(run[-1], future.result(), file=sys.stderr, flush=True)
            for (row, column), value in future.result().items():
                cells[row][column].append(value)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    print_row("", *columns)
    for name, row in cells.items():
        texts = {key: f"{np.mean(x):.3f} ± {np.std(x, ddof=1):.3f}" for key, x in row.items()}
        print_row(name, *(texts.get(column, "") for column in columns))


def objectives(options):
    tasks = {name: (task, CURVE) for name, task in CLASSES.items()}
    tasks |= {name: (task, (1,)) for name, task in LINKS.items()}
    tasks |= dict.fromkeys(PLANETOID, (PAPERS, (0.25, 1)))
    jobs = [
        (name, *tasks[name], options.encoder, arm)
        for name in options.graphs
        for arm in ("none", *OBJECTIVES)
    ]
    table(fine_tuned, jobs, options)


def ablation(options):
    # acm_heco's whole training set is 20 labels a class.
    jobs = [
        (name, task, (1,) if name == "acm_heco" else CURVE[:1], options.encoder, arm)
        for name, task in CLASSES.items()
        for arm in ABLATIONS
        if arm != "earlier years only" or "split" in task
    ]
    table(fine_tuned, jobs, options)


def dgi(options):
    table(frozen, [(name,) for name in PLANETOID], options)


def retrain(options):
    """After 1% of edges arrive: the nearest papers that a warm start keeps, and its accuracy."""
    trial, rng = (
        prepare(public_graph("acm_heco"), Task(classify="Paper.label")),
        np.random.default_rng(0),
    )
    earlier = trial.graph
    for relation, edges in trial.graph.edges.items():
        earlier = earlier.with_edges(relation, edges.where(rng.random(len(edges)) > 0.01))
    method = registry.create("gpt-gnn", Method, {}, Compute(0, options.device))
    live = method.embed(earlier)
    fits = {"warm start": method.embed(trial.graph, live), "fresh": method.embed(trial.graph)}

    def nearest(embedding):
        papers = embedding.labels["Paper"].vectors
        return most_similar(papers, papers, 10, np.arange(len(papers)))[0]

    for name, embedding in fits.items():
        kept = (nearest(live)[:, :, None] == nearest(embedding)[:, None]).sum(axis=(1, 2)).mean()
        accuracy = trial.score_embedding(embedding).scores["accuracy"]
        print_row(name, f"{kept:.1f} of 10 kept", f"accuracy {accuracy:.3f}")


PARTS = {part.__name__: part for part in (objectives, ablation, dgi, retrain)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--encoder", default="hgt")
    parser.add_argument("--graphs", nargs="+", default=[*CLASSES, *LINKS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
