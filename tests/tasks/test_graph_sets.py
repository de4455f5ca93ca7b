"""Finding a set of small graphs however it is stored, and splitting it honestly."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError
from hetvec.graph.graph import Edges, Graph, Relation
from hetvec.graph.sets import any_set, find_set, joined, with_graph_nodes
from hetvec.graph.subtrees import shapes
from hetvec.graph.union import side_by_side
from hetvec.models import registry
from hetvec.models.base import Classifier
from hetvec.tasks.graph_sets import GraphTrial
from hetvec.tasks.prepare import prepare, shuffled
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph
from tests.small_graphs import BOND, molecules

TASK = Task(classify="Graph.label")
OWNERS = [int(name[1:]) for name in molecules().nodes["Atom"].properties["graph"].to_pylist()]


def hanging():
    graph = with_graph_nodes(molecules())
    graph = joined(graph, any_set(graph))
    inward = graph.edges[Relation("Atom", "IN_GRAPH", "Graph")]
    nodes = {"Molecule": graph.nodes["Graph"], "Atom": graph.nodes["Atom"]}
    has = {Relation("Molecule", "HAS", "Atom"): Edges(inward.target, inward.source)}
    return Graph(nodes, {BOND: graph.edges[BOND], **has})


def by_foreign_key():
    graph = with_graph_nodes(molecules())
    columns = graph.nodes["Atom"].properties
    columns["compound"] = columns.pop("graph")
    return graph


def merely_sharing():
    graph = molecules()
    columns = graph.nodes["Atom"].properties
    columns.update(compound=columns.pop("graph"))
    columns.update(effect=graph.graphs["label"].combine_chunks().take(OWNERS))
    return replace(graph, graphs=None)


@pytest.mark.parametrize(
    ("make", "target"),
    [
        (molecules, "Graph.label"),
        (molecules, "graph.label"),
        (lambda: with_graph_nodes(molecules()), "Graph.label"),
        (hanging, "Molecule.label"),
        (by_foreign_key, "Graph.label"),
        (merely_sharing, "compound.effect"),
    ],
)
def test_every_way_to_store_a_set_gives_the_same_graphs(make, target):
    trial = prepare(make(), Task(classify=target))
    members, owners = trial.problem.graphs.members(trial.graph)

    assert owners.tolist() == OWNERS
    assert list(members.nodes["Atom"].properties) == ["label"] and list(members.edges) == [BOND]
    assert (
        trial.score(trial.fit(registry.create("propagation", Classifier))).scores["accuracy"] == 1
    )


def test_shuffled_classes_give_chance():
    trial = prepare(shuffled(molecules(600), TASK), TASK)
    scores = trial.score(trial.fit(registry.create("propagation", Classifier))).scores
    assert scores["auroc"] == pytest.approx(0.5, abs=0.15)


def test_an_ordinary_graph_is_no_set():
    graph = hanging()
    bonds = graph.edges[BOND]
    bridge = Edges(np.append(bonds.source, 0), np.append(bonds.target, len(OWNERS) - 1))
    assert find_set(graph.with_edges(BOND, bridge), "Molecule") is None
    assert any_set(clinic()) is None
    assert not isinstance(prepare(molecules(), Task(classify="Atom.label")), GraphTrial)


@pytest.mark.parametrize("seed", range(3))
def test_no_scaffold_is_on_two_sides(seed):
    trial = prepare(molecules(600), TASK, seed)
    train, held = trial.problem.train, trial.problem.held_out
    validation = trial.problem.validation

    assert trial.split.name == "scaffold" and 0.2 < len(held) / 600 < 0.4
    assert not set(train // 3) & set(held // 3)
    assert not set(validation // 3) & set(np.setdiff1d(held, validation) // 3)
    assert not trial.graph.nodes["Graph"].properties


def test_a_given_split_comes_before_scaffolds():
    graph, parts = molecules(), ["train", "val", "test", "train"] * 30
    graph = replace(graph, graphs=graph.graphs.append_column("split", pa.array(parts)))
    problem = prepare(graph, TASK).problem
    assert problem.validation.tolist() == list(range(1, 120, 4))
    assert sorted(problem.held_out % 4) == [1] * 30 + [2] * 30


def test_a_class_that_the_members_carry_is_dropped():
    graph = molecules()
    graph.nodes["Atom"].properties["label"] = pa.array(np.array(OWNERS) % 2)
    trial = prepare(graph, TASK)
    assert trial.dropped == ["Atom.label"]
    assert "label" not in trial.whole.nodes["Atom"].properties


def test_twins_and_strays_are_counted():
    paths = [(3 * row + step, 3 * row + step + 1) for row in range(40) for step in range(2)]
    graph = make_graph({"Atom": 121, "Graph": 40}, {"Atom.BOND.Atom": paths})
    graph.nodes["Atom"].properties["graph"] = pa.array(
        [f"graph{x // 3}" for x in range(120)] + [None]
    )
    graph.nodes["Graph"].properties["label"] = pa.array(np.arange(40) % 2)
    told = prepare(graph, TASK).describe()
    assert told["tested_with_a_training_twin"] == told["test"] > 0
    assert told["nodes_in_no_graph"] == 1


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))), st.permutations(range(6)))
def test_a_shape_ignores_numbering_and_direction_but_no_edge(pairs, order):
    def shape(edges):
        graph = make_graph({"A": 6}, {"A.R.A": edges})
        return shapes(graph, np.zeros(6, int), 1, lambda label, columns: {})[0]

    assert shape(pairs) == shape([(order[b], order[a]) for a, b in pairs])
    assert shape(pairs) != shape([*pairs, (0, 1)])


def test_sets_side_by_side_stay_apart():
    one, other = molecules(6), molecules(4, seed=1)
    both = side_by_side([one, with_graph_nodes(other)])
    _, owners = any_set(both).members(both)
    sizes = [
        np.unique(x.nodes["Atom"].properties["graph"], return_counts=True)[1] for x in (one, other)
    ]

    assert np.bincount(owners).tolist() == np.concatenate(sizes).tolist()
    assert len(both.nodes["Atom"].ids.unique()) == one.num_nodes + other.num_nodes
    other.nodes["Atom"].properties["label"] = pa.array(range(other.num_nodes))
    with pytest.raises(InputError, match=r"Atom\.label holds string and int64"):
        side_by_side([one, other])
