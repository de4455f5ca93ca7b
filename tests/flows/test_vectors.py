"""`embed`, `similar`, `refresh`, `rollback` and `unpublish`, and the pipeline on Neo4j."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.connectors.database.load import load
from hetvec.connectors.publishing.record import publication
from hetvec.errors import DatabaseError, InputError, PublishError, SettingsError
from hetvec.flows.store.runs import HeldError, open_run, runs
from hetvec.flows.vectors.refresh import changed_nodes
from hetvec.home import home
from hetvec.models.walks.base import WalkEmbedder
from tests.flows.pipelines import (
    QUICK,
    UNTRAINED,
    no_workers,  # noqa: F401
    run_once,
    vectors_in,
    vectors_of,
)
from tests.graphs import clinic, make_graph
from tests.servers import contents

pytestmark = pytest.mark.usefixtures("no_workers")
GRAPH = clinic(diseases=200, groups=10)
SET_QUICK = [f"--set={name}={value}" for name, value in QUICK.items()]


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture
def filled(database):
    load(GRAPH, database)
    return database


def test_embed_from_file_to_file_loads_neither_prefect_nor_torch():
    hetvec.write_graph(GRAPH, "graph")
    code = "import sys, hetvec.cli.app as cli; cli.app(standalone_mode=False); print(*sys.modules)"
    arguments = ["embed", "--graph=graph", "--out=v.parquet", "--device=cpu"]
    output = subprocess.check_output(
        [sys.executable, "-c", code, *arguments, *SET_QUICK], text=True
    )
    assert not {"prefect", "torch"} & set(output.split())

    table = pq.read_table("v.parquet")
    assert table.column_names == ["label", "id", "vector"]
    (record,) = json.loads(command("runs", "--json"))
    assert (record["status"], record["workers"]) == ("complete", 1)
    assert len(table) + record["counts"]["without_vector"] == GRAPH.num_nodes
    assert record["config"]["settings"]["dim"] == len(table["vector"][0]) == 16


def test_similar_finds_the_planted_group_within_and_across_labels():
    hetvec.embed(graph=GRAPH, settings=QUICK)
    for found in (
        hetvec.similar("disease 3", top_k=5),
        hetvec.similar("Disease:disease3", "Drug", top_k=5),
    ):
        assert [int(name.split()[1]) % 10 for name in found["name"].to_pylist()] == [3] * 5
        assert "disease3" not in found["id"].to_pylist()
    assert command("similar", "disease3", "--top-k=2").count("Disease:") == 2
    with pytest.raises(InputError, match=r"Did you mean one of these\?\n  Disease:disease0"):
        hetvec.similar("isease")
    with pytest.raises(SettingsError, match="1 or more"):
        hetvec.similar("disease3", top_k=-1)


def test_a_mistyped_weight_is_refused():
    graph = make_graph({"A": 2}, {"A.R.A": [(0, 1)]})
    next(iter(graph.edges.values())).properties["score"] = pa.array([2])
    with pytest.raises(InputError, match="Did you mean 'score'"):
        hetvec.embed("fastrp", graph, settings={"weight": "scor"})


def test_whatever_can_be_refused_is_refused_before_training(filled, monkeypatch):
    monkeypatch.setattr(WalkEmbedder, "embed", None)
    before = contents(filled)
    with pytest.raises(SettingsError, match="Did you mean 'dim'"):
        hetvec.embed(settings={"dims": 8}, write="embedding")
    with pytest.raises(InputError, match=r"\.parquet or \.csv"):
        hetvec.embed(out="vectors.xlsx")
    with pytest.raises(PublishError, match="hetvec did not write"):
        hetvec.embed(write="year")
    with pytest.raises(PublishError, match="hetvec did not write"):
        run_once(write="year")
    assert contents(filled) == before
    monkeypatch.setenv("NEO4J_PASSWORD", "not the password")
    with pytest.raises(DatabaseError, match="password"):
        run_once(write="embedding")
    assert (runs()[0].status, runs()[0].timings) == ("failed", {})


def test_publish_roll_back_and_unpublish(filled):
    untouched = contents(filled)
    assert "Would write" in command("embed", "metapath2vec", "--write=v", "--dry-run", *SET_QUICK)
    assert contents(filled) == untouched

    printed = command("embed", "metapath2vec", "--write=v", *SET_QUICK)
    first = vectors_in(filled, "v")
    assert first == vectors_of(open_run(runs()[0].id).embedding())
    assert len(filled.read(printed.split("\n\n")[-1])) == 10
    with pytest.raises(PublishError, match="no earlier"):
        hetvec.rollback()

    second = hetvec.embed(write="v", settings=QUICK, seed=1)
    assert not second.published.in_place
    assert "would be live" in command("rollback", "--dry-run")
    assert vectors_in(filled, "v") == vectors_of(second.embedding) != first
    command("rollback")
    assert vectors_in(filled, "v") == first

    command("unpublish")
    assert contents(filled) == untouched
    assert command("unpublish") == "Nothing is published.\n"


def test_a_retrain_goes_live_without_failing_a_reader_and_a_bad_one_does_not(filled):
    hetvec.embed(write="embedding", settings=QUICK)
    assert run_once(write="embedding").status == "skipped"
    before = vectors_in(filled)
    with pytest.raises(HeldError):
        run_once(write="embedding", settings=UNTRAINED)
    assert vectors_in(filled) == before

    filled.write("MATCH ()-[r:TREATS]->() WITH r LIMIT 15 DELETE r")
    rehearsal = run_once(write="embedding", dry_run=True)
    assert vectors_in(filled) == before
    stop, answers = Event(), []

    def read_on():
        while not stop.wait(0.02):
            with filled.session() as session:
                answers.append(session.run(query).value())

    query = """MATCH (d:Disease {id: 'disease3'})
               CALL db.index.vector.queryNodes('hetvec_Disease_embedding', 5, d.embedding)
               YIELD node RETURN toInteger(substring(node.id, 7)) % 10"""
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read_on)
        try:
            record = run_once(write="embedding")
        finally:
            stop.set()
        reader.result()
    assert answers and all(answer == [3] * 5 for answer in answers)
    assert record.reports["publish"]["in_place"]
    assert record.reports["resumed"]["from"] == rehearsal.id
    assert vectors_in(filled) == vectors_of(open_run(record.id).embedding()) != before


def test_a_skipped_run_restores_what_the_database_lost(filled):
    run_once(write="embedding", gate={"evaluate": False})
    whole = vectors_in(filled)
    filled.write("MATCH (n:Drug {id: 'drug1'}) REMOVE n.embedding")
    assert run_once(write="embedding").status == "skipped"
    assert vectors_in(filled) == whole


def test_pruning_spares_the_live_run_and_the_one_before(filled):
    def run(seed, **keys):
        filled.write("MATCH (n:Drug {id: 'drug1'}) SET n.seed = $seed", seed=seed)
        return run_once(write="embedding", keep=1, gate={"evaluate": False}, **keys).id

    _, before, live = run(0), run(1), run(2)
    _, last = run(3, dry_run=True), run(4, dry_run=True)
    assert [record.id for record in runs()] == [last, live, before]
    assert {path.name for path in home().glob("graphs/*")} == {r.fingerprint for r in runs()}
    assert hetvec.rollback().run == before


def test_refresh_places_new_and_changed_nodes_and_moves_no_other(filled):
    first = hetvec.embed(write="embedding", settings=QUICK).record
    before = vectors_in(filled)
    assert hetvec.refresh().record.status == "skipped"
    filled.write(
        """MATCH (old:Disease {id: 'disease3'})-[:HAS_SYMPTOM]->(s) WITH collect(s) AS symptoms
           CREATE (new:Disease {id: 'new'}), (:Disease {id: 'alone'})
           FOREACH (s IN symptoms | CREATE (new)-[:HAS_SYMPTOM]->(s))"""
    )
    filled.write("MATCH (n:Drug {id: 'drug5'}) DETACH DELETE n")
    filled.write("MATCH (n:Drug) SET n.name = 'renamed'")
    filled.write(
        "MATCH (a:Drug {id: 'drug6'}), (b:Disease {id: 'disease7'}) MERGE (a)-[:TREATS]->(b)"
    )
    assert "Would write 3 of 3" in command("refresh", "--dry-run")

    result = hetvec.refresh()
    after = vectors_in(filled)
    assert {node for node in after if after[node] != before.get(node)} == {
        "new",
        "drug6",
        "disease7",
    }
    assert after == vectors_of(result.embedding)
    assert (result.published.written, publication(filled, "embedding").run) == (3, result.record.id)
    nearest = hetvec.similar("new", top_k=5, name="embedding")["id"].to_pylist()
    assert [int(node.removeprefix("disease")) % 10 for node in nearest] == [3] * 5

    filled.write("MATCH (n:Drug {id: 'drug7'}) DETACH DELETE n")
    assert hetvec.refresh().published is None
    assert hetvec.rollback().run == first.id
    assert vectors_in(filled).keys() == before.keys() - {"drug5", "drug7"}


def test_which_nodes_count_as_changed():
    before = make_graph({"A": 5, "B": 3}, {"A.TO.B": [(0, 0), (1, 1), (2, 2), (3, 2)]})
    after = make_graph({"A": 6, "B": 3}, {"A.TO.B": [(0, 1), (1, 1), (2, 2), (3, 2), (5, 2)]})
    after = after.subgraph({"A": np.arange(6) != 3})
    tagged = replace(after.nodes["A"], properties={"tag": pa.array([None, None, None, "x", None])})
    after = replace(after, nodes={**after.nodes, "A": tagged})
    ids = np.concatenate(
        [nodes.ids.to_numpy(zero_copy_only=False) for nodes in after.nodes.values()]
    )
    # b2 only lost a deleted neighbour and gained a new one.
    assert list(ids[changed_nodes(after, before)]) == ["a0", "a4", "a5", "b0", "b1"]
