"""HGT from scratch against HGT pre-trained with GPT-GNN, with default settings.

python -m benchmarks.pretraining [classes] [links] [retrain] [speed] [--device D] [--processes N]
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

from benchmarks.common import print_row, public_graph, timed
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
CURVE = (0.1, 0.2, 0.5, 1)
OBJECTIVES = {
    "gpt-gnn": {},
    "earlier years only": {},
    "edges only": {"attribute_weight": 0},
    "attributes only": {"edge_weight": 0},
}


def scores(name, task, shares, arm, seed, device):
    """One arm's test score at each share of the labels. Both arms have the same inputs."""
    graph, compute = public_graph(name), Compute(seed, device)
    if name == "ieee_vis":
        papers = graph.nodes["Paper"].properties
        papers["label"] = pc.replace_substring(papers["label"], "SciVis", "Vis")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if arm in OBJECTIVES else None
        if folder:
            trial = prepare(graph, Task(**task), seed)
            seen = trial.past() if arm == "earlier years only" else trial.graph
            registry.create("gpt-gnn", Method, OBJECTIVES[arm], compute).pretrain(seen, folder)
        for share in shares:
            trial = prepare(graph, Task(**task, label_share=share), seed)
            score = trial.score(trial.fit(registry.create("hgt", Method, {}, compute), folder))
            results[name, arm, share] = score.scores[score.metric]
            if arm == "scratch":
                results[name, score.baseline_name, share] = score.baseline[score.metric]
            print(name, arm, share, seed, score.scores, score.baseline, file=sys.stderr, flush=True)
    return results


def table(jobs, options):
    """Run (name, task, shares, arm, seed) jobs, and print each cell's mean and deviation."""
    cells = defaultdict(lambda: defaultdict(list))
    if options.processes > 1:
        os.environ["HETVEC_THREADS"] = "1"
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        for job in [pool.submit(scores, *job, options.device) for job in jobs]:
            for (name, arm, share), value in job.result().items():
                cells[name, arm][share].append(value)
    for (name, arm), by_share in sorted(cells.items()):
        texts = (
            f"{share:.0%}: {np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"
            for share, values in by_share.items()
        )
        print_row(name, arm, *texts)


def classes(options):
    jobs = []
    for arm in ("gpt-gnn", "scratch", "earlier years only", "edges only", "attributes only"):
        for name, task in CLASSES.items():
            # acm_heco's whole training set is 20 labels a class.
            few = (1,) if name == "acm_heco" else CURVE[:1]
            shares = CURVE if arm in ("gpt-gnn", "scratch") else few
            if arm != "earlier years only" or "split" in task:
                jobs += [(name, task, shares, arm, seed) for seed in range(3)]
    table(jobs, options)


def links(options):
    jobs = [
        (name, {"link": "TREATS"}, (1,), arm, seed)
        for arm in ("gpt-gnn", "scratch")
        for name, seeds in (("disease_kg", 3), ("hetionet_core", 10))
        for seed in range(seeds)
    ]
    table(jobs, options)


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


def speed(options):
    """Whole commands. `train` is an evaluation fit and a refit."""
    import hetvec

    with tempfile.TemporaryDirectory() as home:
        os.environ["HETVEC_HOME"] = home
        shared = {"graph": public_graph("disease_kg"), "device": options.device}
        print_row("pretrain", timed(lambda: hetvec.pretrain(name="encoder", **shared))[1])
        seconds = timed(lambda: hetvec.train("hgt", link="TREATS", **shared))[1]
        print_row("train hgt --link TREATS", seconds)


PARTS = {part.__name__: part for part in (classes, links, retrain, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
