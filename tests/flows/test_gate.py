from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from hetvec.flows import gate
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.runs import HeldError
from hetvec.flows.vectors import stability
from hetvec.graph.embedding import Embedding, most_similar
from tests.graphs import clinic

GRAPH = clinic()
ALL = np.ones(GRAPH.num_nodes, bool)


def embedding(seed=0, change=lambda vectors: vectors):
    vectors = np.random.default_rng(seed).standard_normal((GRAPH.num_nodes, 16), np.float32)
    return Embedding.of(GRAPH, change(vectors), ALL)


def reciprocal_ranks(rng, count, typical_rank):
    return 1 / rng.geometric(1 / typical_rank, count)


@pytest.mark.parametrize("count", [30, 300, 5000])
def test_equally_good_runs_are_almost_never_called_worse(count):
    rng = np.random.default_rng(0)
    alarms = sum(
        gate.is_worse(reciprocal_ranks(rng, count, 10), reciprocal_ranks(rng, count, 10))
        for _ in range(1000)
    )
    assert alarms <= 5


@pytest.mark.parametrize(("count", "typical_rank"), [(60, 100), (5000, 13)])
def test_a_real_drop_is_caught(count, typical_rank):
    rng = np.random.default_rng(0)
    caught = sum(
        gate.is_worse(reciprocal_ranks(rng, count, typical_rank), reciprocal_ranks(rng, count, 10))
        for _ in range(100)
    )
    assert caught >= 95


def test_a_handful_of_cases_decides_nothing():
    assert not gate.is_worse(np.zeros(10), np.ones(10))
    gate.check_beats_baseline(np.zeros(10), np.ones(10), "degree")
    with pytest.raises(HeldError, match="degree baseline"):
        gate.check_beats_baseline(np.ones(50), np.ones(50), "degree")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda vectors: np.where(vectors > 3, np.nan, vectors), "not finite"),
        (lambda vectors: vectors * (vectors[:, :1] > 1), "most vectors are zero"),
        (lambda vectors: np.abs(vectors[:, :1]) * vectors[0], "point the same way"),
    ],
)
def test_unsound_vectors_are_held(change, reason):
    gate.check_sound(embedding())
    with pytest.raises(HeldError, match=reason):
        gate.check_sound(embedding(change=change))


def test_the_loss_of_one_relation_is_held_unless_the_selection_asked_for_it():
    def record(treats, select=None):
        counts = {"nodes": {"Drug": 500}, "edges": {"BINDS": 5000, "TREATS": treats}}
        config = {"select": select or {}}
        return RunRecord(
            id="", command="embed", started=datetime.now(UTC), counts=counts, config=config
        )

    gate.check_size(record(300), record(400), 0.3)
    gate.check_size(record(0, {"types": ["BINDS"]}), record(400), 0.3)
    with pytest.raises(HeldError, match="100% of its TREATS edges"):
        gate.check_size(record(0), record(400), 0.3)


def test_a_shared_mean_does_not_make_unrelated_vectors_one_space():
    def shifted(vectors):
        return vectors + 10

    live = embedding(0, shifted)
    assert stability.same_space(embedding(0, lambda v: v + 10 + 0.1 * v[::-1]), live)
    assert not stability.same_space(embedding(1, shifted), live)


def test_one_label_that_turned_away_breaks_the_space():
    live = embedding()
    labels = {**live.labels, "Drug": embedding(1).labels["Drug"]}
    assert not stability.same_space(replace(live, labels=labels), live)


def test_rotation_undoes_a_rotation_and_a_method_never_sees_it():
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((16, 16)))[0].astype(np.float32)
    live, new = embedding(), embedding(change=lambda vectors: vectors @ turn)
    assert not stability.same_space(new, live)
    assert stability.neighbours_kept(new, live) == 10

    aligned = stability.rotated_onto(new, live)
    np.testing.assert_allclose(aligned.on(GRAPH)[0], live.on(GRAPH)[0], atol=1e-4)

    def method(own):
        np.testing.assert_allclose(own.on(GRAPH)[0], new.on(GRAPH)[0], atol=1e-4)
        return new

    extended = stability.in_own_space(method, aligned)
    np.testing.assert_allclose(extended.on(GRAPH)[0], live.on(GRAPH)[0], atol=1e-4)


def test_unrelated_vectors_keep_only_the_neighbours_that_chance_gives():
    # 10 draws among about 100 nodes.
    assert 0.7 < stability.neighbours_kept(embedding(1), embedding(0)) < 1.4


def test_exact_search_agrees_with_scikit_learn():
    from sklearn.neighbors import NearestNeighbors

    table = embedding().on(GRAPH)[0]
    distances, expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(table).kneighbors()
    rows, cosines = most_similar(table, table, 5, leave_out=np.arange(len(table)))
    assert np.array_equal(rows, expected)
    np.testing.assert_allclose(cosines, 1 - distances, atol=1e-5)
    assert most_similar(table[:1], table[:1], 5, np.array([0]))[0].shape == (1, 0)
