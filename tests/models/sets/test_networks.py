"""Networks on sets of small graphs: the readout, the objectives, and what they may not see."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.sparse.csgraph import shortest_path

from hetvec.errors import HetvecError
from hetvec.graph.graph import Nodes
from hetvec.graph.sets import with_graph_nodes
from hetvec.models import registry
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute, Encoder, Method
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.sets import multitask
from hetvec.models.sets.node_level import Unmasker, context_rings, mask_edges
from hetvec.models.sets.unpacking import Unpacked
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.stored import StoredEncoder, encoders_root
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph
from tests.small_graphs import molecules

TASK = Task(classify="Graph.label")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def own_encoders(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVEC_HOME", str(tmp_path))


def method(name, device="cpu", **settings):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    compute = Compute(device=device, deterministic=device == "cpu")
    return registry.create(name, Method, {"dim": 16, "epochs": 2, **settings}, compute)


def pretrained(objective, graph, name, device="cpu", **settings):
    method(objective, device, **settings).pretrain(graph, encoders_root() / name)
    return encoders_root() / name


def without_graphs(graph, rows):
    whole = with_graph_nodes(graph)
    owners = whole.nodes["Graph"].rows_of(whole.nodes["Atom"].properties["graph"])
    kept = ~np.isin(np.arange(len(graph.graphs)), rows)
    return whole.subgraph({"Graph": kept, "Atom": kept[owners]})


@pytest.mark.parametrize("device", DEVICES)
def test_gin_finds_a_bond_between_two_kinds(device):
    trial = prepare(molecules(), TASK)
    gin = method("gin", device, epochs=25, edge_dim=0, dim=32)
    fit = trial.fit(gin)
    assert trial.score(fit).scores["accuracy"] > 0.9
    json.dumps(fit.report, allow_nan=False)


@pytest.mark.parametrize("name", registry.names(Encoder))
def test_a_graphs_class_depends_on_no_other_graph(name):
    trial = prepare(molecules(30), TASK)
    fit, rows = trial.fit(method(name)), np.arange(30)
    graph = trial.graph
    first = trial.problem.graphs.owners["Atom"] == 0
    kinds = pa.array(np.where(first, "N", graph.nodes["Atom"].properties["label"].to_pylist()))
    atoms = replace(graph.nodes["Atom"], properties={"label": kinds})
    after = fit.predict_on(replace(graph, nodes={**graph.nodes, "Atom": atoms}))(rows)

    assert not np.array_equal(after[0], fit.predict(rows)[0])
    np.testing.assert_allclose(after[1:], fit.predict(rows)[1:], atol=1e-6)


@pytest.mark.parametrize("name", ["gin", "gcc", "propagation", "attribute-masking"])
def test_an_empty_graph_and_a_lone_node_get_a_class(name):
    graph = make_graph({"A": 6, "B": 1, "Graph": 5}, {"A.R.A": [(0, 1), (1, 1)], "A.S.B": [(2, 0)]})
    graph.nodes["A"].properties["graph"] = pa.array([f"graph{x}" for x in (0, 0, 1, 2, 3, 3)])
    graph.nodes["B"].properties["graph"] = pa.array(["graph1"])
    graph.nodes["Graph"].properties["tags"] = pa.array([["x"], ["x", "y"], ["y"], None, ["x"]])
    trial = prepare(graph, Task(classify="Graph.tags"))
    learner = registry.create(name, Method) if name == "propagation" else method(name)
    table = trial.predictions(trial.refit(learner, trial.fit(learner).chosen))
    assert len(table) == 5 and all(0 < score <= 1 for score in table["score"].to_pylist())


def test_a_masked_node_tells_the_network_nothing():
    members = Unpacked(molecules(4)).members
    encoder = method("attribute-masking", structure_dim=0, include="label").encoder()
    feed = encoder.feed(members)
    feed.load(InputSpace.fit(members, encoder.config, Compute()).inputs(members, Compute()))
    learner = Unmasker(encoder.model(feed), feed, 0.15, with_edges=False)
    torch.nn.init.normal_(learner.node_heads[0])
    inputs, project = [], learner.model.project
    learner.model.project = lambda rows: inputs.append(project(rows)) or inputs[0]

    loss = learner.prepare(np.array([5]), np.random.default_rng(0))(0)
    (gradient,) = torch.autograd.grad(loss, inputs)
    assert (gradient != 0).any(dim=1).tolist() == [row != 5 for row in range(len(gradient))]


def test_a_masked_edge_is_hidden_in_both_directions_with_its_duplicates():
    graph = make_graph({"A": 3}, {"A.R.A": [(0, 1), (1, 0), (1, 2)]})
    messages = MessageGraph.from_graph(graph, attributes=np.array([[3], [3], [7]], np.float32))
    masked, ends, truth = mask_edges(messages, np.array([0]), np.random.default_rng(0))
    assert (ends.tolist(), truth.tolist()) == ([[1, 0]], [[3]])
    assert masked.attributes[masked.attributes > 0].tolist() == [7, 7]


@pytest.mark.parametrize("hops", [2, 5, 16])
def test_rings_and_anchors_follow_shortest_paths(hops):
    graph = molecules(2)
    centres = np.array([graph.num_nodes - 1, 0])
    messages = MessageGraph.from_graph(graph)
    rings, anchors, owners = context_rings(messages, centres, hops, 2)

    expected = set()
    for number, distance in enumerate(shortest_path(adjacency(graph, ""), indices=centres)):
        begins = min(hops - 1, distance[np.isfinite(distance)].max())
        ring = (distance >= begins) & (distance <= begins + 2)
        assert set(anchors[owners == number]) == set(np.flatnonzero(ring & (distance <= hops)))
        pairs = zip(messages.source, messages.target, strict=True)
        expected |= {(a, b) for a, b in pairs if ring[a] and ring[b]}
    assert set(zip(rings.source, rings.target, strict=True)) == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("objective", ["attribute-masking", "context-prediction"])
def test_an_objective_learns_and_embeds_whole_graphs(objective, device):
    graph = with_graph_nodes(molecules())
    embedding = method(objective, device, epochs=25, layers=3, learning_rate=0.02).embed(graph)
    losses, atoms = embedding.report["losses"], embedding.labels["Atom"].vectors
    first = np.array(graph.nodes["Atom"].properties["graph"].to_pylist()) == "m0"
    assert losses[-1] < 0.8 * losses[0]
    np.testing.assert_allclose(
        embedding.labels["Graph"].vectors[0], atoms[first].mean(0), atol=1e-5
    )


def test_a_new_graph_is_placed_as_a_whole_fit_would_place_it():
    graph, masking = with_graph_nodes(molecules(12)), method("attribute-masking")
    live = masking.embed(graph)
    added = masking.extend(graph, live, np.arange(graph.num_nodes) == graph.offsets["Graph"] + 3)
    assert added.to_table()["id"].to_pylist() == ["m3"]
    expected = live.labels["Graph"].vectors[3]
    np.testing.assert_allclose(added.labels["Graph"].vectors[0], expected, atol=1e-5)


def test_missing_answers_are_skipped():
    graph = molecules(6)
    table = graph.graphs.append_column("toxic", pa.array([1.0, np.nan, 0.0, None, 1.0, 0.0]))
    tasks = multitask.Tasks.of(replace(graph, graphs=table), ("toxic", "Graph.label"))
    assert tasks.answers.T.tolist() == [[0, -1, 1, -1, 0, 1], [0, 1, 0, 1, 0, 1]]

    def losses(answers):
        changed = replace(tasks, answers=answers)
        return multitask.fit_tasks(method("graph-supervised", epochs=4), changed, None)[1]["losses"]

    with_unknown = np.column_stack([tasks.answers[:, 1], np.full(6, -1)])
    assert losses(with_unknown) == pytest.approx(losses(tasks.answers[:, 1:]), abs=1e-3)


@pytest.mark.parametrize("last", ["context-prediction", "graph-supervised"])
def test_a_score_is_that_of_an_encoder_that_never_saw_the_held_out_graphs(last):
    graph = molecules(45)
    trial = prepare(graph, TASK)

    def fit_from(seen, name):
        folder = pretrained("context-prediction", seen, f"first {name}", layers=2)
        if last == "graph-supervised":
            folder = pretrained(last, seen, name, pretrained=f"first {name}")
        return trial.fit(method("gin"), folder)

    # Under other ids, as when a public collection happens to hold the same molecules.
    atoms = graph.nodes["Atom"]
    renamed = Nodes(pa.array([f"other {row}" for row in range(len(atoms))]), atoms.properties)
    exposed = fit_from(replace(graph, nodes={"Atom": renamed}), "all")
    innocent = fit_from(without_graphs(graph, trial.problem.held_out), "some")

    held = len(trial.problem.held_out)
    assert exposed.report["pretraining"]["repeated_without"] == [f"{held} held-out graphs"]
    assert innocent.report["pretraining"]["repeated_without"] == []
    assert "held-out graphs" in exposed.report["note"] and "note" not in innocent.report
    np.testing.assert_array_equal(exposed.predict(np.arange(45)), innocent.predict(np.arange(45)))


@pytest.mark.parametrize("device", DEVICES)
def test_supervised_pre_training_goes_on_from_a_stored_encoder_and_transfers(device):
    source, trial = molecules(200, seed=1), prepare(molecules(), TASK)
    pretrained("attribute-masking", source, "masked", device, layers=2)
    folder = pretrained(
        "graph-supervised",
        source,
        "then",
        device,
        pretrained="masked",
        epochs=30,
        learning_rate=0.02,
    )
    fit = trial.fit(method("gin", device, epochs=1, learning_rate=1e-4), folder)
    assert StoredEncoder.load(folder).settings["layers"] == 2
    assert trial.score(fit).scores["auroc"] > 0.95


@pytest.mark.parametrize(
    ("objective", "graph", "settings", "message"),
    [
        ("graph-supervised", clinic(), {}, "this is one graph"),
        ("graph-supervised", molecules(6), {"targets": "lable"}, "Did you mean 'label'"),
        ("graph-supervised", molecules(6), {"pretrained": "none"}, "Unknown stored encoder"),
        (
            "attribute-masking",
            make_graph({"A": 2}, {"A.R.A": [(0, 1)]}),
            {"structure_dim": 0},
            "has none",
        ),
    ],
)
def test_what_cannot_be_learned_is_refused(objective, graph, settings, message):
    with pytest.raises(HetvecError, match=message):
        pretrained(objective, graph, "refused", **settings)
