"""The five ways in which generative pre-training can read its own answers."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.graph import Relation
from hetvec.models.base import Compute
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.pretraining.ordering import order_and_mask
from hetvec.models.training import finetuning
from hetvec.models.training.feed import Feed
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.model import NodeModel
from hetvec.models.training.stored import seen_graph
from hetvec.models.training.unseen import permitted
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph
from tests.models.neural import described_clinic, method

PAIRS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=25)


@st.composite
def generations(draw):
    """A graph with mirrors, duplicates and loops, and its generation for some order of targets."""
    edges = {name: draw(PAIRS) for name in ("A.R.A", "A.S.B", "B.T.A")}
    graph = MessageGraph.from_graph(make_graph({"A": 8, "B": 8}, edges))
    targets = np.array(draw(st.lists(st.integers(0, 15), min_size=1, unique=True)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return graph, targets, order_and_mask(graph, targets, targets, 0.5, rng)


def triples(graph):
    return list(
        zip(graph.source.tolist(), graph.target.tolist(), graph.channel.tolist(), strict=True)
    )


def input_gradients(layers, copies):
    """[targets, nodes]: how much each copy of a target depends on each input."""
    graph, compute = described_clinic(diseases=24), Compute(device="cpu")
    objective = method("gpt-gnn", layers=layers)
    feed = Feed(graph, objective.config, compute)
    feed.load(InputSpace.fit(graph, objective.config, compute).inputs(graph, compute))
    model = NodeModel(method("hgt", layers=layers).network(feed.schema), feed.inputs, 0)
    generator, rng = objective.learner(model, feed), np.random.default_rng(0)
    targets = rng.permutation(graph.num_nodes)[:30]
    generation = order_and_mask(feed.whole.messages, targets, targets, 0.3, rng)
    targets = generation.described
    wanted = graph.num_nodes + np.arange(len(targets)) if copies == "attribute" else targets
    tables = [table.requires_grad_() for table in feed._tables]
    vectors = generator.encode(feed.whole, generation, feed.plan(generation.messages, wanted))
    gradients = [
        torch.autograd.grad(vector @ torch.randn(len(vector)), tables, retain_graph=True)
        for vector in vectors
    ]
    whole = [torch.cat([part.abs().sum(1) for part in each]) for each in gradients]
    structure = [torch.cat([part[:, -8:].abs().sum(1) for part in each]) for each in gradients]
    return targets, torch.stack(whole).numpy(), torch.stack(structure).numpy()


def test_only_the_edge_copy_reads_a_nodes_own_attributes():
    targets, of_edge_copies, _ = input_gradients(1, "edge")
    _, of_attribute_copies, _ = input_gradients(1, "attribute")
    diseases = np.flatnonzero(targets < 24)
    assert of_edge_copies[diseases, targets[diseases]].all()
    assert not of_attribute_copies[diseases, targets[diseases]].any()


@given(generations())
def test_no_masked_edge_survives_in_any_direction_or_type(case):
    graph, _, generation = case
    original = np.r_[np.arange(graph.num_nodes), generation.described]
    passed = {frozenset(original[[s, t]]) for s, t, _ in triples(generation.messages)}
    masked = list(zip(generation.partner, generation.target, generation.channel, strict=True))
    assert set(masked) <= set(triples(graph))
    assert not passed & {frozenset((s, t)) for s, t, _ in masked}


def test_a_targets_structural_vector_cannot_give_its_masked_edges_away():
    targets, _, of_structure = input_gradients(2, "edge")
    assert of_structure.any()
    assert not of_structure[:, targets].any()


@given(generations())
def test_an_attribute_copy_hears_itself_and_the_observed_edges_and_tells_nobody(case):
    graph, _, generation = case
    messages = triples(generation.messages)
    for copy, node in enumerate(generation.described, graph.num_nodes):
        own = graph.schema.first_self_channel + graph.labels[node]
        observed = [(s, c) for s, t, c in messages if t == node and s != node]
        assert [(s, c) for s, t, c in messages if t == copy] == [*observed, (copy, own)]
        assert [t for s, t, _ in messages if s == copy] == [copy]


def test_both_copies_hear_each_edge_with_its_own_weight_and_attributes():
    graph, rng = clinic(diseases=24), np.random.default_rng(0)
    weight = rng.random(graph.num_edges, np.float32)
    whole = MessageGraph.from_graph(graph, None, weight, -weight[:, None])
    targets = rng.permutation(graph.num_nodes)[:20]
    generation = order_and_mask(whole, targets, targets, 0.5, rng)
    original, messages = np.r_[: graph.num_nodes, generation.described], generation.messages
    true = dict(zip(triples(whole), whole.weight, strict=True))
    expected = np.array([true[original[s], original[t], c] for s, t, c in triples(messages)])
    edges = messages.channel < whole.schema.first_self_channel
    np.testing.assert_array_equal(messages.weight, expected)
    np.testing.assert_array_equal(messages.attributes[edges, 0], -expected[edges])


@given(generations())
def test_each_edge_to_an_earlier_node_is_observed_or_masked(case):
    graph, targets, generation = case
    position = {node: place for place, node in enumerate(targets)}
    earlier = [m for m in triples(graph) if position.get(m[0], -1) < position.get(m[1], -1)]
    observed = [m for m in triples(generation.messages) if m[1] in position and m[0] != m[1]]
    masked = zip(generation.partner, generation.target, generation.channel, strict=True)
    assert sorted([*observed, *masked]) == sorted(earlier)


@pytest.mark.parametrize("layers", [2, 5])
def test_attributes_never_come_back_through_a_neighbour(layers):
    targets, gradients, _ = input_gradients(layers, "attribute")
    assert not gradients[np.arange(len(targets)), targets].any()
    assert gradients[:, targets].any(), "later targets do hear earlier ones"


@pytest.mark.parametrize("task", [Task(link="TREATS"), Task(link="TREATS", split="time")])
def test_held_out_edges_and_years_have_no_effect_on_an_evaluation(task, tmp_path):
    graph = described_clinic()
    trial, queries = prepare(graph, task), np.arange(120)
    method("gpt-gnn").pretrain(graph, tmp_path / "saw")
    method("gpt-gnn").pretrain(trial.graph, tmp_path / "blind")
    saw, blind = (trial.fit(method("hgt"), tmp_path / name) for name in ("saw", "blind"))
    assert "Drug.TREATS.Disease" in str(saw.report["pretraining"]["repeated_without"])
    assert blind.report["pretraining"]["repeated_without"] == []
    np.testing.assert_array_equal(saw.predict(queries), blind.predict(queries))
    refit = trial.refit(method("hgt"), saw.chosen, tmp_path / "saw")
    assert refit.report["pretraining"]["repeated_without"] == []


def test_the_target_and_its_restatements_have_no_effect_on_a_classifier(tmp_path):
    graph = clinic()
    plain = prepare(graph, Task(classify="Disease.label")).graph
    wards = make_graph({"Ward": 4}, {"Disease.IN.Ward": [(n, n % 4) for n in range(120)]})
    graph.nodes["Disease"].properties["kind"] = graph.nodes["Disease"].properties["label"]
    graph = type(graph)({**graph.nodes, **wards.nodes}, {**graph.edges, **wards.edges})
    trial = prepare(graph, Task(classify="Disease.kind"))
    method("gpt-gnn", epochs=2).pretrain(graph, tmp_path)

    allowed, _ = permitted(seen_graph(tmp_path), trial.graph, trial.problem)
    assert set(allowed.nodes["Disease"].properties) <= set(plain.nodes["Disease"].properties)
    assert not len(allowed.edges[Relation("Disease", "IN", "Ward")])
    report = trial.fit(method("hgt", epochs=2), tmp_path).report
    assert report["pretraining"]["repeated_without"] == [
        "Disease.kind",
        "120 edges of Disease.IN.Ward",
    ]
    assert "Disease.kind" not in report["features"]["used"]


def test_an_edge_property_that_restates_the_target_leaves_pre_training_once(tmp_path, monkeypatch):
    graph, relation = clinic(), Relation("Drug", "TREATS", "Disease")
    edges = graph.edges[relation]
    edges.properties["ward"] = pa.array([f"ward {row % 4}" for row in edges.target])
    method("gae", encoder="mpnn", epochs=2).pretrain(graph, tmp_path)
    trial, mpnn = prepare(graph, Task(classify="Disease.label")), method("mpnn", epochs=2)
    first = trial.fit(mpnn, tmp_path)
    assert first.report["pretraining"]["repeated_without"] == ["Drug.TREATS.Disease.ward"]

    # As in another process, which finds the repeat in the encoder's folder.
    finetuning._recent_starts.clear()
    monkeypatch.setattr(finetuning, "pretrain_afresh", lambda *_: pytest.fail("trained again"))
    second = trial.fit(mpnn, tmp_path)
    assert second.report == first.report
    np.testing.assert_array_equal(second.predict(np.arange(120)), first.predict(np.arange(120)))
