import json
import resource
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from hetvec.errors import InputError, RunError
from hetvec.flows.store import disk
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.runs import HeldError, open_run, runs, start_run
from hetvec.graph.embedding import Embedding
from hetvec.graph.hashing import fingerprint
from tests.graphs import clinic


def some_embedding(graph, dim=8):
    vectors, context = np.random.default_rng(0).random((2, graph.num_nodes, dim), np.float32)
    placed = np.arange(graph.num_nodes) % 7 > 0
    made = Embedding.of(graph, vectors, placed, context, {"loss": [2.0, 1.0]})
    return replace(made, state={"odd/name": np.arange(3)})


def test_a_run_gives_back_what_it_stored():
    graph, table = clinic(), pa.table({"id": ["a"], "score": [0.5]})
    embedding = some_embedding(graph)
    with start_run("embed", method="metapath2vec", seed=3) as run, run.step("fit"):
        run.describe_graph(graph, "here", keep=True)
        run.save_embedding(embedding)
        run.save_table(table)
        assert runs()[0].status == "running"

    stored = open_run(run.id)
    record = stored.record
    assert (record.status, record.seed, list(record.timings)) == ("complete", 3, ["fit"])
    assert record.counts["nodes"] == {"Disease": 120, "Drug": 60, "Symptom": 120}
    assert fingerprint(stored.graph()) == record.fingerprint == fingerprint(graph)
    assert stored.table() == table
    again = stored.embedding()
    assert again.to_table() == embedding.to_table()
    assert np.array_equal(again.on(graph, context=True)[0], embedding.on(graph, context=True)[0])
    assert (again.report, list(again.state["odd/name"])) == (embedding.report, [0, 1, 2])


@pytest.mark.parametrize(("error", "status"), [(InputError, "failed"), (HeldError, "held")])
def test_an_error_is_recorded_with_its_message(error, status):
    with pytest.raises(error), start_run("embed"):
        raise error("The cause.")
    assert [(run.status, run.message) for run in runs()] == [(status, "The cause.")]


def test_a_run_whose_process_was_killed_shows_as_failed():
    code = (
        "from hetvec.flows.store.runs import start_run\n"
        "with start_run('embed'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        assert runs()[0].status == "running"
        process.kill()
    assert runs()[0].status == "failed"


def test_one_flipped_bit_is_noticed():
    with start_run("embed") as run:
        run.save_embedding(some_embedding(clinic()))
    file = run.folder / "embedding" / "vectors-0.npy"
    content = bytearray(file.read_bytes())
    content[-5] ^= 1
    file.write_bytes(content)
    with pytest.raises(RunError, match=r"vectors-0\.npy is damaged"):
        run.embedding()


def test_an_unreadable_record_hides_no_other_run():
    with start_run("embed") as sound, start_run("embed") as cut, start_run("embed") as newer:
        pass
    (cut.folder / "run.json").write_text('{"form')
    (newer.folder / "run.json").write_text(json.dumps({"format": 2}))
    listed = {record.id: record for record in runs()}
    assert listed[sound.id].status == "complete"
    assert "is damaged" in listed[cut.id].message
    assert "Upgrade hetvec" in listed[newer.id].message


def test_a_write_that_runs_out_of_room_loses_nothing():
    graph = clinic()
    with start_run("embed") as run:
        run.save_embedding(some_embedding(graph))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(RunError, match=r"Cannot write .* Make room"):
            run.save_embedding(some_embedding(graph, dim=4096))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.embedding().dim == 8
    assert not list(run.folder.glob(".*"))


def test_an_id_from_the_database_is_not_followed_as_a_path():
    with start_run("embed") as run:
        pass
    with pytest.raises(RunError, match="is not in"):
        open_run(f"../runs/{run.id}")


def test_a_command_prunes_neither_a_pipelines_runs_nor_what_it_is_writing():
    shared = {"command": "embed", "name": "embedding", "database": "one"}
    for _ in range(3):
        with pruned_run(keep=3, pipeline="nightly", **shared) as run:
            pass
    with pruned_run(keep=1, **shared):
        pass
    assert len(runs()) == 4

    with disk.writing(run.folder / "evaluation") as draft:
        draft.mkdir()
        with pruned_run("train"):
            pass
    assert run.has("evaluation")
