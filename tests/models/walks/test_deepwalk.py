import heapq

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.embedding import most_similar, unit_rows
from hetvec.models.adjacency import adjacency
from hetvec.models.walks.hierarchical import HierarchicalSkipGram
from hetvec.models.walks.huffman import huffman_tree
from hetvec.models.walks.skipgram import make_noise
from hetvec.models.walks.walker import uniform_walks
from tests.graphs import clinic, make_graph
from tests.models.walks.methods import method

VISITS = st.lists(st.integers(0, 1000), min_size=1, max_size=40).filter(any).map(np.array)


def random_model(visits, dim, window):
    noise = make_noise(visits, [len(visits)])
    model = HierarchicalSkipGram.untrained(noise, dim, window, 1, rate=2e-6, seed=0)
    tables = np.random.default_rng(0).normal(size=(2, len(visits), dim)) * dim**-0.25
    model.vectors[:, :dim], model.context[:, :dim] = tables
    return model


def test_long_walks_visit_nodes_by_weighted_degree_whatever_their_labels():
    graph = make_graph(
        {"A": 3, "B": 2}, {"A.R.A": [(0, 1), (0, 1), (1, 1)], "A.S.B": [(0, 0), (1, 0)]}
    )
    walks = method("deepwalk", walk_length=500).walks(graph).make(0, 400)
    shares = np.bincount(walks.ravel(), minlength=5) / walks.size
    np.testing.assert_allclose(shares, np.array([3, 4, 0, 2, 0]) / 9, atol=0.005)


@given(VISITS)
def test_the_tree_has_huffmans_least_cost(visits):
    heap, cost = sorted(visits[visits > 0]), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        cost += joined
    assert np.diff(huffman_tree(visits).indptr) @ visits == cost


@given(VISITS)
def test_the_leaves_chances_sum_to_one(visits):
    leaves = np.flatnonzero(visits)
    chances = random_model(visits, 8, 1).log_chances(np.zeros_like(leaves), leaves)
    assert np.exp(chances).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("dim", "window", "length"), [(16, 1, 2), (7, 10, 25), (40, 20, 50)])
def test_over_all_offsets_a_small_step_follows_the_objectives_gradient(dim, window, length):
    walks = uniform_walks(adjacency(clinic()), length, seed=0).make(0, 100 // length)
    model = random_model(np.bincount(walks.ravel(), minlength=300), dim, window)
    before = model.vectors.copy(), model.context.copy()
    z, y = (torch.tensor(table, dtype=torch.float64, requires_grad=True) for table in before)
    paths = np.split(model.tree.turns, model.tree.indptr[1:-1])
    terms = [
        (centre, turn // 2, 2 * (turn % 2) - 1, window + 1 - abs(i - j))
        for walk in walks
        for i, centre in enumerate(walk)
        for j, other in enumerate(walk)
        if 0 < abs(i - j) <= window
        for turn in paths[other]
    ]
    centres, forks, signs, weights = torch.tensor(np.array(terms, np.int64)).T
    (weights / window * (signs * (z[centres] * y[forks]).sum(1)).sigmoid().log()).sum().backward()

    for offset in range(model.block):
        model.train_blocks(walks.ravel(), length, offset, model.rate)

    for table, old, slope in zip((model.vectors, model.context), before, (z, y), strict=True):
        step = model.block * model.rate * slope.grad.numpy()
        assert np.linalg.norm(table - old - step) < 0.03 * np.linalg.norm(step)


@pytest.mark.parametrize("window", [10, 60])
def test_hierarchical_softmax_stays_bounded_on_a_hub_at_the_highest_rate(window):
    graph = make_graph({"A": 40}, {"A.R.A": [(0, 0), (1, 1), *((0, i) for i in range(2, 40))]})
    fit = method("deepwalk", hierarchical_softmax=True, learning_rate=0.1, window=window, epochs=4)
    assert 0.01 < np.linalg.norm(fit.embed(graph).labels["A"].vectors, axis=1).max() < 100


def test_hierarchical_vectors_find_groups_keep_their_space_and_take_new_nodes():
    graph, fit, groups = clinic(), method("deepwalk", hierarchical_softmax=True), np.arange(120) % 4
    live = fit.embed(graph.subgraph({"Disease": np.arange(120) >= 12}))
    old = live.labels["Disease"]
    assert old.context is None
    retrained = method("deepwalk", 1, hierarchical_softmax=True).embed(graph, live)
    added = fit.extend(graph, live, np.arange(graph.num_nodes) < 12)
    for later in (retrained, added):
        closest = most_similar(later.labels["Disease"].vectors[:12], old.vectors, 1)[0][:, 0]
        assert np.mean(groups[12:][closest] == groups[:12]) > 0.8
    moved = unit_rows(retrained.labels["Disease"].vectors[12:]) * unit_rows(old.vectors)
    assert moved.sum(axis=1).mean() > 0.8
