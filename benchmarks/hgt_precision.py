"""Held-out scores of `hgt` on a GPU, trained in float32 and in mixed precision.

python -m benchmarks.hgt_precision [acm_heco] [imdb] [disease_kg]
"""

import sys
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import print_row, public_graph
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.gnn.hgt import HGT
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

TASKS = {
    "acm_heco": ("accuracy", Task(classify="Paper.label")),
    "imdb": ("accuracy", Task(classify="Movie.label")),
    "disease_kg": ("mrr", Task(link="TREATS")),
}


def score(graph, metric, task, seed):
    trial = prepare(graph, task, seed)
    method = registry.create("hgt", trial.kind, compute=Compute(seed, "cuda"))
    return trial.score(trial.fit(method)).scores[metric]


if __name__ == "__main__":
    for name in sys.argv[1:] or TASKS:
        graph = public_graph(name)
        for precision, mixed in [("mixed", True), ("float32", False)]:
            with patch("hetvec.models.gnn.hgt.HGT", partial(HGT, mixed_precision=mixed)):
                scores = [score(graph, *TASKS[name], seed) for seed in range(3)]
            print_row(name, precision, TASKS[name][0], np.mean(scores), np.std(scores, ddof=1))
