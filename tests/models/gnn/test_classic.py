"""The classic networks against PyG's layers and dense algebra, on an awkward, weighted graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

from hetvec.models import registry
from hetvec.models.gnn.gin import GIN
from hetvec.models.gnn.inference import infer
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.pagerank import Push, plan_top, top_scores
from hetvec.models.gnn.plan import plan_layers
from hetvec.models.training.encoder import NeuralEncoder
from tests.graphs import make_graph

pytestmark = pytest.mark.gpu
GPU = "cuda" if torch.cuda.is_available() else "cpu"
DIM = 8
RNG = np.random.default_rng(0)
# A duplicate, a mirror, an empty relation, an empty label and two isolated nodes.
GRAPH = make_graph(
    {"A": 9, "Empty": 0, "B": 6},
    {
        "A.R.B": [(0, 0), (0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (4, 2), (5, 2), (6, 3), (7, 4)],
        "A.S.A": [(0, 1), (1, 0), (4, 6), (6, 7)],
        "B.T.A": [],
    },
)
WEIGHT = RNG.uniform(0.2, 3, 14).astype(np.float32)
ATTRIBUTES = RNG.normal(size=(14, 3)).astype(np.float32)
X = torch.tensor(RNG.normal(size=(15, DIM)), dtype=torch.float32, device=GPU)
R, S, _ = GRAPH.edges.values()
ONE_WAY = np.array([[*R.source, *S.source], [*(R.target + 9), *S.target]], np.int64)
EDGES = torch.tensor(np.hstack([ONE_WAY, ONE_WAY[::-1]]), device=GPU)


def both_ways(values):
    return torch.tensor(np.concatenate([values, values]), device=GPU)


def trained(name, **settings):
    """Every weight is random, so that none can be mistaken for another."""
    torch.manual_seed(0)
    method = registry.create(name, NeuralEncoder, {"dim": DIM, "heads": 2, **settings})
    network = method.network(MessageGraph.from_graph(GRAPH).schema).eval()
    for weight in network.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return network.to(GPU)


def forward(network, graph, x=X, nodes=None):
    plan = plan_layers(graph, len(network.layers), nodes).to(GPU)
    return network(x[plan.inputs], plan)


def assert_same(ours, theirs, *weights):
    """Two functions of X have the same values, and the same gradients for X and `weights`."""
    results = []
    for function in (ours, theirs):
        x = X.clone().requires_grad_()
        rows = function(x)
        results.append((rows, *torch.autograd.grad((rows * X.flip(0)).sum(), [x, *weights])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def dense_adjacency():
    """With weights and self-loops."""
    return torch.eye(15, device=GPU).index_put(tuple(EDGES), both_ways(WEIGHT), accumulate=True)


def test_gcn_equals_gcn_conv_with_edge_weights():
    network, graph = trained("gcn"), MessageGraph.from_graph(GRAPH, weight=WEIGHT)
    first, second = (layer.convolution for layer in network.layers)
    one, two = pyg.GCNConv(DIM, DIM), pyg.GCNConv(DIM, DIM)
    one.lin, one.bias, two.lin, two.bias = first.map, first.bias, second.map, second.bias
    edges = EDGES, both_ways(WEIGHT)
    assert_same(
        lambda x: forward(network, graph, x),
        lambda x: two(one(x, *edges).relu(), *edges),
        *network.parameters(),
    )


@pytest.mark.parametrize("aggregation", ["mean", "max"])
def test_graphsage_equals_sage_conv(aggregation):
    network = trained("graphsage", layers=1, aggregation=aggregation)
    layer, graph = network.layers[0].convolution, MessageGraph.from_graph(GRAPH)
    conv = pyg.SAGEConv(DIM, DIM, aggregation)
    conv.lin_l, conv.lin_r = layer.neighbours, layer.own
    assert_same(
        lambda x: forward(network, graph, x),
        lambda x: conv((layer.pool(x), x), EDGES),
        *network.parameters(),
    )


def test_gat_equals_gat_conv():
    network, graph = trained("gat"), MessageGraph.from_graph(GRAPH)

    def conv(layer, x):
        peer = pyg.GATConv(DIM, DIM // 2, heads=2)
        del peer.att_src, peer.att_dst
        peer.lin, peer.bias = layer.map, layer.bias
        peer.att_src, peer.att_dst = layer.source[None], layer.target[None]
        return peer(x, EDGES)

    first, second = (layer.convolution for layer in network.layers)
    assert_same(
        lambda x: forward(network, graph, x),
        lambda x: conv(second, nn.functional.elu(conv(first, x))),
        *network.parameters(),
    )


def test_gin_equals_gin_conv_with_a_map_of_each_edge_added():
    network = trained("gin", layers=1, norm="batch").train()
    layer = network.layers[0].convolution
    graph = MessageGraph.from_graph(GRAPH, attributes=ATTRIBUTES)
    conv = pyg.GINConv(nn.Identity()).to(GPU)

    def theirs(x):
        mapped = both_ways(ATTRIBUTES) @ layer.edges.weight[:, :3].T
        return layer.mlp(conv(x, EDGES).index_add(0, EDGES[1], mapped))

    assert_same(lambda x: forward(network, graph, x), theirs, layer.edges.weight)


@pytest.mark.parametrize("aggregation", ["mean", "sum"])
def test_mpnn_equals_nn_conv_and_a_gru_with_tied_weights(aggregation):
    network = trained("mpnn", aggregation=aggregation, edge_dim=3)
    layer, graph = network.layers[0], MessageGraph.from_graph(GRAPH, attributes=ATTRIBUTES)
    channel = torch.tensor(np.repeat([0, 2, 1, 3], [10, 4, 10, 4]), device=GPU)
    conv = pyg.NNConv(DIM, DIM, nn.Identity(), aggregation, root_weight=False, bias=False)

    def theirs(x):
        typed = layer.per_channel
        hidden = (both_ways(ATTRIBUTES)[:, None] @ typed.edge[channel])[:, 0]
        hidden = nn.functional.pad((hidden + typed.edge_bias[channel]).relu(), (1, 0), value=1)
        matrices = hidden @ layer.matrices.weight.T.reshape(-1, DIM * DIM)
        for _ in range(2):
            x = layer.update(conv(x, EDGES, matrices), x)
        return x

    assert_same(lambda x: forward(network, graph, x), theirs, *network.parameters())


def test_grand_propagates_by_the_mean_of_powers_in_every_view():
    network, adjacency = trained("grand", layers=3), dense_adjacency()
    graph, roots = MessageGraph.from_graph(GRAPH, weight=WEIGHT), adjacency.sum(1).rsqrt()
    mean = sum((roots[:, None] * adjacency * roots).matrix_power(k) for k in range(4)) / 4
    (bias,) = network.parameters()
    assert_same(
        lambda x: forward(network, graph, torch.stack([-x, x], dim=1))[:, 1],
        lambda x: (mean @ x + bias).relu(),
        bias,
    )


def exact_pagerank(restart):
    adjacency = dense_adjacency()
    walk = adjacency / adjacency.sum(1, keepdim=True)
    return restart * torch.linalg.inv(torch.eye(15, device=GPU) - (1 - restart) * walk)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5])
def test_pushed_scores_fall_short_of_exact_ones_by_at_most_the_tolerance(tolerance):
    graph = MessageGraph.from_graph(GRAPH, weight=WEIGHT)
    nodes, scores = top_scores(graph, np.arange(15), Push(0.2, tolerance, 15))
    found = np.zeros((15, 15))
    np.add.at(found, (np.arange(15)[:, None], nodes), scores)
    missing = exact_pagerank(0.2).cpu().numpy() - found
    assert (missing > -1e-6).all() and (missing < tolerance * graph.degrees + 1e-6).all()
    best = top_scores(graph, np.arange(15), Push(0.2, tolerance, 3))[1]
    np.testing.assert_allclose(best, -np.sort(-found)[:, :3])


def test_pprgo_trains_and_infers_on_personalised_pagerank():
    network = trained("pprgo", layers=16, restart=0.5)
    graph, nodes = MessageGraph.from_graph(GRAPH, weight=WEIGHT), np.array([14, 3, 9, 3])
    expected = (exact_pagerank(0.5) @ network.entry(X))[nodes]
    plan = plan_top(graph, nodes, Push(0.5, 1e-7, 15)).to(GPU)
    torch.testing.assert_close(network(X[plan.inputs], plan), expected, atol=1e-4, rtol=0)
    inferred = infer(network, graph, lambda some: X[some], nodes)
    np.testing.assert_allclose(inferred, expected.detach().cpu(), atol=1e-3)


@pytest.mark.parametrize("name", ["gcn", "graphsage", "gat", "gin", "mpnn", "grand"])
def test_a_few_rows_and_inference_in_chunks_equal_the_whole_pass(name):
    network, nodes = trained(name), np.array([14, 7, 2, 7])
    graph = MessageGraph.from_graph(GRAPH, weight=WEIGHT, attributes=ATTRIBUTES)
    expected = forward(network, graph).detach()
    torch.testing.assert_close(forward(network, graph, nodes=nodes), expected[nodes])
    inferred = infer(network, graph, lambda some: X[some], room=2000)
    np.testing.assert_allclose(inferred, expected.cpu(), atol=1e-4)


@pytest.mark.parametrize("name", ["gcn", "graphsage", "gat", "gin", "mpnn", "grand"])
def test_an_edge_of_weight_two_counts_twice_and_one_of_weight_zero_not_at_all(name):
    network, weight = trained(name), np.ones(14, np.float32)
    weight[[0, 1]] = 2, 0
    weighted = forward(network, MessageGraph.from_graph(GRAPH, weight=weight))
    torch.testing.assert_close(weighted, forward(network, MessageGraph.from_graph(GRAPH)))


def tells_apart(aggregation, one, other):
    """Whether GIN separates two like nodes whose neighbours are these multisets of a and b."""
    kinds = [0, 0, *("-ab".index(letter) for letter in one + other)]
    stars = [(int(leaf >= len(one)), 2 + leaf) for leaf in range(len(one + other))]
    graph = MessageGraph.from_graph(make_graph({"N": len(kinds)}, {"N.R.N": stars}))
    torch.manual_seed(0)
    network = GIN(graph.schema, DIM, 1, aggregation=aggregation).eval().to(GPU)
    return not torch.allclose(*forward(network, graph, X[kinds], [0, 1]), atol=1e-4)


@pytest.mark.parametrize(
    ("one", "other", "able"),
    [("aa", "aaa", ["sum"]), ("ab", "aabb", ["sum"]), ("ab", "abb", ["sum", "mean"])],
)
def test_sum_tells_apart_the_multisets_that_mean_and_max_confuse(one, other, able):
    assert [each for each in ("sum", "mean", "max") if tells_apart(each, one, other)] == able
    assert not tells_apart("sum", other, other[::-1])


def test_batch_statistics_are_stored_with_the_weights():
    graph, network = MessageGraph.from_graph(GRAPH), trained("gin", norm="batch")
    forward(network.train(), graph)
    loaded = trained("gin", norm="batch")
    loaded.load_named_weights(network.named_weights())
    torch.testing.assert_close(forward(loaded, graph), forward(network.eval(), graph))


def test_hiding_an_edge_leaves_no_trace_in_degrees_weights_or_attributes():
    relation = next(iter(GRAPH.edges))
    whole = MessageGraph.from_graph(GRAPH, weight=WEIGHT, attributes=ATTRIBUTES)
    fewer = GRAPH.with_edges(relation, R.where(np.arange(10) >= 2))
    expected = MessageGraph.from_graph(fewer, weight=WEIGHT[2:], attributes=ATTRIBUTES[2:])
    for graph in (whole, replace(whole, whole_degrees=whole.degrees)):
        left = graph.without(relation, np.array([[0, 9]]))
        for network in (trained("gcn"), trained("mpnn")):
            torch.testing.assert_close(forward(network, left), forward(network, expected))
