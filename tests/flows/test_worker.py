"""The process that runs a pipeline's steps."""

import os
import signal
import sys
from types import ModuleType

import pytest

from hetvec.errors import RunError
from hetvec.flows.pipelines.worker import WorkerDiedError, in_worker, kept_worker
from hetvec.flows.store.runs import start_run
from tests.graphs import clinic


def noted(run, graph, compute):
    run.update(counts={"process": os.getpid()})


def on_ray(run, graph, compute):
    sys.modules["ray"] = ModuleType("ray")


def broken(run, graph, compute):
    raise ZeroDivisionError("a bug")


def killed(run, graph, compute):
    os.kill(os.getpid(), signal.SIGKILL)


def test_steps_share_a_worker_until_it_holds_much_fails_or_dies(monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    with start_run("embed") as run, kept_worker():
        run.describe_graph(clinic(), "here", keep=True)

        def process():
            in_worker("fit", noted, run, "cpu")
            return run.record.counts["process"]

        first = process()
        assert process() == first != os.getpid()
        in_worker("fit", on_ray, run, "cpu")
        assert process() != first
        with pytest.raises(RunError, match="ZeroDivisionError: a bug"):
            in_worker("fit", broken, run, "cpu")
        assert "in broken" in (run.folder / "error.log").read_text()
        with pytest.raises(WorkerDiedError, match="status -9"):
            in_worker("fit", killed, run, "cpu")
