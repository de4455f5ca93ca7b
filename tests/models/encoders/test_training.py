"""The classic encoders with samplers, objectives and tasks, on the one loop."""

import pickle
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from hetvec.errors import SettingsError
from hetvec.graph.graph import Relation
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.distributed.team import ALONE
from hetvec.models.encoders.learners import disagreement
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import train
from hetvec.models.training.stored import StoredEncoder
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import make_graph
from tests.models.neural import described_clinic, method

NAMES = ["gcn", "graphsage", "gat", "gin", "mpnn", "grand", "pprgo"]
# Within a planted group partners are random, so validation's MRR would pick an epoch by chance.
CLASSES, LINKS = Task(classify="Disease.label"), Task(link="TREATS", validation_share=0)
ANY_DEVICE = Compute(device="auto")


def worded(size=120, words=30):
    """Papers in a ring, each with some of its class's 100 words out of 400."""
    rng, rows = np.random.default_rng(0), np.arange(size)
    graph = make_graph({"Paper": size}, {"Paper.CITES.Paper": [(n, (n + 4) % size) for n in rows]})
    features = np.zeros((size, 400))
    features[rows[:, None], rows[:, None] % 4 * 100 + rng.integers(100, size=(size, words))] = 1
    graph.nodes["Paper"].properties.update(
        features=pa.array(features.tolist()), label=pa.array(rows % 4)
    )
    return graph


def signed():
    """A voter's class is the sign of a property of its one edge, and shows nowhere else."""
    stance = np.random.default_rng(0).normal(size=200)
    graph = make_graph({"Voter": 200, "Bill": 1}, {"Voter.ON.Bill": [(n, 0) for n in range(200)]})
    graph.edges[Relation("Voter", "ON", "Bill")].properties["stance"] = pa.array(stance)
    graph.nodes["Voter"].properties["label"] = pa.array(stance > 0)
    return graph


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        *((name, "neighbours") for name in [*NAMES, "hgt"]),
        ("gcn", "ladies"),
        ("grand", "ladies"),
        ("gin", "hgsampling"),
    ],
)
def test_sampled_batches_learn_classes_and_links(name, sampler):
    settings = {"sampling": "always", "sampler": sampler, "fanout": (4, 3), "batch_size": 48}
    settings |= {"batches": 2, "layers": 2, "learning_rate": 0.03, "dropout": 0.1}
    learner = method(name, ANY_DEVICE, **settings)
    for task in (CLASSES, LINKS):
        trial = prepare(described_clinic(), task)
        fit = trial.fit(learner)
        assert trial.score(fit).scores["auroc"] > 0.75 and fit.report["batch_size"] == 48
        rows = np.arange(9)
        np.testing.assert_allclose(fit.predict_on(trial.graph)(rows), fit.predict(rows), atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_fine_tuning_starts_from_the_stored_network(name, tmp_path):
    graph = worded()
    graph.edges[Relation("Paper", "CITES", "Paper")].properties["weight"] = pa.array(range(1, 121))
    objective = method("gpt-gnn", ANY_DEVICE, encoder=name, epochs=3, layers=3)
    pretrained = objective.embed(graph)
    StoredEncoder.from_state(pretrained.state).save(tmp_path, graph)
    frozen = method(name, ANY_DEVICE, epochs=1, learning_rate=1e-12)
    fit = prepare(graph, Task(classify="Paper.label")).fit(frozen, tmp_path)
    vectors = [each.labels["Paper"].vectors for each in (fit.embedding, pretrained)]
    np.testing.assert_allclose(*vectors, atol=1e-4)
    with pytest.raises(SettingsError, match="has output"):
        prepare(graph, Task(classify="Paper.label")).fit(method(name, output="prelu"), tmp_path)


@pytest.mark.parametrize("name", ["mpnn", "gin"])
def test_edge_properties_are_inputs(name):
    trial = prepare(signed(), Task(classify="Voter.label"))
    plain = {"epochs": 40, "structure_dim": 0, "layers": 1, "learning_rate": 0.05, "dropout": 0}
    read, ignored = (trial.fit(method(name, exclude=x, **plain)) for x in ([], ["stance"]))
    assert "Voter.ON.Bill.stance" in read.report["features"]["used"]
    assert trial.score(read).scores["accuracy"] > 0.85
    assert trial.score(ignored).scores["accuracy"] < 0.7
    objective = method("gae", encoder=name, exclude="Voter.ON.Bill.stance", epochs=1)
    assert not objective.embed(trial.graph).report["features"]["used"]


@pytest.mark.parametrize(("name", "settings"), [("hgt", {}), ("gcn", {"weight": ""})])
def test_signed_weights_do_not_stop_a_network_that_ignores_them(name, settings):
    graph = described_clinic()
    for edges in graph.edges.values():
        edges.properties["weight"] = pa.array(np.arange(len(edges)) % 3 - 1)
    signed, plain = (
        prepare(each, CLASSES).fit(method(name, epochs=2, **settings))
        for each in (graph, described_clinic())
    )
    np.testing.assert_array_equal(signed.predict(np.arange(120)), plain.predict(np.arange(120)))


def test_sparse_inputs_train_as_their_dense_copy_does():
    graph, gcn = worded(), method("gcn", dropout=0, node_dropout=0, structure="always")
    inputs = InputSpace.fit(graph, gcn.config, gcn.compute).inputs(graph, gcn.compute)
    nodes, results = np.array([3, 50, 51]), []
    for table in (inputs.tables["Paper"], inputs.tables["Paper"].toarray()):
        feed = gcn.feed(graph)
        feed.load(replace(inputs, tables={"Paper": table}))
        torch.manual_seed(0)
        model = gcn.model(feed)
        x = [model.project(feed.rows(nodes, blind)) for blind in (None, nodes == 50)]
        feed.with_structure = False
        x.append(model.project(feed.rows(nodes)))
        results.append((*x, *torch.autograd.grad(sum(x).square().sum(), model.projections[0])))
    torch.testing.assert_close(*results)


def test_structure_is_fitted_only_where_properties_say_little():
    gcn = method("gcn")
    assert InputSpace.fit(worded(), gcn.config, gcn.compute).structure is None
    for graph in (worded(words=3), described_clinic()):
        assert InputSpace.fit(graph, gcn.config, gcn.compute).structure is not None


@pytest.mark.parametrize("multilabel", [False, True])
def test_grands_views_are_drawn_to_their_sharpened_mean(multilabel):
    logits = torch.randn(5, 3, 4, generator=torch.manual_seed(0), requires_grad=True)
    chances = logits.sigmoid() if multilabel else logits.softmax(dim=2)
    mean = chances.detach().mean(dim=1, keepdim=True)
    total = mean**2 + (1 - mean) ** 2 if multilabel else (mean**2).sum(dim=2, keepdim=True)
    losses = disagreement(logits, 0.5, multilabel), ((chances - mean**2 / total) ** 2).sum() / 15
    torch.testing.assert_close(*((x, *torch.autograd.grad(x, logits)) for x in losses))
    assert disagreement(logits[:, [0, 0]], 1, multilabel) < 1e-10


def test_another_default_keeps_a_settings_bounds_and_description():
    gat, hgt = (registry.lookup(name).Config.model_fields["heads"] for name in ("gat", "hgt"))
    assert gat.default != hgt.default and gat.description == hgt.description
    for setting in ({"heads": 0}, {"dropout": 1}, {"fanout": []}):
        with pytest.raises(SettingsError, match=next(iter(setting))):
            method("gat", **setting)


@pytest.mark.parametrize("name", ["grand", "mpnn", "pprgo"])
def test_a_workers_read_only_copy_trains_as_the_original_does(name):
    trial, encoder = prepare(worded(), Task(classify="Paper.label")), method(name, epochs=2)
    feed, space = encoder.feed(trial.graph), InputSpace.fit(trial.graph, encoder.config, ANY_DEVICE)
    feed.load(space.inputs(trial.graph, encoder.compute))
    learner, buffers = encoder.classifier(encoder.model(feed), feed, trial.problem), []
    # Ray sends arrays in this way, and they arrive read-only.
    sent = pickle.dumps(learner, protocol=5, buffer_callback=buffers.append)
    copy = pickle.loads(sent, buffers=[bytes(each.raw()) for each in buffers])
    copy.feed.join(ALONE, feed.device)
    reports = [train(each, encoder.config, encoder.compute, name) for each in (learner, copy)]
    assert reports[0] == reports[1]
