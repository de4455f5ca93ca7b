"""Graph classification and `match`, as a user runs them: from files, the flow and Neo4j."""

import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.flows.config import read_config
from hetvec.flows.pipelines.pipeline import Pipeline
from tests.flows.pipelines import no_workers  # noqa: F401
from tests.graphs import make_graph
from tests.small_graphs import molecules, stars_and_cliques

TRUTH = molecules().graphs["label"].to_pylist()
QUICK = "--set dim=16 --set epochs=2"
CHAIN = """
graph = "molecules"

[[pretrain]]
name = "masked"
objective = "attribute-masking"
settings = { dim = 16, epochs = 2 }

[[pretrain]]
name = "taught"
objective = "graph-supervised"
pretrained = "masked"
settings = { epochs = 2 }

[[tasks]]
classify = "Graph.label"
pretrained = "taught"
settings = { epochs = 30, layers = 5 }
"""


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def partly_labelled():
    graph = molecules()
    return replace(
        graph, graphs=graph.graphs.set_column(1, "label", pa.array(TRUTH[:100] + [None] * 20))
    )


def test_every_graph_gets_its_class_beside_the_baseline():
    hetvec.write_graph(partly_labelled(), "molecules")
    printed = command("train --graph molecules --classify Graph.label --out classes.csv")
    table = pyarrow.csv.read_csv("classes.csv")

    assert table.column_names == ["id", "prediction", "score"]
    assert table["id"].to_pylist() == [f"m{row}" for row in range(120)]
    assert table["prediction"].to_pylist() == TRUTH
    assert "majority" in printed and "share a scaffold" in printed


def test_compare_sets_an_encoder_of_several_sets_beside_training_from_scratch():
    hetvec.write_graph(molecules(60), "molecules")
    hetvec.write_graph(molecules(10, seed=1), "more")
    command(f"pretrain context-prediction --graph molecules --graph more --name both {QUICK}")
    table = hetvec.compare(
        ["gin"],
        "molecules",
        classify="Graph.label",
        pretrained="both",
        seeds=1,
        settings={"epochs": 2},
    )
    assert set(table["method"].to_pylist()) == {"gin", "gin from both", "majority baseline"}


@pytest.mark.usefixtures("no_workers")
def test_the_flow_repeats_each_stage_that_follows_a_changed_one():
    def statuses(config):
        Path("hetvec.toml").write_text(config)
        return [record.status for record in Pipeline(read_config()).run()]

    hetvec.write_graph(molecules(), "molecules")
    assert statuses(CHAIN) == ["complete"] * 3
    assert statuses(CHAIN) == ["skipped"] * 3
    assert statuses(CHAIN.replace("dim = 16", "dim = 24")) == ["complete"] * 3


@pytest.mark.parametrize("from_folder", [False, True])
def test_a_loaded_set_is_classified_and_published(database, from_folder):
    graph = partly_labelled()
    hetvec.load(graph)
    hetvec.train(graph=graph if from_folder else None, classify="Graph.label", write="effect")
    found = dict(database.read("MATCH (g:Graph) RETURN g.id, g.predicted_effect"))
    assert [found[f"m{row}"] for row in range(100, 120)] == TRUTH[100:]


def test_match_finds_the_same_role_in_another_graph():
    hetvec.write_graph(stars_and_cliques(4), "ours")
    clique = [(a, b) for a in range(6) for b in range(a)]
    edges = {"Team.MET.Team": clique, "Boss.LEADS.Staff": [(0, row) for row in range(5)]}
    hetvec.write_graph(make_graph({"Team": 6, "Boss": 2, "Staff": 5}, edges), "theirs")

    rows = json.loads(command(f"match theirs --graph ours --top-k 1 --json {QUICK}"))
    assert [row["target_label"] for row in rows] == (["Boss"] + ["Staff"] * 5 + ["Team"] * 6) * 2

    command(f"pretrain gcc --graph ours --name roles {QUICK}")
    table = hetvec.match("ours", "theirs", node="node0", to="Staff", pretrained="roles")
    assert table["source"].to_pylist() == ["node0"] * 5
    assert sorted(table["target"].to_pylist()) == [f"staff{row}" for row in range(5)]
    with pytest.raises(hetvec.HetvecError, match="have none"):
        hetvec.match("theirs", "ours", node="boss1", pretrained="roles")
