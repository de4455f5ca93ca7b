"""Held-out scores of the default ranker and classifier, with default settings.

python -m benchmarks.predictions [treatments] [classes] [shuffled] [candidates] [speed] [large]
"""

import sys
from dataclasses import replace
from functools import partial
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pyarrow.compute as pc

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from hetvec import train
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.graph.graph import Relation
from hetvec.models.base import Compute
from hetvec.tasks.prepare import prepare, shuffled


def row(title, graph, seeds, metrics, shuffle=False, **task):
    """Mean and spread of the first metric, and the mean of each beside its baseline."""
    spec, results = TrainSpec(**task), []
    for seed in range(seeds):
        trial = prepare(shuffled(graph, spec, seed) if shuffle else graph, spec, seed)
        results.append(trial.score(trial.fit(spec.create(Compute(seed)))))
    for subset, parts in [("", results), (", cold part", [x.cold for x in results if x.cold])]:
        cells = [
            f"{metric} {np.mean([x.scores[metric] for x in parts]):.3f} "
            f"({np.mean([x.baseline[metric] for x in parts]):.3f})"
            for metric in metrics
            if parts
        ]
        if cells and not (subset and (shuffle or spec.split != "auto")):
            spread = np.std([x.scores[metrics[0]] for x in parts], ddof=len(parts) > 1)
            print_row(title + subset, len(parts), f"{spread:.3f}", *cells)


def treatments():
    for name, seeds in [("hetionet_core", 10), ("disease_kg", 3)]:
        for split in ("auto", "cold"):
            title = name + (", cold split" if split == "cold" else "")
            row(title, public_graph(name), seeds, ["mrr", "hits@10"], link="TREATS", split=split)


def classes():
    for name, target, metrics in [
        ("acm_heco", "Paper.label", ["accuracy"]),
        ("cora", "Paper.label", ["accuracy"]),
        ("imdb", "Movie.label", ["accuracy"]),
        ("ieee_vis", "Paper.label", ["accuracy"]),
        ("airports_usa", "Airport.label", ["accuracy"]),
        ("ppi", "Protein.labels", ["micro_f1", "micro_f1_top_k"]),
    ]:
        row(name, public_graph(name), 3, metrics, classify=target)


def shuffled_targets():
    acm, ppi, hetionet = map(public_graph, ["acm_heco", "ppi", "hetionet_core"])
    row("acm_heco, shuffled", acm, 3, ["auroc", "accuracy"], True, classify="Paper.label")
    row("ppi, shuffled", ppi, 3, ["auroc", "micro_f1"], True, classify="Protein.labels")
    row("hetionet_core, shuffled", hetionet, 3, ["mrr"], True, link="TREATS")
    row("ieee_vis namesakes, shuffled", academic(), 3, ["mrr"], True, **ACADEMIC_TASKS["author"])


ACADEMIC_TASKS = {
    "field": {"link": "HAS_KEYWORD", "for_label": "Paper", "split": "time"},
    "venue": {"link": "PUBLISHED_IN", "for_label": "Paper", "split": "time"},
    "author": {"link": "WROTE", "namesakes": "surname", "split": "time"},
}


def academic():
    """ieee_vis with surnames, and with Vis and SciVis, its later name, as one venue."""
    graph = public_graph("ieee_vis")
    authors = graph.nodes["Author"].properties
    authors["surname"] = pc.list_element(pc.split_pattern(authors["name"], ","), 0)
    published = Relation("Paper", "PUBLISHED_IN", "Venue")
    edges, (old, new) = graph.edges[published], graph.nodes["Venue"].rows_of(["Vis", "SciVis"])
    merged = replace(edges, target=np.where(edges.target == new, old, edges.target))
    return graph.with_edges(published, merged).subgraph({"Venue": np.arange(4) != new})


def candidates():
    for name, task in ACADEMIC_TASKS.items():
        row(f"ieee_vis, {name}", academic(), 3, ["mrr", "ndcg"], **task)


def speed():
    """The whole of `train`: the evaluation fit, its score, the refit and ten links a node."""
    train(graph=power_law_graph(500, 3000), link="IN_FIELD")  # Compiles the kernels.
    for name, task in [
        ("hetionet_core", {"link": "TREATS"}),
        ("disease_kg", {"link": "TREATS"}),
        ("acm_heco", {"classify": "Paper.label"}),
    ]:
        graph = public_graph(name)
        print_row(f"train, {name}", timed(partial(train, graph=graph, **task))[1])


def large():
    """The same on generated papers, to show how time and memory grow."""
    train(graph=power_law_graph(500, 3000), link="IN_FIELD")
    print_row("nodes", "seconds", "peak GB")
    for size in (50_000, 200_000):
        graph = power_law_graph(size, 10 * size)
        _, seconds = timed(partial(train, graph=graph, link="IN_FIELD", for_label="Paper"))
        print_row(size, seconds, getrusage(RUSAGE_SELF).ru_maxrss / 1e6)


PARTS = {
    "treatments": treatments,
    "classes": classes,
    "shuffled": shuffled_targets,
    "candidates": candidates,
    "speed": speed,
    "large": large,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
