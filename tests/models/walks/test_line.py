"""LINE and PTE, which train on single edges."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.embedding import most_similar, unit_rows
from hetvec.models.base import Compute
from hetvec.models.walks.edges import edge_walks, fit_edges
from hetvec.models.walks.line import EdgeConfig
from hetvec.models.walks.pte import balanced_adjacency
from tests.graphs import clinic, make_graph
from tests.models.walks.methods import method

# Two components, one of them bipartite, whose share of the weight is not their share of the nodes.
UPPER = csr_array(([1, 2, 3, 1, 9], ([0, 1, 0, 2, 4], [1, 2, 2, 3, 5])), (6, 6), np.float32)
MATRIX = UPPER + UPPER.T


def test_edges_are_drawn_by_weight():
    corpus = edge_walks(MATRIX, 10**6, seed=0)
    walks = corpus.make(0, len(corpus.starts))
    drawn = np.bincount((6 * walks[:, :-1] + walks[:, 1:]).ravel(), minlength=36).reshape(6, 6)
    np.testing.assert_allclose(drawn / drawn.sum(), MATRIX.toarray() / MATRIX.sum(), atol=0.002)


@pytest.mark.parametrize("groups", [[6], [4, 2]])
def test_at_full_rank_the_second_order_factorises_shifted_pmi(groups):
    config = EdgeConfig(samples_per_node=200_000, negatives=2, learning_rate=0.005)
    model, _ = fit_edges(MATRIX, groups, config, Compute(0, "cpu", True), order=2, dim=16)
    degrees, kinds = MATRIX.sum(axis=1), np.repeat(np.arange(len(groups)), groups)
    noise = degrees**0.75 / np.bincount(kinds, degrees**0.75)[kinds]
    rows, columns = MATRIX.nonzero()
    odds = np.exp(model.vectors @ model.context.T)[rows, columns]
    np.testing.assert_allclose(odds, MATRIX.data / (2 * degrees[rows] * noise[columns]), rtol=0.1)


def test_the_first_half_joins_neighbours_and_the_second_those_that_share_them():
    # Stars of four leaves, whose hubs come first.
    graph = make_graph({"N": 50}, {"N.R.N": [(leaf % 10, leaf) for leaf in range(10, 50)]})
    vectors = method("line", samples_per_node=4000).embed(graph).labels["N"].vectors
    first, second = vectors[:, :16], vectors[:, 16:]
    np.testing.assert_allclose(np.linalg.norm([first, second], axis=2), 1, atol=1e-5)
    linked, siblings = (slice(10), slice(10, 20)), (slice(20, 30), slice(10, 20))

    def cosine(half, pairs):
        return (half[pairs[0]] * half[pairs[1]]).sum(axis=1).mean()

    assert cosine(first, linked) > 0.6 and cosine(second, siblings) > 0.9
    assert cosine(second, linked) < 0.3


@pytest.mark.parametrize("settings", [{"dim": 1}, {"dim": 5, "order": 1}, {"dim": 5, "order": 2}])
def test_one_order_fills_the_whole_vector(settings):
    vectors = method("line", samples_per_node=20, **settings).embed(clinic()).labels["Drug"].vectors
    assert vectors.shape[1] == settings["dim"] and vectors.all()
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_relations_share_alike_unless_one_has_very_few_edges():
    sizes = {"A": 600, "B": 600, "C": 60, "D": 1}
    edges = {f"A.R.{label}": [(i, i) for i in range(sizes[label])] for label in "BCD"}
    graph = make_graph(sizes, edges)
    degrees = balanced_adjacency(graph, "").sum(axis=1)
    shares = [degrees[graph.span(label)].sum() for label in "BCD"]
    np.testing.assert_allclose(shares, [661 / 3, 661 / 3, 20], rtol=1e-4)


def test_pte_hears_a_light_relation_that_line_drowns():
    rng, rows = np.random.default_rng(0), np.arange(200)
    edges = {
        "Item.SEEN_BY.User": np.column_stack([rows.repeat(60), rng.integers(400, size=12_000)]),
        "Item.IN.Shelf": np.column_stack([rows, rows % 20]),
    }
    graph = make_graph({"Item": 200, "Shelf": 20, "User": 400}, edges)

    def same_shelf(name):
        vectors = unit_rows(method(name, samples_per_node=1000).embed(graph).labels["Item"].vectors)
        return np.mean(most_similar(vectors, vectors, 1, rows)[0][:, 0] % 20 == rows % 20)

    assert same_shelf("pte") > same_shelf("line") + 0.3


@pytest.mark.parametrize("name", ["deepwalk", "node2vec", "line", "pte", "struc2vec"])
def test_a_graph_without_edges_is_refused(name):
    with pytest.raises(InputError, match="no edges"):
        method(name).embed(make_graph({"A": 3}, {"A.R.A": []}))
