"""What every classifier and ranker must do, and every embedder under its linear head."""

import json

import numpy as np
import pyarrow as pa
import pytest

from hetvec.graph.graph import Relation
from hetvec.models import registry
from hetvec.models.base import Classifier, Compute, Method, Ranker
from hetvec.tasks.prepare import prepare, shuffled
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph
from tests.models.needs import SETTINGS

CLASSIFY, LINK = Task(classify="Disease.label"), Task(link="TREATS")
LEARNERS = [(name, CLASSIFY) for name in registry.names(Classifier)]
LEARNERS += [(name, LINK) for name in registry.names(Ranker)]
# The planted groups are neighbourhoods, which say nothing of a node's role.
LEARNERS = [x for x in LEARNERS if getattr(registry.lookup(x[0]), "near_means", None) != "role"]
HEADS = [("metapath2vec", CLASSIFY), ("metapath2vec", LINK)]
GRAPH = clinic(diseases=320, groups=8)


def method(name, **settings):
    known = registry.lookup(name).Config.model_fields
    wanted = {"dim": 32, **SETTINGS.get(name, {}), **settings}
    settings = {key: value for key, value in wanted.items() if key in known}
    return registry.create(name, Method, settings, Compute(device="cpu"))


def lead(evaluation):
    """How many standard errors the method is ahead of the baseline."""
    gains = evaluation.values - evaluation.baseline_values
    return gains.mean() / max(gains.std() / np.sqrt(len(gains)), 1e-9)


@pytest.mark.parametrize(("name", "task"), LEARNERS + HEADS, ids=str)
def test_planted_structure_is_found(name, task):
    trial = prepare(GRAPH, task)
    fit = trial.fit(method(name))
    evaluation = trial.score(fit)
    assert lead(evaluation) > 3 and evaluation.scores["auroc"] > 0.8
    json.dumps([fit.chosen, fit.report, evaluation.summary()], allow_nan=False)


@pytest.mark.parametrize(("name", "task"), LEARNERS + HEADS, ids=str)
def test_shuffled_targets_give_chance(name, task):
    trial = prepare(shuffled(GRAPH, task), task)
    evaluation = trial.score(trial.fit(method(name, epochs=8)))
    assert lead(evaluation) < 2.5
    assert evaluation.scores["auroc"] == pytest.approx(0.5, abs=0.13)


def awkward():
    """Loops, duplicates, an isolated node, an empty relation and an empty label."""
    graph = make_graph(
        {"A": 7, "B": 3, "Nobody": 0},
        {
            "A.KNOWS.A": [(0, 0), (0, 1), (1, 0), (0, 1), (1, 2), (3, 4), (4, 5)],
            "A.LIKES.B": [(0, 0), (1, 0), (2, 0), (3, 1), (3, 1)],
            "B.NEVER.A": [],
        },
    )
    graph.nodes["A"].properties.update(
        kind=pa.array([1, 1, None, 2, 2, None, 3]),
        tags=pa.array([["x"], ["x", "y"], None, ["z"], [], ["y", None], None]),
        size=pa.array([0.5, None, float("nan"), 1e30, 2, 2, 2]),
    )
    return graph


@pytest.mark.parametrize("name", registry.names(Classifier))
@pytest.mark.parametrize("column", ["kind", "tags"])
@pytest.mark.parametrize("keep_edges", [True, False])
def test_every_node_of_an_awkward_graph_gets_a_class(name, column, keep_edges):
    graph = awkward()
    if not keep_edges:
        graph.edges.clear()
    trial, learner = prepare(graph, Task(classify=f"A.{column}")), method(name, epochs=2)
    fit = trial.fit(learner)
    trial.score(fit)
    table = trial.predictions(trial.refit(learner, fit.chosen), 1)

    assert table["id"].to_pylist() == graph.nodes["A"].ids.to_pylist()
    assert table["prediction"].type == graph.nodes["A"].properties[column].type
    assert all(0 < score <= 1 for score in table["score"].to_pylist())


@pytest.mark.parametrize("name", [*registry.names(Ranker), "metapath2vec"])
@pytest.mark.parametrize(("link", "end"), [("KNOWS", None), ("LIKES", "A"), ("LIKES", "B")])
def test_an_awkward_graph_gets_every_unknown_pair_and_no_known_one(name, link, end):
    graph = awkward()
    trial, learner = prepare(graph, Task(link=link, for_label=end)), method(name, epochs=2)
    fit = trial.fit(learner)
    trial.score(fit)
    rows = trial.predictions(trial.refit(learner, fit.chosen), 100).to_pylist()

    relation = Relation("A", link, "A" if link == "KNOWS" else "B")
    known = graph.matrix(relation).toarray()
    if link == "KNOWS":
        known += known.T + np.eye(7)
    found = [[int(row["source"][1:]), int(row["target"][1:])] for row in rows]
    assert sorted(found) == np.argwhere(known == 0).tolist()
    assert np.isfinite([row["score"] for row in rows]).all()
