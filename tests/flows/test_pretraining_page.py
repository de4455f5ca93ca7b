"""The snippets of docs/pretraining.md, word for word, on a small graph of the same shape."""

import re
import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.models import registry
from tests.graphs import make_graph

PAGE = (Path(__file__).parents[2] / "docs" / "pretraining.md").read_text("utf-8")
PAPERS = np.arange(240)
YEARS = 2004 + PAPERS // 20


def snippet(language):
    (code,) = re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return code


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
        brief = {"epochs": 8, "structure_dim": 0} if "structure_dim" in fields else {}
        return create(name, kind, {**(settings or {}), **brief}, compute)

    monkeypatch.setattr(registry, "create", briefly)


def test_pretraining_on_earlier_years_and_fine_tuning_on_later_ones():
    names = {}
    exec(snippet("python"), names)

    trained, stored = hetvec.runs()
    task = trained.reports["task"]
    assert stored.counts["pretrained_on"]["nodes"] <= (YEARS < 2010).sum() + 33
    assert task["train"] + task["validation"] + task["test"] == (YEARS >= 2010).sum()
    assert trained.scores[0].value > 0.7 and len(names["result"].predictions) == 240
    assert "repeated without" in trained.reports["evaluate"]["note"]
    assert {"hgt", "hgt from early"} < set(names["table"]["method"].to_pylist())


def test_the_commands():
    for line in snippet("sh").splitlines():
        words = [*shlex.split(line, comments=True)[1:], "--graph", "ieee_vis"]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    methods = [record.method for record in hetvec.runs()]
    assert methods == ["dgi", "dgi", "hgt", "gpt-gnn"]
