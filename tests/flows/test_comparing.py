"""What `compare` says beyond plain scores: refusals, negative transfer and noise."""

import json

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import InputError, SettingsError
from hetvec.flows.model_selection.entrants import entrants
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.models import registry
from hetvec.models.base import Classifier, Fit, Settings
from hetvec.models.linear import classify_rows
from tests.models.neural import SMALL, described_clinic

TASK = {"classify": "Disease.label"}


class FeaturesOnly(Classifier):
    name, Config = "features-only", Settings

    def classify(self, graph, problem, pretrained=None):
        def predict_on(graph):
            features = graph.nodes[problem.label].properties["features"].to_pylist()
            return classify_rows(np.array(features, np.float32), problem).predict

        return Fit(predict_on(graph), predict_on=predict_on)


@pytest.fixture
def features_only(monkeypatch):
    lookup = registry.lookup
    monkeypatch.setitem(registry._METHODS, FeaturesOnly.name, "")
    monkeypatch.setattr(
        registry, "lookup", lambda name: FeaturesOnly if name == FeaturesOnly.name else lookup(name)
    )


def command(graph, line):
    hetvec.write_graph(graph, "graph")
    line = f"compare {line} --classify Disease.label --graph graph"
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_method_that_refuses_the_graph_does_not_sink_the_others(features_only):
    graph = described_clinic()
    edges = next(iter(graph.edges.values()))
    edges.properties["weight"] = pa.array(np.full(len(edges), -1.0))
    shown = command(graph, "label-propagation features-only").splitlines()
    assert shown[1].startswith("features-only") and shown[2].startswith("majority baseline")
    assert shown[-1].startswith("label-propagation: Not scored.") and "negative" in shown[-1]
    with pytest.raises(InputError, match="negative"):
        hetvec.compare(["label-propagation"], graph, **TASK)


def test_noise_at_rate_0_changes_nothing_and_only_what_a_method_reads_can_hurt(features_only):
    line = "label-propagation features-only --noise-rate 0 --noise-rate 1 --json"
    rows = json.loads(command(described_clinic(), line))
    means = {
        (row["method"], row["noise"], row["mode"], row["rate"]): row["mean"]
        for row in rows
        if row["metric"] == "auroc"
    }
    assert {row["seeds"] for row in rows} == {5}
    assert len(means) == 3 + 3 * 3 * 2
    for (method, noise, _, rate), mean in means.items():
        reads_it = (method == "features-only") == (noise == "features")
        clean = means[method, None, None, None]
        if rate and reads_it:
            assert mean < clean - 1e-4
        else:
            assert mean == pytest.approx(clean)


def test_noise_is_shown_by_rate():
    shown = command(described_clinic(), "label-propagation --noise --seeds 1")
    header = next(line for line in shown.splitlines() if line.startswith("accuracy"))
    assert header.split() == ["accuracy", "noise", "mode", "none", "5%", "10%", "25%", "50%"]
    with pytest.raises(SettingsError, match="from 0 to 1"):
        hetvec.compare(noise=[5], **TASK)


def test_negative_transfer_is_named():
    # An encoder with no inputs at all can only do harm.
    graph, blind = described_clinic(), {"exclude": ["features", "text", "name"], "structure_dim": 0}
    hetvec.pretrain(graph=graph, name="blind", settings={**SMALL, **blind, "epochs": 1})
    settings = {"epochs": 15}
    rows = hetvec.compare(["hgt"], graph, **TASK, pretrained="blind", seeds=1, settings=settings)
    notes = {row["method"]: row["note"] for row in rows.to_pylist()}
    assert notes["hgt"] is None and "validates worse" in notes["hgt from blind"]
    with pytest.raises(SettingsError, match="Add hgt"):
        hetvec.compare(["propagation"], graph, **TASK, pretrained="blind")


def test_pretraining_inside_a_fit_is_compared_with_none():
    field = entrants(TrainSpec(**TASK), ["hgt"], {"pretraining": "gpt-gnn", "hgt.dim": 8}, None)
    plain = field[field["hgt"].scratch].spec.create().config
    assert (plain.pretraining, plain.dim) == (None, 8)
