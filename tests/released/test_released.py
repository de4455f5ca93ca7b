"""What each release stored still opens, whole. make.py says how the archives were made."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import hetvec
from hetvec.connectors.database.quoting import quote
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.vectors.fitting import embedder_of
from hetvec.graph.hashing import fingerprint
from hetvec.models.base import Compute
from hetvec.models.training.inputs import InputSpace
from tests.flows.pipelines import no_workers, vectors_in  # noqa: F401

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda archive: archive.stem)
def unpacked(request, private_home, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)


@pytest.fixture
def restored(database):
    def moments(value):
        return datetime.fromisoformat(value["moment"]) if "moment" in value else value

    dump, ids = json.loads(Path("database.json").read_text(), object_hook=moments), {}
    for label in {label for _, label, _ in dump["nodes"]}:
        created = database.write(
            f"UNWIND $rows AS r CREATE (n:{quote(label)}) SET n = r[2] RETURN r[0], elementId(n)",
            rows=[row for row in dump["nodes"] if row[1] == label],
        )
        ids |= dict(map(tuple, created))
    for kind in {row[1] for row in dump["relationships"]}:
        database.write(
            "UNWIND $rows AS r MATCH (a), (b) WHERE elementId(a) = r[0] AND elementId(b) = r[1] "
            f"CREATE (a)-[e:{quote(kind)}]->(b) SET e = r[2]",
            rows=[[ids[a], ids[b], own] for a, k, b, own in dump["relationships"] if k == kind],
        )
    for (statement,) in dump["schema"]:
        database.write(statement)
    return database


def test_every_run_opens_with_its_graph_and_results():
    records = hetvec.runs()
    assert [record.status for record in records] == ["complete"] * 6
    assert {record.fingerprint for record in records} == {fingerprint(hetvec.read_graph("graph"))}
    runs = [hetvec.open_run(record.id) for record in records]
    assert all(fingerprint(run.graph()) == run.record.fingerprint for run in runs)
    for run, file in [(runs[0], "neural.parquet"), (runs[-1], "first.parquet")]:
        assert run.embedding().to_table().to_pylist() == pq.read_table(file).to_pylist()
    assert [len(run.table()) for run in runs if run.record.command == "train"] == [48, 96]


def test_a_stored_network_gives_the_vectors_that_it_gave_then(monkeypatch):
    run = hetvec.open_run(hetvec.runs()[0].id)
    graph, live = run.graph(), run.embedding()
    # A node that is marked as changed would otherwise get a new structural input.
    inputs = InputSpace.inputs
    monkeypatch.setattr(InputSpace, "inputs", lambda *arguments: inputs(*arguments[:3]))
    method = embedder_of(run.record, Compute(device="cpu"))
    again = method.extend(graph, live, np.ones(graph.num_nodes, bool))
    np.testing.assert_allclose(again.on(graph)[0], live.on(graph)[0], atol=1e-4)


def test_a_stored_encoder_is_fine_tuned():
    task = {"classify": "Disease.label", "settings": {"epochs": 2}}
    result = hetvec.train(graph="graph", pretrained="base", **task)
    assert (result.record.method, len(result.predictions)) == ("hgt", 48)


@pytest.fixture
def other_kinds(monkeypatch):
    if not Path("other-home").exists():
        pytest.skip("this release had no other kinds")
    monkeypatch.setenv("HETVEC_HOME", str(Path("other-home").absolute()))
    return [hetvec.open_run(record.id) for record in hetvec.runs()]


def test_other_embedders_runs_open_and_place_changed_nodes(other_kinds):
    runs = [run for run in other_kinds if run.record.command == "embed"]
    assert len(runs) == 5
    for run in runs:
        graph, live = run.graph(), run.embedding()
        assert live.to_table().to_pylist() == pq.read_table(f"results/{run.id}.parquet").to_pylist()
        changed = np.arange(graph.num_nodes) < 3
        assert len(embedder_of(run.record, Compute(device="cpu")).extend(graph, live, changed)) == 3
    assert ["persona" in hetvec.facets(run.id).column_names for run in runs[:2]] == [True, False]


def test_communities_and_learned_edges_open(other_kinds):
    by_command = {run.record.command: run for run in other_kinds}
    assert set(by_command["cluster"].table("communities")["community"].to_pylist()) == {0, 1, 2, 3}
    assert len(by_command["build"].table()) == 2 * 48


@pytest.mark.usefixtures("other_kinds")
@pytest.mark.parametrize(
    ("name", "method", "graph", "classify"),
    [
        ("nodes", "gat", "graph", "Disease.label"),
        ("roles", "gcc", "graph", "Disease.label"),
        ("atoms", "gin", "molecules", "Graph.label"),
    ],
)
def test_other_encoders_are_fine_tuned(name, method, graph, classify):
    result = hetvec.train(graph=graph, classify=classify, pretrained=name, settings={"epochs": 1})
    assert result.record.method == method
    assert len(result.predictions) in (40, 48)


@pytest.mark.usefixtures("no_workers")
def test_what_was_published_is_rolled_back_retrained_and_removed(restored):
    graph = hetvec.read_graph("graph")
    assert hetvec.extract(restored).num_edges == graph.num_edges

    hetvec.rollback("embedding")
    first = pq.read_table("first.parquet").to_pylist()
    assert vectors_in(restored) == {row["id"]: tuple(row["vector"]) for row in first}

    config = hetvec.read_config().model_copy(update={"pretrain": (), "tasks": ()})
    (record,) = Pipeline(config, force=True).run()
    assert record.reports["stability"]["start"] == "warm"

    hetvec.unpublish()
    kept = {key for (key,) in restored.read("MATCH (n) UNWIND keys(n) AS key RETURN DISTINCT key")}
    assert kept == {"id"}.union(*(nodes.properties for nodes in graph.nodes.values()))
    assert restored.read("MATCH ()-[r]->() RETURN count(r)")[0][0] == graph.num_edges
