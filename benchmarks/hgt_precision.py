"""`hgt` on a GPU in float32 and in mixed precision: held-out scores, and the time of a step.

python -m benchmarks.hgt_precision [acm_heco] [disease_kg] [speed]
"""

import sys
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.common import power_law_graph, print_row, public_graph
from benchmarks.hgt import Ours, training
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.gnn.hgt import HGT
from hetvec.models.gnn.messages import MessageGraph
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

TASKS = {
    "acm_heco": ("accuracy", Task(classify="Paper.label")),
    "disease_kg": ("mrr", Task(link="TREATS")),
}


def score(graph, metric, task, seed, mixed):
    trial = prepare(graph, task, seed)
    method = registry.create("hgt", trial.kind, compute=Compute(seed, "cuda"))
    with patch("hetvec.models.gnn.hgt.HGT", partial(HGT, mixed_precision=mixed)):
        return trial.score(trial.fit(method)).scores[metric]


def quality(name, seeds=6):
    graph, (metric, task) = public_graph(name), TASKS[name]
    plain, mixed = (
        np.array([score(graph, metric, task, seed, mixed) for seed in range(seeds)])
        for mixed in (False, True)
    )
    error = (mixed - plain).std(ddof=1) / seeds**0.5
    print_row(
        name, metric, plain.mean(), mixed.mean(), f"{(mixed - plain).mean():+.4f} ± {error:.4f}"
    )


def speed():
    """Milliseconds for a step of the default network, on whole graphs."""
    for nodes in (10_000, 100_000, 300_000, 1_000_000):
        graph = MessageGraph.from_graph(power_law_graph(nodes, 10 * nodes))
        steps = (
            training(Ours, [graph], (64, 4, 2), x, 10) for x in (torch.float32, torch.bfloat16)
        )
        print_row(f"{graph.num_messages:,} messages", *(1000 * each[0] for each in steps))


if __name__ == "__main__":
    print_row("case", "float32", "mixed")
    for name in sys.argv[1:] or [*TASKS, "speed"]:
        speed() if name == "speed" else quality(name)
