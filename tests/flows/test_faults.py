"""Real processes, killed for real. Prefect is left out here, since it holds no state of ours."""

import signal
from pathlib import Path

import pytest

import hetvec
from hetvec.connectors.database.load import load
from hetvec.connectors.publishing.record import publication
from hetvec.flows.store.runs import open_run, runs
from hetvec.home import home
from tests.flows.pipelines import QUICK, gone, started, vectors_in, vectors_of, wait_for
from tests.graphs import clinic

# Each kill waits for a file that says where the process is, and the process then waits for it.
PIPELINE = """
import sys, time
from pathlib import Path
from hetvec.connectors.publishing import lease, vectors
from hetvec.flows import config
from hetvec.flows.pipelines import pipeline
from hetvec.graph import folder

def stop_after(module, name):
    work = getattr(module, name)
    def stopping(*arguments):
        work(*arguments)
        Path("reached").touch()
        time.sleep(600)
    setattr(module, name, stopping)

lease.LEASE_SECONDS = 2
if sys.argv[1:] == ["extract"]:
    stop_after(folder, "write_graph")
if sys.argv[1:] == ["publish"]:
    stop_after(vectors, "write_values")
pipeline.Pipeline(config.read_config()).run()
"""
# Workers load this at start-up. It makes checkpoints frequent, and halts after the first one.
HALT_AT_CHECKPOINT = """
import os, sys, time
if "hetvec.flows.pipelines.worker" in sys.orig_argv:
    from hetvec.models.walks import training
    training.STAGE_POSITIONS["cpu"] = 40_000
    save = training._save
    def halt(model, done, path):
        save(model, done, path)
        if path.parent.name == os.environ["HALT_IN"]:
            open("reached", "w").close()
            time.sleep(600)
    training._save = halt
    if os.environ["HALT_IN"] == "gate":
        # The live run came from `embed`, so the gate writes an evaluation fit into its folder.
        from hetvec.flows.store import embeddings
        write = embeddings.write_graph
        def half_written(graph, folder):
            write(graph, folder)
            if os.environ["LIVE_RUN"] in folder.parts:
                open("reached", "w").close()
                time.sleep(600)
        embeddings.write_graph = half_written
"""


@pytest.fixture
def published(database):
    """A live run, and a config whose run would replace it."""
    load(clinic(diseases=200, groups=10), database)
    settings = "".join(f"{name} = {value}\n" for name, value in QUICK.items())
    Path("hetvec.toml").write_text(f'write = "embedding"\nseed = 1\n[settings]\n{settings}')
    return hetvec.embed(write="embedding", settings=QUICK)


def test_a_run_killed_in_each_step_in_turn_loses_nothing_and_resumes(published, database, tmp_path):
    before, log = vectors_in(database), tmp_path / "log"
    Path("hooks").mkdir()
    Path("hooks/sitecustomize.py").write_text(HALT_AT_CHECKPOINT)
    database.write("MATCH ()-[r:TREATS]->() WITH r LIMIT 5 DELETE r")

    def kill_in(step):
        variables = {"PYTHONPATH": "hooks", "HALT_IN": step, "LIVE_RUN": published.record.id}
        with started("-c", PIPELINE, step, log=log, **variables) as process:
            wait_for(lambda: Path("reached").exists() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            Path("reached").unlink()
            assert runs()[0].status == "running"
            workers = process.children()
            process.send_signal(signal.SIGKILL)
        assert len(workers) == (step != "extract")
        wait_for(lambda: gone(workers))
        assert runs()[0].status == "failed"
        return runs()[0]

    assert kill_in("extract").timings == {}
    assert list(kill_in("evaluate").timings) == ["extract"]
    assert list(kill_in("gate").timings) == ["extract", "evaluate"]
    killed = kill_in("fit")
    assert killed.reports["evaluate"]["resumed_at_walk"] > 0
    assert isinstance(killed.reports["gate"][published.record.id], float)
    assert vectors_in(database) == before

    broken = kill_in("publish")
    assert broken.timings["evaluate"] == killed.timings["evaluate"]
    assert broken.reports["fit"]["resumed_at_walk"] > 0
    assert publication(database, "embedding").state == "writing"
    assert hetvec.rollback().run == published.record.id
    assert vectors_in(database) == before

    fitted = vectors_of(open_run(broken.id).embedding())
    with started("-c", PIPELINE, log=log) as process:
        assert process.wait() == 0, log.read_text()
    assert runs()[0].reports["resumed"] == {"from": broken.id, "steps": ["evaluate", "fit"]}
    assert vectors_in(database) == fitted
    assert not [*home().rglob(".unfinished-*"), *home().rglob("checkpoints")]


def test_two_runs_started_together_take_turns(published, database, tmp_path):
    log = tmp_path / "log"
    with started("-c", PIPELINE, log=log) as one, started("-c", PIPELINE, log=log) as other:
        assert (one.wait(), other.wait()) == (0, 0), log.read_text()
    second, first, _ = runs()
    assert (first.status, second.status) == ("complete", "skipped")
    assert first.finished <= second.started
    assert vectors_in(database) == vectors_of(open_run(first.id).embedding())
