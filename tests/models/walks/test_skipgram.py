"""Every kernel answers to one oracle: the gradient of the objective, written out pair by pair."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hetvec.errors import SettingsError
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute
from hetvec.models.device import Device, resolve_device
from hetvec.models.walks import skipgram_gpu, training
from hetvec.models.walks.choices import make_choices
from hetvec.models.walks.corpus import END
from hetvec.models.walks.second_order import second_order_walks
from hetvec.models.walks.skipgram import Noise, SkipGram, sample_noise
from hetvec.models.walks.walker import metapath_walks, uniform_walks
from tests.graphs import clinic, make_graph

ENGINES = ["numba", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("torch", "triton"))]


def run(engine, model, walks, part, count):
    if engine == "numba":
        return sum(model.train(walks, part, count, threads=1))
    device = Device(resolve_device("auto").name, engine, triton=engine == "triton")
    return sum(skipgram_gpu.train(model, walks, part, count, device))


def gradient(walks, vectors, context, noise_of, window, negatives):
    centres, contexts, weights = np.array(
        [
            (centre, other, (window + 1 - abs(i - j)) / window)
            for walk in walks
            for i, centre in enumerate(walk)
            for j, other in enumerate(walk)
            if 0 < abs(i - j) <= window and END not in (centre, other)
        ]
    ).T
    centres, contexts = centres.astype(int), contexts.astype(int)
    z, y = (torch.tensor(t, dtype=torch.float64, requires_grad=True) for t in (vectors, context))
    true = torch.nn.functional.logsigmoid((z[centres] * y[contexts]).sum(1))
    false = torch.nn.functional.logsigmoid(-(z[centres] * y[noise_of[contexts]]).sum(1))
    (torch.tensor(weights) * (true + negatives * false)).sum().backward()
    return z.grad.numpy(), y.grad.numpy()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("dim", "window", "length"), [(16, 1, 2), (7, 3, 9), (100, 10, 70)])
def test_a_small_step_follows_the_objectives_gradient(engine, dim, window, length):
    # One-way edges end some walks early, and the second metapath mixes three kinds in a window.
    rng = np.random.default_rng(0)
    sizes = {"A": 30, "B": 20, "C": 5}
    edges = {
        f"{a}.R.{b}": np.column_stack(
            [rng.integers(sizes[a], size=n), rng.integers(sizes[b], size=n)]
        )
        for a, b, n in [("A", "A", 30), ("A", "B", 60), ("B", "C", 30)]
    }
    walks = metapath_walks(make_graph(sizes, edges), ["A->A", "A-B-C-B-A"], length, "", seed=1)
    # With one noise node to a kind, the expectation over noise is exact.
    only, kinds = np.array([3, 31, 52]), np.repeat(np.arange(3, dtype=np.int32), [30, 20, 5])
    noise = Noise(make_choices(np.arange(4), only, None), kinds, np.ones(55))
    model = SkipGram.untrained(noise, dim, window, negatives=3, rate=2e-6, seed=0)
    for table in (model.vectors, model.context):
        table[:, :dim] = rng.normal(size=(55, dim)) * dim**-0.25
    model = replace(model, pace=rng.choice(np.float32([0, 0.5, 1]), 55))
    before = model.vectors.copy(), model.context.copy()
    part = range(5, 5 + 300 // length)

    assert run(engine, model, walks, part, count=10**9) == len(part)

    made = walks.make(part.start, len(part))
    expected = gradient(made, *before, only[kinds], window, negatives=3)
    for table, old, slope in zip((model.vectors, model.context), before, expected, strict=True):
        step = model.rate * model.pace[:, None] * slope
        assert np.linalg.norm(table - old - step) < 0.03 * np.linalg.norm(step)
        assert not table[:, dim:].any()
        np.testing.assert_array_equal(table[model.pace == 0], old[model.pace == 0])
    np.testing.assert_array_equal(np.flatnonzero(model.reached), np.setdiff1d(made, END))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_highest_rate_stays_bounded_on_a_hub_with_loops(engine):
    graph = make_graph({"A": 40}, {"A.R.A": [(0, 0), (1, 1), *((0, i) for i in range(2, 40))]})
    walks = metapath_walks(graph, [], 40, "", seed=0)
    model = SkipGram.untrained(sample_noise(walks, [40]), 16, 10, negatives=20, rate=0.1, seed=0)
    run(engine, model, walks, range(40), count=10**4)
    assert 0.1 < np.linalg.norm(model.vectors, axis=1).max() < 30


@pytest.mark.parametrize("groups", [[120, 60, 120], [300]])
def test_noise_has_its_contexts_kind_and_follows_frequency(groups):
    walks = metapath_walks(clinic(), [], 20, "", seed=0)
    model = SkipGram.untrained(sample_noise(walks, groups), 8, 2, 5, 0.025, seed=0)
    nodes, noise = model.sample(walks, range(50_000))
    kinds = np.repeat(np.arange(len(groups)), groups)
    np.testing.assert_array_equal(kinds[noise], kinds[nodes])
    power = np.bincount(nodes, minlength=300) ** 0.75
    expected = power / np.bincount(kinds, power)[kinds] * np.bincount(kinds[nodes])[kinds]
    np.testing.assert_allclose(np.bincount(noise, minlength=300), expected, rtol=0.15)


@pytest.mark.gpu
@pytest.mark.parametrize("metapaths", [[], ["Drug-Disease-Symptom-Disease-Drug"]])
def test_triton_makes_the_cpus_walks_and_noise(metapaths):
    import pyarrow as pa

    from hetvec.models.walks.triton_walks import Sampler

    graph = clinic()
    symptoms, treats = graph.edges
    graph = graph.with_edges(
        symptoms, graph.edges[symptoms].where(graph.edges[symptoms].source > 70)
    )
    if metapaths:
        graph.edges[treats].properties["weight"] = pa.array(np.arange(len(graph.edges[treats])) % 4)
    walks = metapath_walks(graph, metapaths, 7, "weight", seed=3)
    model = SkipGram.untrained(sample_noise(walks, [120, 60, 120]), 8, 2, 5, 0.025, seed=0)
    device = resolve_device("auto").name
    sample = Sampler(walks, model.noise, lambda array: torch.from_numpy(array).to(device))
    job = range(2**31 - 100, 2**31 + 100)
    for actual, expected in zip(sample(job), model.sample(walks, job), strict=True):
        np.testing.assert_array_equal(actual.cpu().numpy(), expected)


def small_model(rate=2e-6):
    noise = Noise(
        make_choices(np.arange(2), np.array([3]), None), np.zeros(300, np.int32), np.ones(300)
    )
    model = SkipGram.untrained(noise, 16, window=2, negatives=3, rate=rate, seed=0)
    model.vectors[:], model.context[:] = np.random.default_rng(0).normal(size=(2, 300, 16)) / 4
    return model


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("q", [1, 2])
def test_one_table_for_both_sides_takes_both_gradients(engine, q):
    # With q = 2 the walks come from the host.
    walks = second_order_walks(adjacency(clinic()), 10, 1, q, seed=0)
    model = small_model(rate=2e-5)
    model, before = replace(model, context=model.vectors), model.vectors.copy()
    run(engine, model, walks, range(10), count=10**9)
    step = model.rate * sum(gradient(walks.make(0, 10), before, before, np.full(300, 3), 2, 3))
    assert np.linalg.norm(model.vectors - before - step) < 0.03 * np.linalg.norm(step)


@pytest.fixture
def small_gpu(monkeypatch):
    """Make a device that runs out of memory for a batch of more walks than it is given."""

    def limit(most_walks):
        real = skipgram_gpu._sampler

        def sampler(*arguments):
            sample = real(*arguments)

            def within_limit(batch):
                if len(batch) > most_walks:
                    raise torch.OutOfMemoryError
                return sample(batch)

            return within_limit

        # Without a GPU, torch's other name for the CPU stands in.
        found = resolve_device("auto")
        device = found if found.is_cuda else Device("cpu:0", "a stand-in")
        monkeypatch.setattr(skipgram_gpu, "_sampler", sampler)
        monkeypatch.setattr(training, "resolve_device", lambda _: device)
        monkeypatch.setattr(training, "_WORTH_A_GPU", 0)
        return device

    return limit


@pytest.mark.gpu
def test_out_of_memory_shrinks_the_batch_and_trains_each_walk_once(small_gpu):
    walks, device = uniform_walks(adjacency(clinic()), 10, seed=0), small_gpu(most_walks=7)
    model = small_model()
    before = model.vectors.copy(), model.context.copy()
    report = training.train(model, walks, 10**9, Compute(), part=range(45))
    assert report["device"] == device.description
    step = model.rate * gradient(walks.make(0, 45), *before, np.full(300, 3), 2, 3)[0]
    assert np.linalg.norm(model.vectors - before[0] - step) < 0.03 * np.linalg.norm(step)


@pytest.mark.gpu
def test_a_model_that_does_not_fit_moves_to_the_cpu_unless_cuda_was_asked_for(
    small_gpu, monkeypatch
):
    monkeypatch.setenv("HETVEC_THREADS", "1")
    walks, device = uniform_walks(adjacency(clinic()), 10, seed=0), small_gpu(most_walks=0)
    moved, on_cpu = small_model(0.02), small_model(0.02)
    with pytest.raises(SettingsError, match="do not fit"):
        training.train(moved, walks, 600, Compute(device="cuda"))
    report = training.train(moved, walks, 600, Compute())
    assert report["device"] == f"cpu, since {device.description} ran out of memory"
    run("numba", on_cpu, walks, range(600), 600)
    np.testing.assert_array_equal(moved.vectors, on_cpu.vectors)
