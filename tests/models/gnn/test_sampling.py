from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.graph import Relation
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.sampling import HGSampler, with_inherited_times
from tests.graphs import clinic, make_graph


def triples(graph, nodes=None):
    names = np.arange(graph.num_nodes) if nodes is None else nodes
    return sorted(zip(names[graph.target], graph.channel, names[graph.source], strict=True))


def assert_induced(graph, sample):
    inside = set(sample.nodes)
    expected = [(t, c, s) for t, c, s in triples(graph) if {s, t} <= inside]
    assert triples(sample.messages, sample.nodes) == expected
    np.testing.assert_array_equal(sample.messages.labels, graph.labels[sample.nodes])


def frequencies(sampler, seeds, draws=3000):
    rng = np.random.default_rng(0)
    nodes = np.concatenate([sampler.sample(np.array(seeds), rng).nodes for _ in range(draws)])
    return np.bincount(nodes, minlength=sampler.graph.num_nodes) / draws


@given(st.integers(0, 99), st.sets(st.integers(0, 99)), st.integers(1, 40), st.integers(0, 4))
def test_a_sample_is_induced_holds_its_seeds_and_keeps_to_its_size(seed, seeds, width, depth):
    graph = MessageGraph.from_graph(clinic(diseases=40))
    sampler, rng = HGSampler(graph, width, depth), np.random.default_rng(seed)
    sampler.sample(np.array([3]), rng)
    sample = sampler.sample(np.array(list(seeds), int), rng)

    assert seeds <= set(sample.nodes) and (np.diff(sample.nodes) > 0).all()
    drawn = np.setdiff1d(sample.nodes, list(seeds))
    assert np.bincount(graph.labels[drawn], minlength=1).max() <= width * depth
    assert_induced(graph, sample)


def test_a_wide_sample_reaches_every_connected_node():
    graph = MessageGraph.from_graph(clinic(diseases=40))
    sample = HGSampler(graph, 100, 8).sample(np.array([0]), np.random.default_rng(0))

    np.testing.assert_array_equal(sample.nodes, np.flatnonzero(np.diff(graph.indptr) > 1))


def test_nodes_are_drawn_by_their_budget_squared():
    # Budgets: b0 = 1 + 1/2, b1 = 1/2 + 1/2, b2 = 1/2. Two of the three are drawn.
    edges = {"A.R.B": [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2)]}
    graph = MessageGraph.from_graph(make_graph({"A": 3, "B": 3}, edges))
    p = np.array([1.5, 1, 0.5]) ** 2 / 3.5
    second = [sum(p[j] * p[i] / (1 - p[j]) for j in range(3) if j != i) for i in range(3)]

    found = frequencies(HGSampler(graph, width=2, depth=1), [0, 1, 2])
    np.testing.assert_allclose(found[3:], p + second, atol=0.025)


def test_a_hubs_neighbours_are_equally_likely():
    graph = MessageGraph.from_graph(
        make_graph({"A": 1, "B": 7}, {"A.R.B": [(0, b) for b in range(7)]})
    )
    found = frequencies(HGSampler(graph, width=3, depth=1), [0])
    np.testing.assert_allclose(found[1:], 3 / 7, atol=0.03)


def test_a_hub_keeps_all_its_edges_to_the_sample_duplicates_too():
    edges = {"A.R.B": [(a, b) for a in (0, 1) for b in range(500)] + [(0, 7), (0, 499)]}
    graph = MessageGraph.from_graph(make_graph({"A": 2, "B": 500}, edges))
    sample = HGSampler(graph, 4, 2).sample(np.array([2, 9, 501]), np.random.default_rng(0))

    assert {0, 1} <= set(sample.nodes)
    assert_induced(graph, sample)


def test_timeless_nodes_inherit_a_neighbours_time():
    edges = {"Author.WROTE.Paper": [(0, 0), (0, 1), (0, 2), (1, 1), (2, 2)]}
    times = np.array([np.nan] * 3 + [2010, 2012, 2020])
    graph = MessageGraph.from_graph(make_graph({"Author": 3, "Paper": 3}, edges), times)
    sample = HGSampler(graph).sample(np.array([3]), np.random.default_rng(0))

    assert sample.messages.times.tolist() == [2010, 2012, 2020, 2010, 2012, 2020]
    assert with_inherited_times(graph).times.tolist() == [2014, 2012, 2020, 2010, 2012, 2020]


def test_label_edges_leave_in_both_directions_with_duplicates_and_mirrors():
    edges = {"A.R.A": [(0, 1), (0, 1), (1, 0), (1, 2)], "A.S.A": [(0, 1)]}
    graph = MessageGraph.from_graph(make_graph({"A": 3}, edges))
    left = graph.without(Relation("A", "R", "A"), np.array([[0, 1]]))

    expected = make_graph({"A": 3}, {"A.R.A": [(1, 2)], "A.S.A": [(0, 1)]})
    assert triples(left) == triples(MessageGraph.from_graph(expected))


def test_threads_that_share_a_sampler_get_the_samples_of_one_thread():
    sampler = HGSampler(MessageGraph.from_graph(clinic()), width=8, depth=3)

    def draw(seed):
        return sampler.sample(np.array([seed]), np.random.default_rng(seed)).nodes.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(200))) == list(map(draw, range(200)))


def test_a_seed_outside_the_graph_is_refused():
    sampler = HGSampler(MessageGraph.from_graph(clinic()))
    with pytest.raises(IndexError):
        sampler.sample(np.array([300]), np.random.default_rng(0))
