import signal
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from hetvec.errors import InputError
from hetvec.graph.embedding import most_similar, unit_rows
from hetvec.graph.graph import Edges
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from hetvec.models.device import gpu_count
from hetvec.models.walks import skipgram, training
from tests.graphs import clinic, make_graph


def method(seed=0, checkpoint=None, device="cpu", **settings):
    compute = Compute(seed, device, deterministic=device == "cpu", checkpoint=checkpoint)
    return registry.create("metapath2vec", Embedder, {"dim": 32, **settings}, compute)


def nearest(embedding, label="Disease", k=10):
    vectors = embedding.labels[label].vectors
    return most_similar(vectors, vectors, k + 1)[0][:, 1:]


def group_agreement(embedding, groups):
    return np.mean(groups[nearest(embedding)] == groups[:, None])


@pytest.mark.gpu
def test_labels_joined_only_through_a_third_are_related():
    labels = method(device="cuda" if gpu_count() else "cpu").embed(clinic()).labels
    cosines = unit_rows(labels["Drug"].vectors) @ unit_rows(labels["Symptom"].context).T
    groups = {
        label: np.array(
            [int(i.removeprefix(label.lower())) % 4 for i in part.nodes.ids.to_pylist()]
        )
        for label, part in labels.items()
    }
    assert np.mean(groups["Symptom"][cosines.argmax(axis=1)] == groups["Drug"]) > 0.8


def test_at_full_rank_the_tables_factorise_shifted_pmi():
    # With a window of 1, z . y tends to log(P(c | u) / (negatives * noise(c))).
    edges = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 0), (0, 3)]
    adjacency = np.zeros((5, 5))
    adjacency[tuple(np.transpose(edges))] = 1
    adjacency += adjacency.T
    degrees = adjacency.sum(axis=1)
    expected = adjacency / degrees[:, None] / (2 * degrees**0.75 / (degrees**0.75).sum())

    fit = method(window=1, negatives=2, walks_per_node=2000, walk_length=100, learning_rate=0.005)
    part = fit.embed(make_graph({"N": 5}, {"N.R.N": edges})).labels["N"]

    odds = np.exp(part.vectors @ (part.context - part.vectors).T)
    np.testing.assert_allclose(odds, expected, atol=0.06)


def test_nodes_that_no_walk_reaches_get_no_vector_and_are_counted():
    graph = make_graph({"A": 3, "B": 3, "C": 2}, {"A.R.B": [(0, 0), (1, 1)], "B.R.C": [(2, 0)]})
    assert method().embed(graph).report["without_vector"] == {"A": 1, "C": 1}
    narrow = method(metapaths="A-B-A").embed(graph)
    assert narrow.report["without_vector"] == {"A": 1, "B": 1, "C": 2}
    assert narrow.labels["B"].nodes.ids.to_pylist() == ["b0", "b1"]


def test_a_graph_without_edges_is_refused():
    with pytest.raises(InputError, match="no edges"):
        method().embed(make_graph({"A": 3}, {"A.R.A": []}))


def test_a_retrain_keeps_neighbours_after_a_small_change_and_follows_a_large_one():
    graph, rng = clinic(diseases=400), np.random.default_rng(0)
    live = method().embed(graph)
    relation, edges = next(iter(graph.edges.items()))
    nudged = graph.with_edges(relation, edges.where(rng.random(len(edges)) > 0.01))
    kept = nearest(live)[:, :, None] == nearest(method(seed=1).embed(nudged, live))[:, None, :]
    assert kept.any(axis=2).mean() > 0.85

    # Every disease takes another's edges.
    new_row = rng.permutation(400).astype(np.int32)
    symptoms, treats = graph.edges.items()
    shuffled = replace(
        graph,
        edges={
            symptoms[0]: Edges(new_row[symptoms[1].source], symptoms[1].target),
            treats[0]: Edges(treats[1].source, new_row[treats[1].target]),
        },
    )
    groups = np.argsort(new_row) % 4
    fresh = group_agreement(method().embed(shuffled), groups)
    assert group_agreement(method().embed(shuffled, live), groups) > fresh - 0.03 > 0.8


def test_a_start_of_another_dim_is_not_used():
    graph = clinic()
    assert not method(dim=8).embed(graph, method().embed(graph)).report["warm_start"]


def test_new_nodes_in_the_middle_of_a_given_metapath_are_placed():
    graph, fit = clinic(), method(metapaths="Drug-Disease-Drug")
    live = fit.embed(graph.subgraph({"Disease": np.arange(120) >= 4}))
    added = fit.extend(graph, live, np.arange(graph.num_nodes) < 4)
    assert added.labels["Disease"].nodes.ids.to_pylist() == [f"disease{i}" for i in range(4)]


def test_an_interrupted_fit_resumes_to_the_same_bytes(tmp_path, monkeypatch, request):
    graph = clinic()
    monkeypatch.setitem(training.STAGE_POSITIONS, "cpu", 100_000)
    whole = method().embed(graph)
    real, calls = skipgram.train_walks, []

    def press_ctrl_c_halfway(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 30:
            signal.raise_signal(signal.SIGINT)

    # A process that was started in the background ignores Ctrl-C.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(skipgram, "train_walks", press_ctrl_c_halfway)
        method(checkpoint=tmp_path).embed(graph)
    assert len(calls) < 40

    resumed = method(checkpoint=tmp_path).embed(graph)
    assert resumed.report["resumed_at_walk"] > 0
    assert resumed.to_table() == whole.to_table()
