import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from hetvec.models import registry
from hetvec.models.base import Classifier, ClassProblem
from hetvec.models.label_propagation.fitting import threshold_report
from hetvec.models.label_propagation.method import LabelPropagationConfig
from hetvec.models.label_propagation.spreading import spread
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import make_graph, public_graph

M1, M2, M3 = 1, 0.2, 0.05


def drawn(seed, classes):
    """Weighted edges with loops and an isolated node, and soft given classes on half the nodes."""
    rng = np.random.default_rng(seed)
    a = np.triu(rng.random((14, 14)) * (rng.random((14, 14)) < 0.25)).astype(np.float32)
    a[3] = a[:, 3] = 0
    y = rng.dirichlet(np.ones(classes), 14) * (np.arange(14) % 2 == 0)[:, None]
    return a + a.T, y


def distributions(a, y, **settings):
    weights = {"label_weight": M1, "neighbour_weight": M2, "prior_weight": M3}
    config = LabelPropagationConfig(**weights, **settings)
    beliefs, rounds = spread(csr_array(a), csr_array(y), config)
    table = np.zeros(y.shape)
    np.add.at(table, (np.arange(len(y))[:, None], beliefs.classes), beliefs.excess)
    return table + (1 - table.sum(axis=1, keepdims=True)) / y.shape[1], rounds


@given(st.integers(0, 1000))
def test_with_every_label_kept_the_limit_solves_the_linear_system(seed):
    a, y = drawn(seed, classes=4)
    known = np.diag(y.any(axis=1) * 1.0)
    system = M1 * known + M2 * (np.diag(a.sum(axis=1)) - a) + M3 * np.eye(14)
    expected = np.linalg.solve(system, M1 * y + M3 / 4)
    np.testing.assert_allclose(distributions(a, y, iterations=500)[0], expected, atol=1e-3)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_top_labels_are_kept_and_the_rest_is_spread_evenly(seed, top):
    a, y = drawn(seed, classes=7)
    found, rounds = distributions(a, y, top_labels=top, iterations=4)
    expected = np.full(y.shape, 1 / 7)
    total = M1 * y.any(axis=1) + M2 * a.sum(axis=1) + M3
    for _ in range(rounds):
        expected = (M1 * y + M2 * a @ expected + M3 / 7) / total[:, None]
        for row in expected:
            rest = np.argsort(-row)[top:]
            row[rest] = row[rest].mean()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def classify(graph, train, classes, count, **settings):
    targets = np.zeros((len(train), count), bool)
    targets[np.arange(len(train)), classes] = True
    names, train = tuple(map(str, range(count))), np.array(train)
    problem = ClassProblem("A", names, False, train, targets, train[:0], targets[:0])
    return registry.create("label-propagation", Classifier, settings).classify(graph, problem)


def test_thousands_of_classes_pass_through_nodes_of_another_label():
    graph = make_graph({"A": 8000, "Hub": 4000}, {"A.IN.Hub": [(a, a // 2) for a in range(8000)]})
    fit = classify(graph, np.arange(0, 8000, 2), np.arange(4000), 4000)
    rows = np.arange(1, 8000, 40)
    assert fit.predict(rows).argmax(axis=1).tolist() == (rows // 2).tolist()


def test_weights_decide_and_an_unreached_node_gets_the_shares():
    graph = make_graph({"A": 5}, {"A.R.A": [(0, 3), (1, 3), (2, 3)]})
    next(iter(graph.edges.values())).properties["weight"] = pa.array([1, 1, 9])
    for weight, winner in (("weight", 1), ("", 0)):
        fit = classify(graph, [0, 1, 2], [0, 0, 1], 2, weight=weight)
        joined, alone = fit.predict(np.array([3, 4]))
        assert joined.argmax() == winner
        assert alone == pytest.approx([2 / 3, 1 / 3]) and fit.report["unreached"] == 1


def test_the_threshold_is_the_least_score_that_is_precise_enough():
    scores = np.repeat([0.9, 0.8, 0.7, 0.6], 10)
    right = np.concatenate([np.arange(10) < hits for hits in (10, 8, 7, 0)])
    chances, truth = np.column_stack([scores, 1 - scores]), np.column_stack([right, ~right])
    report = threshold_report(chances, truth, 0.85)
    assert (report["threshold"], report["coverage"]) == (0.8, 0.5)
    assert threshold_report(chances, ~truth, 0.85)["threshold"] is None


def test_the_threshold_holds_on_coras_test_papers():
    graph = public_graph("cora")
    trial = prepare(graph, Task(classify="Paper.label"))
    fit = trial.fit(registry.create("label-propagation", Classifier, {"precision": 0.85}))
    tested = np.flatnonzero(graph.nodes["Paper"].properties["split"].to_numpy(False) == "test")
    right = trial.score(fit).values
    trusted = fit.predict(tested).max(axis=1) >= fit.report["threshold"]
    assert right.mean() > 0.68 and trusted.mean() > 0.3
    assert right[trusted].mean() == pytest.approx(0.85, abs=0.05)
