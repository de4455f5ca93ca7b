"""What the tests of the pipeline share."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest

from hetvec.flows.config import Config
from hetvec.flows.pipelines import jobs
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.steps import run_step
from hetvec.graph.graph import Edges

QUICK = {"dim": 16, "walks_per_node": 10, "walk_length": 20}
# One dimension, since even the vectors that training starts from know the graph.
UNTRAINED = {"dim": 1, "walks_per_node": 1, "walk_length": 2, "learning_rate": 1e-6}


@pytest.fixture
def no_workers(monkeypatch):
    """Train in the test's own process, where the start of a worker is not what is tested."""

    def in_this_process(name, step, run, device):
        run_step(name, step, run, run.graph(), device, resumable=True)

    monkeypatch.setattr(jobs, "in_worker", in_this_process)


def run_once(force=False, dry_run=False, **keys):
    """The record of one pass over a config that has one model."""
    config = Config(**{"settings": QUICK, **keys})
    (record,) = Pipeline(config, force=force, dry_run=dry_run).run()
    return record


def rewired(graph, share, seed=0):
    """Swap the targets of some edges, which keeps every count and degree."""
    rng, edges = np.random.default_rng(seed), {}
    for relation, old in graph.edges.items():
        chosen = np.flatnonzero(rng.random(len(old)) < share)
        target = old.target.copy()
        target[chosen] = np.roll(target[chosen], 1)
        edges[relation] = Edges(old.source, target)
    return replace(graph, edges=edges)


def vectors_in(database, name="embedding"):
    query = "MATCH (n) WHERE n[$name] IS NOT NULL RETURN n.id, n[$name]"
    return {node: tuple(vector) for node, vector in database.read(query, name=name)}


def vectors_of(embedding):
    table = embedding.to_table()
    return dict(zip(table["id"].to_pylist(), map(tuple, table["vector"].to_pylist()), strict=True))


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited thing never happened"
        time.sleep(0.02)
    return result


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


@contextmanager
def started(*arguments, log, **variables):
    """Python with these arguments, writing to the file `log`, and killed when the block ends."""
    with log.open("ab") as output:
        process = psutil.Popen(
            [sys.executable, *arguments],
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **variables},
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
            process.wait()
