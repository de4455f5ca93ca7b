"""GCC against dense algebra, the loss's known values, and roles that are known by construction."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import HetvecError
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.models import registry
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute
from hetvec.models.gcc.coder import Contraster, ViewReader
from hetvec.models.gcc.eigen import leading_vectors
from hetvec.models.gcc.method import Gcc
from hetvec.models.gcc.views import Viewer
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph
from tests.small_graphs import molecules, stars_and_cliques

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PAIRS = st.lists(st.tuples(st.integers(0, 23), st.integers(0, 23)), max_size=60)


def gcc(device="cpu", **settings):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    settings = {"dim": 16, "layers": 2, "epochs": 2, "views": 1, **settings}
    return registry.create("gcc", Gcc, settings, Compute(device=device))


def normalised(joined):
    roots = np.maximum(joined.sum(axis=1), 1) ** -0.5
    return joined * roots * roots[:, None]


def dense(graph):
    return (adjacency(graph).toarray() > 0) & ~np.eye(graph.num_nodes, dtype=bool)


def check_leading(matrix, most):
    vectors = leading_vectors(matrix.astype(np.float32), most, 1e-3)
    values = np.linalg.eigvalsh(matrix)[::-1]
    values = values[values > 1e-3][:most]
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-4)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-4)


@given(PAIRS, st.integers(1, 12))
def test_eigenvectors_answer_to_lapack(pairs, most):
    check_leading(normalised(dense(make_graph({"A": 24}, {"A.R.A": pairs}))), most)


def test_repeated_eigenvalues_get_orthogonal_vectors():
    check_leading(normalised(dense(stars_and_cliques(12))), 32)
    ring = np.roll(np.eye(200), 1, axis=0)
    check_leading(normalised(ring + ring.T), 32)


def test_a_view_is_an_induced_subgraph_with_its_own_spectrum():
    graph, centre = clinic(), 7
    viewer = Viewer(graph, 64, 0.5, 4)
    nodes = viewer.walk(np.array([centre]), np.random.default_rng(0))[1]
    views = viewer.around(np.array([centre]), np.random.default_rng(0))
    joined = dense(graph)[nodes][:, nodes]
    vectors = np.linalg.eigh(normalised(joined))[1][:, :-5:-1]
    vectors *= np.sign(vectors[nodes == centre]) / np.linalg.norm(vectors, axis=1, keepdims=True)

    assert views.indices.tolist() == np.nonzero(joined)[1].tolist()
    np.testing.assert_allclose(views.inputs[:, :4], vectors, atol=1e-3)
    degrees = 2 ** (views.inputs[:, 4:-1].sum(axis=1) * 9 / 16) - 1
    np.testing.assert_allclose(degrees, joined.sum(axis=1), rtol=1e-4)
    assert nodes[views.inputs[:, -1] > 0].tolist() == [centre]


def test_walks_restart_as_often_as_asked():
    path = make_graph({"A": 3}, {"A.R.A": [(0, 1), (1, 2)]})
    starts, _ = Viewer(path, 2, 0.8, 0).walk(np.zeros(20_000, int), np.random.default_rng(0))
    assert np.mean(np.diff(starts) == 3) == pytest.approx(0.2 * 0.5, abs=0.01)


def contraster(**settings):
    config = gcc(**settings).config
    reader = ViewReader(Viewer(clinic(), 16, 0.8, config.position_dim), config, Compute(0, "cpu"))
    return Contraster(reader.untrained(), reader, config)


@pytest.mark.parametrize(("contrast", "negatives"), [("end-to-end", 7), ("moco", 7 + 5)])
def test_equal_logits_give_the_log_of_the_choices(contrast, negatives):
    learner, rng = contraster(contrast=contrast, queue=5, temperature=1e9), np.random.default_rng(0)
    learner.prepare(np.arange(8, 16), rng)(0)
    assert learner.prepare(np.arange(8), rng)(0).item() == pytest.approx(math.log(negatives + 1))


@pytest.mark.parametrize("momentum", [1, 0.75])
def test_the_key_encoder_follows_by_its_momentum_alone(momentum):
    learner = contraster(contrast="moco", momentum=momentum)
    before = learner.keys.readout.bias.clone()
    learner.model.readout.bias.detach().add_(1)
    learner.prepare(np.arange(8), np.random.default_rng(0))(0).backward()
    torch.testing.assert_close(learner.keys.readout.bias, before + 1 - momentum)
    assert all(weight.grad is None for weight in learner.keys.parameters())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("contrast", "freeze"), [("moco", True), ("end-to-end", False)])
def test_an_encoder_of_another_graph_tells_roles_apart(contrast, freeze, device, tmp_path):
    gcc(device, contrast=contrast).pretrain(molecules(20), tmp_path / "roles")
    trial = prepare(stars_and_cliques(24), Task(classify="Node.label"))
    fit = trial.fit(gcc(device, freeze=freeze, epochs=15), tmp_path / "roles")
    assert trial.score(fit).scores["accuracy"] == 1


def test_new_nodes_land_on_their_role_in_the_live_space():
    small, large = stars_and_cliques(4), stars_and_cliques(8)
    live = gcc().embed(small)
    new = np.arange(large.num_nodes) >= small.num_nodes
    added = gcc().extend(large, live, new)
    cosines = added.labels["Node"].vectors @ live.labels["Node"].vectors.T
    roles = np.array(large.nodes["Node"].properties["label"].to_pylist())
    assert roles[cosines.argmax(axis=1)].tolist() == roles[new].tolist()
    assert gcc().embed(large, live).report["warm_start"]


def test_held_out_graphs_leave_pre_training(tmp_path):
    graph = molecules(30)
    gcc().pretrain(graph, tmp_path / "all")
    fit = prepare(graph, Task(classify="Graph.label")).fit(gcc(), tmp_path / "all")
    assert fit.report["pretraining"]["repeated_without"] and fit.report["pretraining"]["losses"]


def test_a_stored_encoder_is_not_reshaped(tmp_path):
    graph = stars_and_cliques(2)
    gcc().pretrain(graph, tmp_path / "narrow")
    with pytest.raises(HetvecError, match="has dim = 16"):
        prepare(graph, Task(classify="Node.label")).fit(gcc(dim=8), tmp_path / "narrow")


def test_a_stored_encoder_is_not_scored_on_links():
    with pytest.raises(HetvecError, match="held-out edges"):
        TrainSpec(method="gcc", link="TREATS", settings={"pretrained": "roles"}).create()
