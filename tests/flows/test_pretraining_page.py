"""The snippets of docs/pretraining.md, word for word, on a small graph of the same shape."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.graph.graph import Nodes
from hetvec.models import registry
from tests.docs.pages import ROOT, blocks, commands
from tests.graphs import make_graph

COMMANDS, JOURNEY, ROLES = (code for _, code in blocks(ROOT / "docs" / "pretraining.md"))
BRIEF = {"epochs": 8, "structure_dim": 0}
PAPERS = np.arange(240)
YEARS = 2004 + PAPERS // 20


def run(script, *options):
    for words in commands(script):
        result = CliRunner().invoke(app, [*words, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.fixture(autouse=True)
def small_ieee_vis(monkeypatch):
    rng, venue = np.random.default_rng(0), PAPERS % 3
    edges = {
        "Author.WROTE.Paper": np.c_[3 * rng.integers(10, size=240) + venue, PAPERS],
        "Paper.PUBLISHED_IN.Venue": np.c_[PAPERS, venue],
    }
    graph = make_graph({"Paper": 240, "Author": 30, "Venue": 3}, edges)
    names = np.array(["Vis", "InfoVis", "VAST"])[venue]
    graph.nodes["Paper"].properties.update(
        year=pa.array(YEARS),
        label=pa.array(np.where((venue == 0) & (YEARS >= 2013), "SciVis", names)),
        text=pa.array([f"topic{x}x{rng.integers(6)} word{rng.integers(9)}" for x in venue]),
    )
    hetvec.write_graph(graph, "ieee_vis")
    create = registry.create

    def briefly(name, kind, settings=None, compute=None):
        fields = registry.lookup(name).Config.model_fields
        brief = {key: x for key, x in BRIEF.items() if key in fields} if "layers" in fields else {}
        return create(name, kind, {**(settings or {}), **brief}, compute)

    monkeypatch.setattr(registry, "create", briefly)


def test_pretraining_on_earlier_years_and_fine_tuning_on_later_ones(capsys):
    names = {}
    exec(JOURNEY, names)

    trained, stored = hetvec.runs()
    task = trained.reports["task"]
    assert stored.counts["pretrained_on"]["nodes"] <= (YEARS < 2010).sum() + 33
    assert task["train"] + task["validation"] + task["test"] == (YEARS >= 2010).sum()
    assert trained.scores[0].value > 0.7 and len(names["result"].predictions) == 240
    assert "repeated without" in capsys.readouterr().out
    assert {"hgt", "hgt from early"} < set(names["table"]["method"].to_pylist())


def test_the_commands():
    run(COMMANDS, "--graph", "ieee_vis")
    methods = [record.method for record in hetvec.runs()]
    assert methods == ["dgi", "dgi", "hgt", "gpt-gnn"]


def test_the_commands_of_gcc():
    star = make_graph({"Airport": 12}, {"Airport.TO.Airport": [(0, n) for n in range(1, 12)]})
    star.nodes["Airport"] = Nodes(
        pa.array([str(10397 + n) for n in range(12)]), {"label": pa.array(np.arange(12) % 2)}
    )
    for name in ("cora", "ppi", "airports", "other_airports"):
        hetvec.write_graph(star, name)
    run(ROLES)
    assert pq.read_table("roles.parquet").num_rows == 12
