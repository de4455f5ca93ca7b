"""The default classifier's leave-one-out scores, and graphs on which one view alone can help."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import RidgeCV

from hetvec.models import registry
from hetvec.models.base import Classifier
from hetvec.models.propagation.fitting import _PENALTIES, ridge_scores
from hetvec.models.propagation.views import Neighbourhoods, class_views
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph

RNG = np.random.default_rng(0)


def test_ridge_scores_match_scikit_learn():
    x = RNG.standard_normal((50, 6), np.float32)
    x -= x.mean(axis=0)
    targets = x[:30, :2] + RNG.standard_normal((30, 2), np.float32)
    penalties = np.multiply(_PENALTIES, (x**2).sum(axis=1).mean())
    oracle = RidgeCV(
        penalties, fit_intercept=False, store_cv_results=True, scoring="neg_mean_squared_error"
    ).fit(x[:30], targets)
    left_out = oracle.cv_results_[:, :, penalties.tolist().index(oracle.alpha_)]
    expected = np.vstack([left_out, oracle.predict(x[30:])])
    np.testing.assert_allclose(ridge_scores(x, np.arange(30), targets), expected, atol=1e-4)


def test_a_node_never_sees_its_own_class():
    near, known = Neighbourhoods(clinic(), "Disease"), RNG.standard_normal((120, 3), np.float32)
    changed = np.vstack([-known[:1], known[1:]])
    before, after = (dict(class_views(near, {"Disease": {}}, x)) for x in (known, changed))
    for name in before:
        np.testing.assert_allclose(before[name][0], after[name][0], atol=1e-5)
        assert not np.allclose(before[name], after[name], atol=1e-3)


def crossed_numbers():
    graph, (a, b) = make_graph({"N": 500}, {}), RNG.standard_normal((2, 500))
    graph.nodes["N"].properties.update(a=pa.array(a), b=pa.array(b))
    return graph, a * b > 0


def busy_nodes():
    degrees = RNG.integers(1, 12, 500)
    edges = [(row, other) for row in range(500) for other in RNG.choice(900, degrees[row], False)]
    return make_graph({"N": 500, "M": 900}, {"N.HAS.M": edges}), (degrees > 3) & (degrees < 9)


def opposites_attract():
    edges = [(row, 2 * x + 1) for row in range(0, 500, 2) for x in RNG.integers(250, size=5)]
    return make_graph({"N": 500}, {"N.MEETS.N": RNG.permuted(edges, axis=1)}), np.arange(500) % 2


def told_by_a_neighbour():
    graph = make_graph({"N": 500, "M": 500}, {"M.OWNS.N": [(row, row) for row in range(500)]})
    wealth = RNG.standard_normal(500)
    graph.nodes["M"].properties["wealth"] = pa.array(wealth)
    return graph, wealth > 0


@pytest.mark.parametrize(
    "make", [crossed_numbers, busy_nodes, opposites_attract, told_by_a_neighbour]
)
def test_the_view_that_holds_the_answer_is_found(make):
    graph, classes = make()
    graph.nodes["N"].properties["kind"] = pa.array(classes)
    trial = prepare(graph, Task(classify="N.kind"))
    fit = trial.fit(registry.create("propagation", Classifier, {"embedding": "none"}))
    assert trial.score(fit).scores["accuracy"] > 0.9
