"""Every attention engine answers to the same oracles."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hetvec.graph.graph import Relation
from hetvec.models.gnn.attention import attend, choose_engine
from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.messages import MessageGraph, Schema
from hetvec.models.gnn.plan import plan_layers

GPU = "cuda" if torch.cuda.is_available() else "cpu"
SCHEMA = Schema(("A", "B"), (Relation("A", "R", "B"), Relation("B", "S", "B")))
FUSED = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
needs_cuda = pytest.mark.skipif(GPU == "cpu", reason="needs a GPU")


def problem(seed=0, nodes=20, messages=150, heads=2, width=16, timed=True, targets=None):
    """Node 0 is a hub, the last node hears nothing and channel 1 is empty."""
    rng = np.random.default_rng(seed)
    graph = MessageGraph.from_messages(
        SCHEMA,
        rng.integers(2, size=nodes),
        rng.integers(nodes, size=messages),
        (rng.random(messages) ** 4 * (nodes - 1)).astype(int),
        rng.choice([0, 2, 5], size=messages, p=[0.6, 0.3, 0.1]),
        rng.integers(2000, 2006, nodes).astype(float) if timed else None,
    )
    (block,) = plan_layers(graph, 1, targets).blocks
    shapes = [
        (block.target_offsets[-1], heads, width),
        (block.source_offsets[-1], 2, heads, width),
        (len(block.gaps.values) if timed else 0, 2, heads, width),
    ]
    rows = [rng.standard_normal(shape) for shape in shapes]
    maps = rng.standard_normal((2, len(SCHEMA.channels), heads, width, width)) / width
    return Operands(*map(torch.from_numpy, [*rows, *maps])), block


def run(engine, operands, block, dtype=torch.float32):
    """The sums, the weights and every operand's gradient."""
    device = GPU if engine == "gpu" else "cpu"
    kinds = [dtype] * 3 + [torch.promote_types(dtype, torch.float32)] * 2
    leaves = [
        tensor.detach().to(device, kind).requires_grad_()
        for tensor, kind in zip(operands, kinds, strict=True)
    ]
    summed, weights = attend(Operands(*leaves), block.to(device), engine)
    direction = torch.randn(summed.shape, generator=torch.Generator().manual_seed(1))
    loss = (summed * direction.to(device)).sum()
    grads = torch.autograd.grad(loss, leaves, materialize_grads=True)
    return [tensor.detach().cpu().double() for tensor in (summed, weights, *grads)]


def assert_matches_plain(engine, operands, block, dtype=torch.float32, tolerance=1e-4):
    expected = run("plain", operands, block, torch.float64)
    for actual, wanted in zip(run(engine, operands, block, dtype), expected, strict=True):
        assert actual.shape == wanted.shape
        assert (actual - wanted).norm() <= tolerance * (1 + wanted.norm())


def test_plain_attention_follows_the_formula():
    operands, block = problem(heads=2, width=3)
    query, key_value, gap_key_value, key_maps, value_maps = (t.numpy() for t in operands)
    summed, weights = attend(operands, block, "plain")

    for target, head in np.ndindex(query.shape[:2]):
        mine = range(block.indptr[target], block.indptr[target + 1])
        scores, values = [], []
        for message in mine:
            sent = key_value[block.source[message]] + gap_key_value[block.gaps.row[message]]
            channel = block.channel[message]
            scores.append(sent[0, head] @ key_maps[channel, head] @ query[target, head])
            values.append(sent[1, head] @ value_maps[channel, head])
        shares = np.exp(scores) / np.exp(scores).sum()
        np.testing.assert_allclose(weights[mine, head], shares)
        np.testing.assert_allclose(summed[target, head], shares @ np.reshape(values, (-1, 3)))


@pytest.mark.parametrize("engine", FUSED)
@pytest.mark.parametrize(("heads", "width", "timed"), [(2, 16, False), (3, 5, True), (1, 32, True)])
def test_fused_outputs_and_gradients_equal_plain_ones(engine, heads, width, timed):
    assert_matches_plain(engine, *problem(heads=heads, width=width, timed=timed))


@pytest.mark.parametrize("engine", FUSED)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 90), st.sets(st.integers(0, 19)))
def test_any_block_agrees_even_an_empty_one(engine, seed, messages, targets):
    targets = np.array(sorted(targets), int)
    assert_matches_plain(engine, *problem(seed, 20, messages, 3, 5, targets=targets))


@pytest.mark.parametrize("engine", FUSED)
def test_huge_scores_of_either_sign_still_give_weights_that_sum_to_one(engine):
    operands, block = problem(timed=False)
    summed, weights, *grads = run(engine, operands._replace(query=operands.query * 1e4), block)

    mass = torch.zeros(summed.shape[:2]).double().index_add(0, block.target, weights)
    hears = (block.indptr.diff() > 0).double()
    torch.testing.assert_close(mass, hears[:, None].expand_as(mass), atol=1e-5, rtol=0)
    assert all(tensor.isfinite().all() for tensor in (summed, *grads))


def test_cpu_results_do_not_depend_on_the_thread_count(monkeypatch):
    operands, block = problem(nodes=500, messages=30_000, heads=3)
    monkeypatch.setenv("HETVEC_THREADS", "1")
    alone = run("cpu", operands, block)
    monkeypatch.setenv("HETVEC_THREADS", "5")

    assert all(map(torch.equal, alone, run("cpu", operands, block)))
    assert_matches_plain("cpu", operands, block)


@pytest.mark.parametrize("engine", FUSED)
def test_the_backward_pass_keeps_nothing_as_large_as_messages_by_width(engine):
    operands, block = problem(messages=400, timed=False)
    device = GPU if engine == "gpu" else "cpu"
    leaves = Operands(*(tensor.to(device).float().requires_grad_() for tensor in operands))
    summed, _ = attend(leaves, block.to(device), engine)

    assert max(tensor.numel() for tensor in summed.grad_fn.saved_tensors) < 400 * 16


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)])
@pytest.mark.parametrize("width", [16, 50])
def test_a_large_hub_on_the_gpu(dtype, tolerance, width):
    operands, block = problem(nodes=3000, messages=200_000, heads=1, width=width)
    assert_matches_plain("gpu", operands, block, dtype, tolerance)


def test_cuda_takes_the_plain_path_when_triton_cannot_run(monkeypatch):
    for obstacle, engine in [(None, "gpu"), ("there is no C compiler", "plain")]:
        monkeypatch.setattr("hetvec.models.gnn.attention.triton_obstacle", {0: obstacle}.get)
        assert choose_engine(torch.device("cuda:0"), torch.float32, 64) == engine
        assert choose_engine(torch.device("cuda:0"), torch.float32, 128) == "plain"
