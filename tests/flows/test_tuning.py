"""`tune` in one process. Its runs on Ray are in tests/distributed."""

import json
import shlex
import subprocess
import sys
import tomllib

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from hetvec.cli.app import app
from hetvec.cli.options import parse_settings
from hetvec.errors import HetvecError
from hetvec.flows.model_selection.search_space import default_space
from hetvec.flows.model_selection.tuning import tune
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Relation
from hetvec.models.base import Compute, Fit, Ranker, Settings
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from hetvec.tasks.validation import validation_score
from tests.described import described
from tests.graphs import clinic, make_graph

SMALL = {"dim": 16, "epochs": 8, "structure_dim": 0}


def test_the_search_finds_the_setting_that_learns_and_fits_each_once():
    tuned = tune(
        "hgt",
        described(clinic(diseases=240)),
        classify="Disease.label",
        settings=SMALL,
        search={"learning_rate": [1e-9, 0.02, 2e-9]},
    )
    rates = [attempt.settings.get("learning_rate") for attempt in tuned.attempts]
    scores = dict(zip(rates, (attempt.score for attempt in tuned.attempts), strict=True))
    assert rates == [None, 1e-9, 0.02, 2e-9]
    assert tuned.score == max(scores.values()) > 0.8 > 0.5 > scores[1e-9]
    assert tuned.settings.items() >= SMALL.items()
    assert scores[tuned.settings.get("learning_rate")] == tuned.score


def test_the_classes_of_test_nodes_change_nothing():
    def attempts(spoil):
        graph = described(clinic())
        parts = np.array(["train", "train", "train", "val", "test"])[np.arange(120) % 5]
        groups = np.where(spoil & (parts == "test"), 0, np.arange(120) % 4)
        graph.nodes["Disease"].properties.update(split=pa.array(parts), label=pa.array(groups))
        search = {"learning_rate": (0.0001, 0.1)}
        tuned = tune(
            "hgt", graph, classify="Disease.label", settings=SMALL, search=search, trials=4
        )
        return [(attempt.settings, attempt.score) for attempt in tuned.attempts]

    honest = attempts(spoil=False)
    assert len(honest) == 4
    assert attempts(spoil=True) == honest


class Memoriser(Ranker):
    """Ranks first every pair that it was shown, in the graph or for validation, either way."""

    def rank(self, graph, problem, pretrained=None):
        shown = graph.matrix(problem.relation).toarray()
        assert len(problem.validation) and not (shown + shown.T)[*problem.validation.T].any()
        shown[*problem.validation.T] = 1
        return Fit(lambda rows: (shown + shown.T)[rows])


def test_a_fit_is_not_shown_the_edges_that_judge_it():
    pairs = np.random.default_rng(0).integers(100, size=(600, 2))
    graph = make_graph({"A": 100}, {"A.KNOWS.A": np.vstack([pairs, pairs[:, ::-1], pairs[:50]])})
    trial = prepare(graph, Task(link="KNOWS"))
    method = Memoriser(Settings(), Compute())
    edges = len(trial.graph.edges[Relation("A", "KNOWS", "A")])
    assert validation_score(trial, method) < 0.03
    assert len(trial.graph.edges[Relation("A", "KNOWS", "A")]) == edges


def test_a_try_that_fails_is_reported_and_the_search_goes_on():
    search = {"heads": [3, 2]}
    tuned = tune("hgt", clinic(), classify="Disease.label", settings=SMALL, search=search)
    _, failed, last = tuned.attempts
    assert failed.score is None and "heads" in failed.error
    assert last.score is not None


def test_the_default_space_leaves_out_what_is_fixed():
    spec = TrainSpec(method="hgt", classify="A.b", settings={"dropout": 0.1})
    assert {"dim", "layers", "learning_rate"} <= default_space(spec).keys()
    assert "dropout" not in default_space(spec)
    assert not {"dim", "layers"} & default_space(spec.model_copy(update={"pretrained": "x"})).keys()
    assert {"length", "damping"} <= default_space(TrainSpec(link="R")).keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": {"dimm": [8]}}, "Did you mean 'dim'"),
        ({"search": {"dim": []}}, "Give a list"),
        ({"search": {"dim": (64, 8)}}, "from low to high"),
        ({"search": {"dim": [0, 8]}}, "dim = 0"),
        ({"search": {"dim": [8]}, "settings": {"dim": 4}}, "both set and searched"),
        ({"validation_share": 0}, "0 validation cases"),
        ({"trials": 0}, "at least 1"),
        ({"workers": 0}, "between 1 and"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(HetvecError, match=message):
        tune("hgt", clinic(), classify="Disease.label", **options)


def test_the_command_prints_settings_that_both_set_and_the_config_file_read(tmp_path):
    write_graph(clinic(), tmp_path / "graph")
    fixed = [f"--set={name}={value}" for name, value in SMALL.items()]
    command = ["tune", "hgt", "--graph=graph", "--link=TREATS", "--trials=3", *fixed]
    command += ["--set=exclude=['Drug.name']", "--search=learning_rate=0.001..0.05"]
    expected = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert len(expected["attempts"]) == 3
    *_, flags, _, entry = CliRunner().invoke(app, command).stdout.splitlines()
    assert parse_settings(shlex.split(flags)[1::2]) == expected["settings"]
    assert tomllib.loads(entry)["settings"] == expected["settings"]


def test_one_worker_loads_neither_ray_nor_prefect(tmp_path):
    write_graph(clinic(), tmp_path / "graph")
    script = f"""
import sys, hetvec
task = dict(graph="graph", classify="Disease.label", settings={SMALL | {"epochs": 1}})
hetvec.tune("hgt", trials=1, **task)
hetvec.compare(["hgt"], seeds=1, **task)
hetvec.train("hgt", **task)
assert not {{"ray", "prefect"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
