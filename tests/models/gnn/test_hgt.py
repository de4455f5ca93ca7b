from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.hgt_peer import edge_indices, hgt_conv_like, in_pyg_layout
from hetvec.errors import InputError, SettingsError
from hetvec.models.gnn.hgt import HGT
from hetvec.models.gnn.inference import infer
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.metapaths import learned_metapaths
from hetvec.models.gnn.plan import plan_layers
from tests.graphs import clinic, make_graph, public_graph

GPU = "cuda" if torch.cuda.is_available() else "cpu"
DIM = 32


def trained(schema, layers=2, **options):
    """Every weight is random, so that none can be mistaken for another."""
    torch.manual_seed(0)
    network = HGT(schema, DIM, 2, layers, **options).eval()
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return network


def inputs(graph):
    return torch.randn(graph.num_nodes, DIM, generator=torch.Generator().manual_seed(1))


def forward(network, graph, x=None, nodes=None):
    plan = plan_layers(graph, len(network.layers), nodes)
    return network((inputs(graph) if x is None else x)[plan.inputs], plan)


def timed_clinic():
    graph = clinic(diseases=40)
    times = np.random.default_rng(0).integers(1990, 2020, graph.num_nodes).astype(float)
    times[graph.span("Symptom")] = np.nan
    return MessageGraph.from_graph(graph, times)


def awkward():
    """An empty relation, an empty label, a self-loop, a duplicate edge and an isolated node."""
    edges = {"A.R.B": [(0, 0), (0, 0), (1, 0), (2, 1)], "A.S.A": [(0, 0), (1, 2)], "B.T.A": []}
    return make_graph({"A": 4, "Empty": 0, "B": 3}, edges)


def close(actual, expected):
    torch.testing.assert_close(torch.as_tensor(actual), expected, atol=2e-4, rtol=2e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("make", [clinic, awkward])
def test_outputs_and_gradients_equal_hgt_convs(make):
    graph = MessageGraph.from_graph(make())
    schema = graph.schema
    network = trained(schema, layers=1, norm=False).to(GPU)
    layer = network.layers[0]
    conv = hgt_conv_like(layer, schema)
    ours, theirs = (inputs(graph).to(GPU).requires_grad_() for _ in range(2))
    parts = dict(zip(schema.labels, theirs.split(np.bincount(graph.labels).tolist()), strict=True))

    actual = network(ours, plan_layers(graph, 1).to(GPU))
    expected = torch.cat(list(conv(parts, edge_indices(graph, GPU)).values()))
    direction = torch.randn_like(actual) / len(actual) ** 0.5
    actual.backward(direction)
    expected.backward(direction)

    close(actual, expected)
    close(ours.grad, theirs.grad)
    typed = ({name: w.grad for name, w in d.items()} for d in (layer.per_label, layer.per_channel))
    grads = in_pyg_layout(schema, *typed)
    for name, weight in conv.named_parameters():
        close(grads[name], torch.zeros_like(weight) if weight.grad is None else weight.grad)


@pytest.mark.gpu
def test_146_relations_give_what_plain_torch_gives_in_double_precision():
    graph = MessageGraph.from_graph(public_graph("drugmechdb"))
    network, x = trained(graph.schema), inputs(graph)
    actual = network.to(GPU)(x.to(GPU), plan_layers(graph, 2).to(GPU))

    close(actual.cpu(), forward(network.cpu().double(), graph, x.double()).float())


def test_time_enters_as_a_sinusoid_of_each_gap_added_to_the_sender():
    # b hears one message, so shifting the sender's input by the encoded gap must do the same.
    graph = MessageGraph.from_graph(make_graph({"A": 1, "B": 1}, {"A.R.B": [(0, 0)]}))
    network = trained(graph.schema, layers=1)
    angle = -7 / 10000 ** (np.arange(DIM) // 2 * 2 / DIM)
    encoded = np.where(np.arange(DIM) % 2, np.cos(angle) - 1, np.sin(angle)) / DIM**0.5
    shifted = inputs(graph)
    shifted[0] += torch.tensor(encoded).float() @ network.layers[0].time.detach()

    actual = forward(network, replace(graph, times=np.array([2017.0, 2010.0])))[1]
    close(actual, forward(network, graph, shifted)[1])
    assert not torch.allclose(actual, forward(network, graph)[1], atol=1e-3)


def test_only_gaps_matter_and_no_times_are_like_equal_times():
    graph = timed_clinic()
    network = trained(graph.schema)

    close(forward(network, replace(graph, times=graph.times + 1e9)), forward(network, graph))
    equal = replace(graph, times=graph.times * 0)
    close(forward(network, equal), forward(network, replace(graph, times=None)))


def test_any_times_give_few_distinct_gaps():
    graph = MessageGraph.from_graph(clinic(diseases=2000))
    graph = replace(graph, times=np.random.default_rng(0).random(graph.num_nodes) * 1e9)
    (block,) = plan_layers(graph, 1).blocks

    assert len(block.gaps.values) < graph.num_messages / 4
    true = graph.times[graph.target] - graph.times[graph.source]
    np.testing.assert_allclose(block.gaps.values[block.gaps.row], true, rtol=2**-7, atol=0.5)


def test_a_zero_prior_gives_uniform_attention():
    graph = timed_clinic()
    layer = trained(graph.schema).layers[0]
    layer.per_channel.prior.data.zero_()
    _, attention = layer.with_attention(inputs(graph), plan_layers(graph, 1).blocks[0])

    expected = 1 / np.diff(graph.indptr)[graph.target]
    close(attention, torch.tensor(expected).float()[:, None].expand(-1, 2))


def test_relabelling_nodes_permutes_the_outputs():
    graph = timed_clinic()
    network = trained(graph.schema)
    old = np.random.default_rng(0).permutation(graph.num_nodes)
    new = np.argsort(old)
    ends = new[graph.source], new[graph.target]
    shuffled = MessageGraph.from_messages(
        graph.schema, graph.labels[old], *ends, graph.channel, graph.times[old]
    )

    close(forward(network, shuffled, inputs(graph)[old]), forward(network, graph)[old])


def test_two_layers_see_two_hops_and_only_those_are_computed():
    graph = MessageGraph.from_graph(make_graph({"A": 6}, {"A.R.A": [(i, i + 1) for i in range(5)]}))
    x = inputs(graph).requires_grad_()
    forward(trained(graph.schema), graph, x)[0, 0].backward()

    assert x.grad.any(dim=1).tolist() == [True] * 3 + [False] * 3
    assert plan_layers(graph, 2, np.array([0])).inputs.tolist() == [0, 1, 2]


def test_a_label_that_only_sends_still_gets_vectors():
    graph = MessageGraph.from_graph(awkward())
    one_way = graph.where(graph.channel == 0)
    vectors = forward(trained(graph.schema), one_way)

    assert vectors.shape == (7, DIM) and vectors.isfinite().all()
    assert len(vectors[:4].unique(dim=0)) == 4


@pytest.mark.gpu
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 99), max_size=6) | st.none(), st.sampled_from([None, 60_000]))
def test_planned_and_layerwise_rows_equal_the_full_pass(nodes, room):
    graph = timed_clinic()
    network = trained(graph.schema)
    expected = forward(network, graph)[slice(None) if nodes is None else nodes]
    nodes = None if nodes is None else np.array(nodes, int)

    close(forward(network, graph, nodes=nodes), expected)
    x = inputs(graph).to(GPU)
    close(infer(network.to(GPU), graph, lambda some: x[some], nodes, room), expected)


def test_inference_holds_only_small_blocks_in_little_room():
    graph = MessageGraph.from_graph(clinic(diseases=1000))
    network, x, sizes = trained(graph.schema), inputs(graph), []
    for layer in network.layers:
        layer.register_forward_pre_hook(lambda _, args: sizes.append(args[0].nbytes))
    infer(network, graph, lambda some: x[some], room=200_000)

    assert 3 * max(sizes) < 200_000 < x.nbytes


def test_stored_weights_follow_their_names_to_a_neighbouring_graph():
    old = make_graph({"A": 3, "B": 2, "Gone": 1}, {"A.R.B": [(0, 0), (1, 0)], "A.X.Gone": []})
    new = make_graph({"B": 2, "New": 1, "A": 3}, {"New.Y.B": [], "A.R.B": [(0, 0), (1, 0)]})
    old, new = MessageGraph.from_graph(old), MessageGraph.from_graph(new)
    network, loaded = trained(old.schema), HGT(new.schema, DIM, 2, 2).eval()
    stored = safetensors.torch.load(safetensors.torch.save(network.named_weights()))
    loaded.load_named_weights(stored)

    moved = [3, 4, 5, 0, 1, 2]
    close(forward(loaded, new, inputs(old)[moved], [3, 4, 5, 0, 1]), forward(network, old)[:5])
    with pytest.raises(InputError, match="dim and heads"):
        HGT(new.schema, DIM, 4, 2).load_named_weights(stored)


def test_dim_must_be_a_multiple_of_heads():
    with pytest.raises(SettingsError, match="multiple of heads"):
        HGT(timed_clinic().schema, 30, 4, 1)


def test_metapath_weights_multiply_each_layers_shares():
    # With uniform attention, a paper gives 1/2 to its venue and the venue 3/4 to its papers.
    edges = {"Paper.IN.Venue": [(0, 0), (1, 0), (2, 0)]}
    graph = MessageGraph.from_graph(make_graph({"Paper": 3, "Venue": 1}, edges))
    network, x = trained(graph.schema), inputs(graph)
    for layer in network.layers:
        layer.per_channel.prior.data.zero_()
    rows = learned_metapaths(network, graph, lambda some: x[some])

    found = {row["path"]: row["weight"] for row in rows if row["label"] == "Paper"}
    assert found == pytest.approx(
        {
            "(Paper)-[IN]->(Venue)<-[IN]-(Paper)": 1 / 2 * 3 / 4,
            "(Paper)-[IN]->(Venue)": 1 / 2 * 1 / 4 + 1 / 2 * 1 / 2,
            "(Paper)": 1 / 2 * 1 / 2,
        }
    )


@pytest.mark.gpu
def test_training_finds_the_one_relation_that_tells_the_class():
    rng, size = np.random.default_rng(0), 200
    told, noise = rng.integers(size, size=(2, size))
    edges = {"A.TELLS.B": list(enumerate(told)), "A.NOISE.B": list(enumerate(noise))}
    graph = MessageGraph.from_graph(make_graph({"A": size, "B": size}, edges))
    torch.manual_seed(0)
    network = HGT(graph.schema, DIM, 2, 1, mixed_precision=True).to(GPU)
    x = inputs(graph).to(GPU)
    x[:size] = 1
    plan = plan_layers(graph, 1, np.arange(size)).to(GPU)
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(40):
        optimizer.zero_grad()
        vectors = network(x[plan.inputs], plan)
        (vectors - x[size + told]).square().mean().backward()
        optimizer.step()

    best = learned_metapaths(network.eval(), graph, lambda some: x[some], np.arange(size))[0]
    assert best["path"] == "(A)-[TELLS]->(B)" and best["weight"] > 0.6
