"""What leaves the graph before a fit, and what must not."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Edges, Relation
from hetvec.graph.hashing import node_keys
from hetvec.tasks.prepare import prepare
from hetvec.tasks.probe import Probe
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph

TREATS = Relation("Drug", "TREATS", "Disease")
KNOWS = Relation("P", "KNOWS", "P")


def pairs_of(graph, relation):
    edges = graph.edges[relation]
    return set(zip(edges.source.tolist(), edges.target.tolist(), strict=True))


def with_columns(graph, label, **columns):
    graph.nodes[label].properties.update({name: pa.array(x) for name, x in columns.items()})
    return graph


def test_keys_are_the_same_in_every_release():
    assert node_keys(make_graph({"P": 2}, {}), "P").tolist() == [
        3121424961832628708,
        10944198119504893974,
    ]


def test_a_random_split_stays_put_as_the_graph_grows_and_moves_with_the_seed():
    big = clinic(diseases=400)
    small = big.subgraph({"Disease": np.arange(400) < 300})
    for_small, for_big, other = (
        pairs_of(prepare(graph, Task(link="TREATS"), seed).graph, TREATS)
        for graph, seed in [(small, 0), (big, 0), (big, 1)]
    )
    assert for_small == {pair for pair in for_big if pair[1] < 300}
    assert len(for_big) / len(big.edges[TREATS]) == pytest.approx(0.7, abs=0.04)
    assert len(for_big & other) / len(for_big) == pytest.approx(0.7, abs=0.04)


@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=30, max_size=90),
    st.sampled_from(["random", "cold", "time", "part"]),
)
def test_a_held_out_pair_leaves_with_its_mirrors_and_duplicates(pairs, split):
    graph = make_graph({"P": 12}, {"P.KNOWS.P": [(0, 0), *pairs]})
    count = len(pairs) + 1
    columns = {
        "year": pa.array(np.arange(count)),
        "part": pa.array(np.resize(["train", "train", "val", "test"], count)),
    }
    graph = graph.with_edges(KNOWS, replace(graph.edges[KNOWS], properties=columns))
    trial = prepare(graph, Task(link="KNOWS", split=split))
    left = set(map(frozenset, pairs_of(trial.graph, KNOWS)))
    validation, test = (
        set(map(frozenset, x.tolist())) for x in (trial.problem.validation, trial._test)
    )
    assert not left & validation and not left & test and not validation & test


def test_a_cold_split_hides_every_edge_of_a_tested_node():
    trial = prepare(clinic(), Task(link="TREATS", split="cold"))
    tested = set(trial._test[:, 0])
    assert len(tested) > 10 and not tested & set(trial.graph.edges[TREATS].target)


def test_a_time_split_hides_the_future_but_for_what_a_new_node_arrives_with():
    graph = make_graph(
        {"Paper": 10, "Author": 2},
        {
            "Author.WROTE.Paper": [(0, row) for row in range(10)],
            "Paper.CITES.Paper": [(9, 0), (1, 0), (2, 0)],
        },
    )
    with_columns(graph, "Paper", year=range(2000, 2010))
    cites = Relation("Paper", "CITES", "Paper")
    dated = replace(graph.edges[cites], properties={"year": pa.array([2009, 2009, 2002])})
    trial = prepare(graph.with_edges(cites, dated), Task(link="WROTE", split="time"))

    assert trial._test[:, 0].tolist() == [8, 9]
    assert trial.problem.validation[:, 1].tolist() == [7]
    assert pairs_of(trial.graph, cites) == {(9, 0), (2, 0)}
    assert len(trial.past().nodes["Paper"]) == 8
    assert len(trial.whole.edges[cites]) == 3


def test_whole_years_still_leave_one_to_validate_on():
    years = np.repeat([2001, 2002, 2003, 2004], [30, 20, 20, 50])
    graph = with_columns(clinic(), "Disease", year=years)
    trial = prepare(graph, Task(classify="Disease.label", split="time"))
    assert [set(years[x]) for x in (trial.problem.validation, trial._test)] == [{2003}, {2004}]


def test_a_split_column_is_followed_and_is_no_input():
    graph = with_columns(clinic(), "Disease", fold=np.resize(["train", "val", "test", None], 120))
    trial = prepare(graph, Task(classify="Disease.label", split="fold"))
    assert trial.problem.train.tolist() == list(range(0, 120, 4))
    assert trial.problem.validation.tolist() == list(range(1, 120, 4))
    assert trial.graph.nodes["Disease"].properties.keys() == {"name", "year"}


def test_a_share_of_the_labels_keeps_every_class_and_lies_within_a_larger_share():
    few, more = (
        prepare(clinic(), Task(classify="Disease.label", label_share=share)).problem
        for share in (0.01, 0.5)
    )
    assert few.train_targets.sum(axis=0).tolist() == [1, 1, 1, 1]
    assert set(few.train) < set(more.train)


def test_what_restates_a_class_is_dropped_and_evidence_stays():
    rng, group = np.random.default_rng(0), np.arange(120) % 4
    graph = make_graph(
        {"Paper": 120, "Venue": 4, "Author": 40},
        {
            "Paper.IN.Venue": np.column_stack([np.arange(120), group])[:70],
            "Author.WROTE.Paper": [(row % 40, row) for row in range(120)],
        },
    )
    noisy = np.where(rng.random(120) < 0.3, rng.integers(4, size=120), group)
    with_columns(graph, "Paper", venue=group, hint=noisy, code=[f"v{3 - x}" for x in group])
    with_columns(graph, "Paper", tags=[[f"t{x}"] for x in group])
    trial = prepare(graph, Task(classify="Paper.venue"))

    assert trial.dropped == ["Paper.code", "Paper.tags", "Paper.IN.Venue"]
    assert list(trial.whole.nodes["Paper"].properties) == ["hint"]
    assert [relation.type for relation in trial.whole.edges] == ["WROTE"]
    linking = prepare(graph, Task(link="IN", for_label="Paper"))
    assert linking.dropped == ["Paper.venue", "Paper.code", "Paper.tags"]


def test_a_class_that_was_copied_onto_edges_is_dropped_there():
    graph = clinic()
    edges = graph.edges[TREATS]
    edges.properties.update(group=pa.array(edges.target % 4), dose=pa.array(edges.target % 3))
    trial = prepare(graph, Task(classify="Disease.label"))
    assert trial.dropped == ["Drug.TREATS.Disease.group"]
    assert [list(x.edges[TREATS].properties) for x in (trial.graph, trial.whole)] == [["dose"]] * 2


def test_a_foreign_key_on_either_nodes_or_edges_is_dropped_for_links():
    supplier = np.arange(77) % 29
    graph = make_graph(
        {"Product": 77, "Supplier": 29, "Order": 1},
        {
            "Supplier.SUPPLIES.Product": np.column_stack([supplier, np.arange(77)]),
            "Order.HAS.Product": [(0, row) for row in range(77)],
        },
    )
    with_columns(graph, "Product", supplier=supplier, shelf=np.arange(77) % 31, code=np.arange(77))
    graph.edges[Relation("Order", "HAS", "Product")].properties["by"] = pa.array(supplier)
    trial = prepare(graph, Task(link="SUPPLIES"))
    assert trial.dropped == ["Product.supplier", "Order.HAS.Product.by"]


def test_an_edge_that_only_a_rare_class_has_restates_it():
    graph = make_graph({"User": 200, "Case": 1}, {"User.FLAGGED.Case": [(i, 0) for i in range(9)]})
    with_columns(graph, "User", fraud=np.arange(200) < 9, country=np.arange(200) % 2)
    assert prepare(graph, Task(classify="User.fraud")).dropped == ["User.FLAGGED.Case"]


def test_an_inverse_relation_is_dropped_and_an_unrelated_one_stays():
    graph = clinic()
    edges = graph.edges[TREATS]
    inverse = Relation("Disease", "TREATED_BY", "Drug")
    graph = graph.with_edges(inverse, Edges(edges.target[::2], edges.source[::2]))
    harms = Edges((edges.source + 1) % 60, edges.target)
    trial = prepare(graph.with_edges(TREATS._replace(type="HARMS"), harms), Task(link="TREATS"))
    assert trial.dropped == [str(inverse)] and inverse not in trial.graph.edges


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"link": "TREAT"}, "Did you mean 'TREATS'"),
        ({"link": "TREATS", "for_label": "Symptom"}, "Choose Drug or Disease"),
        ({"link": "TREATS", "split": "colt"}, "Did you mean 'cold'"),
        ({"link": "TREATS", "namesakes": "surname"}, "Choices: name"),
        ({"link": "TREATS", "split": "time", "time_property": "name"}, "numbers or dates"),
        ({"classify": "Disease.lable"}, "Did you mean 'Disease.label'"),
        ({"classify": "Disease.name"}, "too many to be classes"),
        ({"classify": "Disease.label", "split": "name"}, "nothing to learn from"),
    ],
)
def test_a_task_that_does_not_fit_the_graph_is_refused(task, words):
    with pytest.raises(InputError, match=words):
        prepare(clinic(), Task(**task))


def test_the_probe_tells_good_vectors_from_noise_and_from_collapse():
    graph = clinic(diseases=400, groups=20)
    probe, placed = Probe(graph), np.ones(graph.num_nodes, bool)
    groups = np.concatenate([np.arange(len(nodes)) % 20 for nodes in graph.nodes.values()])
    tables = [
        np.eye(20, dtype=np.float32)[groups],
        np.random.default_rng(0).standard_normal((graph.num_nodes, 20), np.float32),
        np.ones((graph.num_nodes, 20), np.float32),
    ]
    good, noise, same = (probe.score_embedding(Embedding.of(graph, x, placed)) for x in tables)

    assert len(good.keys) == graph.num_edges - probe.graph.num_edges > 100
    assert good.keys.tolist() == noise.keys.tolist()
    assert good.scores["auroc"] > 0.9
    assert noise.scores["auroc"] == pytest.approx(0.5, abs=0.07)
    assert same.scores["auroc"] == pytest.approx(0.5)
