"""GAE, unsupervised GraphSAGE and DGI by their formulas, and each objective on any encoder."""

import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch_geometric.nn import GAE, DeepGraphInfomax

from hetvec.errors import SettingsError
from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.base import Compute, Encoder, Objective
from hetvec.models.pretraining.proximity import sampling_loss
from hetvec.models.pretraining.reconstruction import balanced_loss
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import train
from hetvec.models.training.stored import StoredEncoder
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import make_graph
from tests.models.neural import described_clinic, method

OBJECTIVES = ["dgi", "gae", "gpt-gnn", "graphsage-unsupervised"]
LOG_2 = math.log(2)


def learner_of(name, graph, **settings):
    objective = method(name, structure_dim=0, **settings)
    encoder, compute = objective.encoder(), objective.compute
    feed = encoder.feed(graph)
    feed.load(InputSpace.fit(graph, encoder.config, compute).inputs(graph, compute))
    return objective.learner(encoder.model(feed), feed)


def test_gaes_loss_is_half_of_pygs_on_the_same_pairs():
    z = torch.randn(12, 5) / 2
    near, far, other = torch.arange(12).view(3, 4)
    unlinked = torch.tensor([True, True, False, True])
    expected = GAE(torch.nn.Identity()).recon_loss(
        z, torch.stack([near, far]), torch.stack([near, other])[:, unlinked]
    )
    assert balanced_loss(*z.chunk(3), unlinked) == pytest.approx(expected.item() / 2, rel=1e-4)
    assert balanced_loss(*(0 * z).chunk(3), unlinked) == pytest.approx(LOG_2)


def test_gae_asks_about_every_edge_and_only_about_non_edges_between_the_same_labels():
    edges = {"A.R.A": [(0, 1), (1, 0), (2, 2)], "A.S.B": [(0, 0), (1, 0), (1, 1), (1, 1)]}
    learner = learner_of("gae", make_graph({"A": 4, "B": 2}, edges))
    asked = np.tile(np.arange(learner.examples), 50)
    near, far, other, unlinked = learner.pairs(asked, np.random.default_rng(0))
    joined = {(0, 1), (2, 2), (0, 4), (1, 4), (1, 5)}
    joined |= {(b, a) for a, b in joined}
    assert set(zip(near, far, strict=True)) == joined
    assert ((other >= 4) == (far >= 4)).all()
    for a, b, said in zip(near, other, unlinked, strict=True):
        assert said == (a != b and (a, b) not in joined)


def test_graphsages_loss_is_the_papers_equation():
    assert sampling_loss(torch.zeros(3), torch.zeros(3, 7), 20) == pytest.approx(21 * LOG_2)
    near, far = torch.randn(3), torch.randn(3, 7)
    expected = -near.sigmoid().log() - 20 * (-far).sigmoid().log().mean(dim=1)
    assert sampling_loss(near, far, 20) == pytest.approx(expected.mean().item(), rel=1e-5)


def test_graphsage_pairs_follow_the_powers_of_the_walk_and_noise_follows_degree():
    graph = make_graph({"A": 6}, {"A.R.A": [(0, 1), (1, 2), (2, 3), (1, 3), (3, 4)]})
    (edges,) = graph.edges.values()
    edges.properties["weight"] = pa.array(weights := [1, 4, 1, 2, 8])
    learner, rng = learner_of("graphsage-unsupervised", graph), np.random.default_rng(0)
    draws = [learner.pairs(rng.integers(5, size=200), rng) for _ in range(200)]
    starts, reached, noise = map(np.concatenate, zip(*draws, strict=True))

    a = np.zeros((5, 5))
    a[edges.source, edges.target] = a[edges.target, edges.source] = weights
    step, degrees = a / a.sum(axis=1)[:, None], a.sum(axis=1)
    expected = sum(np.linalg.matrix_power(step, k) for k in range(1, 5)) * (1 - np.eye(5))
    found = np.bincount(5 * starts + reached, minlength=25).reshape(5, 5)
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.007)
    shares = degrees**0.75 / (degrees**0.75).sum()
    np.testing.assert_allclose(np.bincount(noise) / len(noise), shares, atol=0.01)


@torch.no_grad()
def test_dgis_loss_is_half_of_pygs_for_each_label():
    learner = learner_of("dgi", described_clinic(diseases=8))
    peer = DeepGraphInfomax(16, torch.nn.Identity(), None, None)
    peer.weight.copy_(learner.bilinear)
    true, false, group = torch.randn(10, 16), torch.randn(10, 16), torch.arange(10) % 2
    halves = [peer.loss(true[n::2], false[n::2], true[n::2].mean(0).sigmoid()) for n in (0, 1)]
    assert learner.loss(true, false, group) == pytest.approx(sum(halves).item() / 4, rel=1e-4)
    learner.bilinear.zero_()
    assert learner.loss(true, false, group) == pytest.approx(LOG_2)


def test_dgi_learns_from_the_shuffle_alone_which_keeps_each_row_in_its_label():
    def last_loss(learner):
        return train(learner, learner.feed.settings, learner.feed.compute, "")["losses"][-1]

    graph, settings = described_clinic(), {"dropout": 0, "epochs": 40, "learning_rate": 0.05}
    shuffling, still = (learner_of("dgi", graph, **settings) for _ in range(2))
    still.shuffled = lambda labels, rng: np.arange(len(labels))
    assert last_loss(shuffling) < LOG_2 - 0.05 and last_loss(still) >= LOG_2 - 1e-6
    labels = np.repeat([0, 2, 3], 20)
    order = shuffling.shuffled(labels, np.random.default_rng(0))
    assert (labels[order] == labels).all() and sorted(order) == list(range(60)) != list(order)


# Every objective meets every encoder, and each of either is trained both ways.
PAIRS = [
    (name, encoder, ("never", "always")[(row + column) % 2])
    for row, name in enumerate(OBJECTIVES)
    for column, encoder in enumerate(registry.names(Encoder))
]


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "encoder", "sampling"), PAIRS)
def test_any_objective_trains_any_encoder(name, encoder, sampling):
    graph = described_clinic()
    for edges in graph.edges.values():
        edges.properties["weight"] = pa.array(1.0 + np.arange(len(edges)) % 3)
    settings = {"sampling": sampling, "batch_size": 128, "batches": 1, "structure_dim": 0}
    settings |= {"encoder": encoder, "epochs": 30, "learning_rate": 0.02, "dropout": 0}
    embedding = method(name, Compute(), **settings).embed(graph)
    losses, vectors = embedding.report["losses"], unit_rows(embedding.labels["Disease"].vectors)
    nearest = (vectors @ vectors.T - 2 * np.eye(120)).argmax(axis=1)
    assert np.mean(losses[-8:]) < np.mean(losses[:2])
    assert np.mean(nearest % 4 == np.arange(120) % 4) > 0.6


def test_an_encoder_brings_its_own_settings_and_defaults():
    def config(**settings):
        return registry.create("dgi", Objective, settings).encoder().config

    gat = registry.lookup("gat").Config()
    assert (config().dim, config().layers, config().output) == (512, 1, "prelu")
    other = config(encoder="gat", layers=3)
    assert (other.dim, other.heads, other.dropout, other.layers) == (gat.dim, 8, gat.dropout, 3)
    assert (other.learning_rate, other.penalty) == (config().learning_rate, 0)
    with pytest.raises(SettingsError, match="Did you mean 'aggregation'"):
        config(encoder="graphsage", agregation="max")
    with pytest.raises(SettingsError, match="Bad graphsage setting aggregation"):
        config(encoder="graphsage", aggregation="median")
    with pytest.raises(SettingsError, match="'aggregation'"):
        config(aggregation="max")


def test_an_encoders_own_settings_are_stored_and_fine_tuned(tmp_path):
    trial = prepare(described_clinic(), Task(classify="Disease.label"))
    settings = {"encoder": "graphsage", "aggregation": "max", "structure_dim": 0}
    method("gae", **settings).pretrain(trial.graph, tmp_path)
    stored = StoredEncoder.load(tmp_path)
    assert stored.settings["aggregation"] == "max" and any("pool" in x for x in stored.weights)
    fit = trial.fit(method("graphsage", structure_dim=0, epochs=40), tmp_path)
    assert trial.score(fit).scores["accuracy"] > 0.8
    with pytest.raises(SettingsError, match="stored encoder is graphsage"):
        trial.fit(method("gcn"), tmp_path)
