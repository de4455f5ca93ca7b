"""What the benchmarks of graph sets and of GCC share: stratified folds, and fits side by side."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from sklearn.model_selection import StratifiedKFold

from hetvec.models import registry
from hetvec.models.base import Compute, Method, Objective
from hetvec.models.training.stored import encoders_root
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task


def options(description, parts, seeds):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=1, help="fits at once, each on one thread")
    parser.add_argument("--small", action="store_true", help="train less, to suit a CPU")
    return parser.parse_args()


@contextmanager
def processes(jobs):
    """A pool whose processes share a store of encoders that lasts as long as it does."""
    threads = dict.fromkeys(["HETVEC_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    with TemporaryDirectory() as home:
        os.environ.update(threads, HETVEC_HOME=home)
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            yield pool


def folds(classes, seed):
    splitter = StratifiedKFold(10, shuffle=True, random_state=seed)
    return list(splitter.split(np.zeros(len(classes)), classes))


def fold_trial(graph, label, seed, fold):
    """One fold tests and nine train. Nothing validates, so nothing is chosen at all."""
    nodes = graph.nodes[label]
    tested = folds(nodes.properties["label"].to_pylist(), seed)[fold][1]
    split = pa.array(np.where(np.isin(np.arange(len(nodes)), tested), "test", "train"))
    nodes = replace(nodes, properties={**nodes.properties, "split": split})
    task = Task(classify=f"{label}.label", validation_share=0)
    return prepare(replace(graph, nodes={**graph.nodes, label: nodes}), task, seed)


def pretrain(objective, graph, name, settings, seed, device):
    method = registry.create(objective, Objective, settings, Compute(seed, device))
    method.pretrain(graph, encoders_root() / name)
    return name


def fit(trial, name, settings, seed, device, pretrained=None):
    """The fit, and its scores on the test part."""
    method = registry.create(name, Method, settings, Compute(seed, device))
    fitted = trial.fit(method, pretrained and encoders_root() / pretrained)
    return fitted, trial.score(fitted).scores


def spread(values):
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values):.1f}"
