import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hetvec.models import registry
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.neighbours import Ladies, NeighbourSampler
from hetvec.models.gnn.plan import plan_layers
from hetvec.models.training.encoder import NeuralEncoder
from tests.graphs import clinic, make_graph
from tests.models.gnn.test_sampling import frequencies, triples

CLINIC = clinic(diseases=40)
WEIGHT, *COLUMNS = np.random.default_rng(0).uniform(0.5, 2, (3, CLINIC.num_edges)).astype("f4")
GRAPH = MessageGraph.from_graph(CLINIC, weight=WEIGHT, attributes=np.column_stack(COLUMNS))
SEEDS = st.sets(st.integers(0, 99), min_size=1, max_size=9).map(lambda x: np.array(sorted(x)))


@pytest.mark.parametrize("name", ["gcn", "graphsage", "gat", "gin", "mpnn", "hgt"])
@pytest.mark.parametrize("sampler", [NeighbourSampler(GRAPH, (99, 99)), Ladies(GRAPH, 100, 2)])
def test_a_sample_of_all_neighbours_gives_the_full_graphs_vectors(name, sampler):
    network = registry.create(name, NeuralEncoder).network(GRAPH.schema).eval()
    x, seeds = torch.randn(100, network.dim), np.array([0, 41, 77])
    sample = sampler.sample(seeds, np.random.default_rng(0))
    part = plan_layers(sample.messages, 2, np.searchsorted(sample.nodes, seeds))
    whole = plan_layers(GRAPH, 2, seeds)
    actual, expected = network(x[sample.nodes[part.inputs]], part), network(x[whole.inputs], whole)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@given(SEEDS, st.integers(1, 12), st.integers(1, 4))
def test_each_node_keeps_its_hops_number_of_real_neighbours(seeds, first, second):
    sample = NeighbourSampler(GRAPH, (first, second)).sample(seeds, np.random.default_rng(0))
    messages = triples(sample.messages, sample.nodes)
    assert len(set(messages)) == len(messages) and set(messages) <= set(triples(GRAPH))
    near = {source for target, _, source in messages if target in seeds}
    for node, count in zip(sample.nodes, np.diff(sample.messages.indptr), strict=True):
        most = first if node in seeds else second if node in near else 0
        assert count == min(1 + most, GRAPH.indptr[node + 1] - GRAPH.indptr[node])


def test_neighbours_are_equally_likely_so_sums_are_unbiased():
    star = MessageGraph.from_graph(
        make_graph({"A": 1, "B": 7}, {"A.R.B": [(0, b) for b in range(7)]})
    )
    sampler = NeighbourSampler(star, (3,))
    np.testing.assert_allclose(frequencies(sampler, [0])[1:], 3 / 7, atol=0.03)
    (block,) = plan_layers(sampler.sample([0], np.random.default_rng(0)).messages, 1, [0]).blocks
    np.testing.assert_allclose(block.matrix.values, [7 / 3] * 3 + [1])


def test_ladies_draws_by_the_squared_norms_of_the_layer_aboves_columns():
    edges = {"A.R.B": [(0, 0), (1, 0), (1, 1), (1, 2), (2, 3)]}
    graph = MessageGraph.from_graph(make_graph({"A": 3, "B": 4}, edges))
    norms = np.array([1 / 2**2 + 1 / 4**2, 1 / 4**2, 1 / 4**2, 0])
    found = frequencies(Ladies(graph, width=3, depth=1), [0, 1], draws=1)
    assert found[3:].tolist() == [1, 1, 1, 0]
    candidates, chances = Ladies(graph, 3, 1).chances(np.array([0, 1]), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(candidates - 3, chances, 4), norms / norms.sum())
    found = frequencies(Ladies(graph, width=1, depth=1), [0, 1], draws=2000)
    assert found[3] > 4 * found[4] > 0 and found[3:].sum() == pytest.approx(1)


@given(SEEDS, st.integers(1, 12))
def test_each_ladies_layer_adds_its_width_of_neighbours_and_keeps_row_sums(seeds, width):
    sample = Ladies(GRAPH, width, 3).sample(seeds, np.random.default_rng(0))
    plan = plan_layers(sample.messages, 3, np.searchsorted(sample.nodes, seeds))
    assert len(plan.inputs) == len(sample.nodes), "every node drawn neighbours the layer above"
    for block in plan.blocks:
        matrix = block.matrix.to_dense()
        assert matrix.shape[1] - len(matrix) <= width
        torch.testing.assert_close(matrix.sum(1), block.own_rows(block.degrees))
