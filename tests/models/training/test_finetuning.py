import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from hetvec.errors import InputError, RunError, SettingsError
from hetvec.graph.graph import Graph
from hetvec.models.base import Compute
from hetvec.models.training.stored import StoredEncoder
from hetvec.tasks.prepare import prepare
from hetvec.tasks.scope import earlier
from hetvec.tasks.task import Task
from tests.graphs import make_graph
from tests.models.neural import described_clinic, method

CLASSES, LINKS = Task(classify="Disease.label"), Task(link="TREATS")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Pre-trained on the years before 2017."""
    folder = tmp_path_factory.mktemp("encoder")
    method("gpt-gnn", epochs=30).pretrain(earlier(described_clinic(), 2017), folder)
    return folder


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("sampling", ["never", "always"])
@pytest.mark.parametrize("task", [CLASSES, LINKS], ids=str)
def test_an_encoder_of_earlier_years_is_fine_tuned_on_all(task, sampling, device, encoder):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    trial = prepare(described_clinic(), task)
    hgt = method("hgt", Compute(device=device), sampling=sampling, batch_size=64)
    fit = trial.fit(hgt, encoder)
    score = trial.score(fit)
    assert score.scores[score.metric] > 2 * score.baseline[score.metric]
    assert fit.report["device"].startswith(device)
    assert fit.report["kernel"].startswith("fused")


def test_later_nodes_are_fed_in_the_stored_space(encoder):
    graph, compute = described_clinic(), Compute(device="cpu")
    space, past = StoredEncoder.load(encoder).space, earlier(graph, 2017)
    old = graph.nodes["Disease"].rows_of(past.nodes["Disease"].ids)
    new = np.setdiff1d(np.arange(120), old)
    table = space.inputs(graph, compute).tables["Disease"]
    np.testing.assert_allclose(table[old], space.inputs(past, compute).tables["Disease"], atol=1e-5)
    nearest = old[(table[new, -8:] @ table[old, -8:].T).argmax(axis=1)]
    assert np.mean(nearest % 4 == new % 4) > 0.8


def test_a_property_that_the_encoder_never_met_is_reported_as_unread(encoder):
    graph = described_clinic()
    graph.nodes["Drug"].properties["price"] = pa.array(range(60))
    report = prepare(graph, CLASSES).fit(method("hgt", epochs=1), encoder).report
    assert report["features"]["skipped"]["Drug.price"] == "is no input of the stored encoder"


def test_weights_follow_their_names_onto_another_schema(encoder):
    graph = earlier(described_clinic(), 2017)
    extra = make_graph({"Aisle": 2}, {"Aisle.NEXT.Aisle": [(0, 1)]})
    other = Graph(
        dict(reversed({**graph.nodes, **extra.nodes}.items())),
        dict(reversed({**graph.edges, **extra.edges}.items())),
    )
    frozen = method("hgt", epochs=1, learning_rate=1e-12)
    task = Task(classify="Disease.label", validation_share=0)
    fits = [prepare(each, task).fit(frozen, encoder) for each in (graph, other)]
    np.testing.assert_allclose(*(x.embedding.labels["Disease"].vectors for x in fits), atol=1e-4)


def test_validation_keeps_structure_only_where_it_helps():
    graph, rng = described_clinic(diseases=240), np.random.default_rng(0)
    columns = graph.nodes["Disease"].properties
    del columns["text"]
    columns["features"] = pa.array(rng.normal(size=(240, 2)).tolist())
    task = Task(classify="Disease.label", label_share=0.1, validation_share=0.3)
    hgt = method("hgt", epochs=30, layers=1, node_dropout=0, learning_rate=0.01)
    assert prepare(graph, task).fit(hgt).chosen["structure"]
    columns["label"] = pa.array([x[0] > 0 for x in columns["features"].to_pylist()])
    assert not prepare(graph, task).fit(hgt).chosen["structure"]


def test_what_contradicts_a_stored_encoder_is_refused(encoder):
    trial = prepare(described_clinic(), CLASSES)
    with pytest.raises(SettingsError, match="has dim = 16, not 32"):
        trial.fit(method("hgt", dim=32), encoder)
    with pytest.raises(SettingsError, match="not both"):
        trial.fit(method("hgt", pretraining="gpt-gnn"), encoder)
    graph = replace(trial.graph, nodes={"Illness": trial.graph.nodes["Disease"]}, edges={})
    with pytest.raises(InputError, match="knows none of this graph's labels"):
        method("hgt").classify(graph, replace(trial.problem, label="Illness"), encoder)


def test_a_later_format_or_a_damaged_file_is_named(encoder, tmp_path):
    config = json.loads((encoder / "encoder.json").read_text())
    weights = (encoder / "encoder.safetensors").read_bytes()
    (tmp_path / "encoder.json").write_text(json.dumps({**config, "format": 2}))
    for content, message in ((weights, "later release"), (weights[:-9], "damaged")):
        (tmp_path / "encoder.safetensors").write_bytes(content)
        with pytest.raises(RunError, match=message):
            StoredEncoder.load(tmp_path)
