from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError, SettingsError
from hetvec.graph.graph import Relation
from hetvec.models.walks.choices import make_choices
from hetvec.models.walks.corpus import END
from hetvec.models.walks.metapaths import default_metapaths, parse_metapath, propose_metapaths
from hetvec.models.walks.walker import metapath_walks
from tests.graphs import clinic, make_graph

SHOP = [
    Relation("Customer", "PLACED", "Order"),
    Relation("Order", "HOLDS", "Product"),
    Relation("Order", "RETURNED", "Product"),
    Relation("Customer", "KNOWS", "Customer"),
]
LABELS = {"Customer", "Order", "Product"}


@given(st.lists(st.lists(st.floats(1e-3, 1e3), max_size=12), min_size=1, max_size=4))
def test_alias_tables_give_each_item_its_share(lists):
    indptr, weights = np.cumsum([0, *map(len, lists)]), np.concatenate(lists)
    choices = make_choices(indptr, np.arange(len(weights)), weights)
    mass = choices.accept + np.bincount(choices.alias, 1 - choices.accept, len(weights))
    expected = [weight / np.mean(row) for row in lists for weight in row]
    np.testing.assert_allclose(mass, expected, atol=1e-5)


def pairs(a, b):
    return st.lists(
        st.tuples(st.integers(0, a - 1), st.integers(0, b - 1)), min_size=1, max_size=12
    )


@given(pairs(5, 6), pairs(6, 3), st.integers(0, 99))
def test_each_walk_follows_edges_in_its_pattern_and_ends_only_at_a_dead_end(wrote, held, seed):
    wrote, held = [*wrote, (0, 0)], [*held, (0, 0)]
    graph = make_graph({"A": 5, "P": 6, "V": 3}, {"A.WROTE.P": wrote, "P.IN.V": held})
    joined = {(a, 5 + p) for a, p in wrote} | {(5 + p, 11 + v) for p, v in held}
    joined |= {pair[::-1] for pair in joined}
    label = "AAAAAPPPPPPVVV"
    for walk in metapath_walks(graph, ["A-P-V-P-A"], 11, "", seed).make(0, 20).tolist():
        nodes = [node for node in walk if node != END]
        assert walk[: len(nodes)] == nodes
        assert "APVPAPVPAPV".startswith("".join(label[node] for node in nodes))
        assert set(pairwise(nodes)) <= joined
        if len(nodes) < 11:
            wanted = "APVPAPVPAPV"[len(nodes)]
            assert not any(a == nodes[-1] and label[b] == wanted for a, b in joined)


def test_long_walks_visit_nodes_in_proportion_to_weighted_degree():
    graph = make_graph(
        {"N": 5}, {"N.R.N": [(0, 1), (1, 2), (2, 0), (2, 2), (0, 1), (2, 3), (3, 4)]}
    )
    # A loop, a parallel edge, a missing weight (the mean, 2) and an edge of weight 0.
    graph.edges[Relation("N", "R", "N")].properties["weight"] = pa.array([1, 2, 3, 4, None, 2, 0])
    walks = metapath_walks(graph, [], 500, "weight", 0).make(0, 400)
    degrees = np.array([1 + 3 + 2, 1 + 2 + 2, 2 + 3 + 4 + 2, 2, 0])
    shares = np.bincount(walks.ravel(), minlength=5) / walks.size
    np.testing.assert_allclose(shares, degrees / degrees.sum(), atol=0.005)


def test_a_walk_does_not_depend_on_its_batch():
    walks = metapath_walks(clinic(), [], 9, "", 0)
    np.testing.assert_array_equal(walks.make(0, 50)[20:30], walks.make(20, 10))


def test_half_of_a_nodes_walks_cross_a_bridge():
    graph = clinic()
    walks = metapath_walks(graph, [], 3, "", 0).make(0, 30_000)
    from_drugs = walks[np.isin(walks[:, 0], np.arange(300)[graph.span("Drug")])]
    assert np.mean(from_drugs[:, 2] >= graph.offsets["Symptom"]) == pytest.approx(0.5, abs=0.03)


def test_proposals_pool_relations_and_bridge_only_over_large_labels():
    paths = {p.text: p for p in propose_metapaths(SHOP, lambda s: 99 * (s.source == "Order"))}
    assert set(paths) == {
        "Customer-Customer",
        "Customer-Order-Customer",
        "Order-Customer-Order",
        "Order-Product-Order",
        "Product-Order-Product",
        "Customer-Order-Product-Order-Customer",
        "Product-Order-Customer-Order-Product",
    }
    assert len(paths["Order-Product-Order"].steps[0].forward) == 2


@pytest.mark.parametrize(("in_one_order", "bridges"), [(0, 2), (200, 0)])
def test_a_label_that_one_node_dominates_is_no_bridge(in_one_order, bridges):
    pairs = [(row, row) for row in range(30)] + [(0, 0)] * in_one_order
    graph = make_graph({"C": 30, "O": 30, "P": 30}, {"C.R.O": pairs, "O.S.P": pairs, "C.T.P": []})
    assert sum(len(path.steps) == 4 for path in default_metapaths(graph)) == bridges


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_proposal_reads_back_whatever_the_labels(a, b):
    relations = [Relation(a, "R", b)]
    for path in propose_metapaths(relations, lambda _: 0):
        assert parse_metapath(path.text, {a, b}, relations) == path


def test_types_and_directions_narrow_a_step():
    there, back = parse_metapath("Order-[:HOLDS]->Product <- Order", LABELS, SHOP).steps
    assert (there.forward, back.backward) == ((SHOP[1],), (SHOP[1], SHOP[2]))
    (knows,) = parse_metapath("Customer<-[KNOWS]-Customer", LABELS, SHOP).steps
    assert (knows.forward, knows.backward) == ((), (SHOP[3],))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Customer-Product-Customer", "does not chain.* from Customer to Product"),
        ("Order<-Product-Order", "does not chain"),
        ("Order-[SOLD]-Product-Order", "does not chain.*Order.HOLDS.Product"),
        ("Customer-order-Customer", "Did you mean 'Order'"),
        ("Customer-Order-Product", "as in Customer-Order-Product-Order-Customer"),
        ("Customer--Order", "Cannot read"),
        ("", "Cannot read"),
    ],
)
def test_a_bad_metapath_names_its_fault(text, message):
    with pytest.raises(SettingsError, match=message):
        parse_metapath(text, LABELS, SHOP)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "1 N.R.N edges have a negative"), (["1", "x"], "no number"), ([0, 0], "weight 0")],
)
def test_unusable_weights_are_refused(weights, message):
    graph = make_graph({"N": 3}, {"N.R.N": [(0, 1), (1, 2)]})
    graph.edges[Relation("N", "R", "N")].properties["weight"] = pa.array(weights)
    with pytest.raises(InputError, match=message):
        metapath_walks(graph, [], 5, "weight", 0)
