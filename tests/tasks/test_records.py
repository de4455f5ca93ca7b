"""Counts over records against plain Python, and the order against the plain ones."""

from collections import Counter
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from hetvec.errors import InputError
from hetvec.graph.hashing import node_keys
from hetvec.tasks.records import counts, order
from hetvec.tasks.records.best import best_pairs, by_count, by_ratio, ranked
from hetvec.tasks.records.changes import KINDS, find_changes
from hetvec.tasks.records.counts import Records, measures
from hetvec.tasks.records.joins import find_join
from tests.graphs import make_graph, public_graph
from tests.visits import visits, with_pairs

EDGES = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 5)), min_size=1, max_size=40)


def records_of(graph, *labels):
    return Records.of(graph, find_join(graph, *labels))


def listed(pairs):
    return list(zip(*(column.tolist() for column in pairs[:3]), strict=True))


@given(EDGES, EDGES, st.sampled_from("AB"), st.sampled_from([0, 12, 10**6]), st.integers(1, 7))
def test_counts_are_exact_however_few_records_can_be_listed(first, second, target, limit, top_k):
    graph = make_graph({"R": 8, "A": 6, "B": 6}, {"R.X.A": first, "R.Y.B": second})
    other = first if target == "A" else second
    truth = Counter(
        (a, b)
        for (r, a), (s, b) in product(set(first), set(other))
        if r == s and (target == "B" or a != b)
    )
    with patch.object(counts, "MOST_TRIPLES", limit), patch.object(counts, "_BLOCK", 5):
        records = records_of(graph, "A", target, "R")
        found = listed(best_pairs(records, by_count, top_k))
        every = np.array([x for x in product(range(6), repeat=2) if target == "B" or x[0] != x[1]])
        assert records.counts(*every.T).tolist() == [truth[a, b] for a, b in every]

    assert all(truth[a, b] == count > 0 for a, b, count in found) and len(set(found)) == len(found)
    assert {a for a, _, _ in found} == {a for a, _ in truth}
    for source in range(6):
        own = [count for a, _, count in found if a == source]
        best = sorted((count for (a, _), count in truth.items() if a == source), reverse=True)
        assert own == (sorted(own)[::-1][:top_k] if records.outsize.total else best[:top_k])
    total = len({r for r, _ in first + other})
    for a, b, count in found:
        both = len({r for r, x in first if x == a}) * len({r for r, x in other if x == b})
        assert records.expected(a, b) == pytest.approx(both / total)
        assert len(records.behind(a, b)) == count


def test_a_record_of_ten_billion_pairs_is_counted_and_decides_nothing():
    size, rows = 100_000, np.arange(100_000)
    small = [(record, record % 50) for record in range(1, 500)]
    edges = np.vstack([np.column_stack([0 * rows, rows]), small])
    graph = make_graph({"R": 500, "A": size, "B": size}, {"R.X.A": edges, "R.Y.B": edges})
    records = records_of(graph, "A", "B")
    pairs = best_pairs(records, order.learn_order(records, node_keys(graph, "R")), 3)
    assert np.bincount(pairs.source).tolist() == [3] * size
    assert listed(pairs)[3:150:3] == [(row, row, 11) for row in range(1, 50)]


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9, width=32))), st.integers(1, 5))
def test_ranking_sorts_scores_of_either_sign(rows, top_k):
    source, scores = np.array(rows).reshape(-1, 2).T
    places, ranks = ranked(source.astype(int), scores, top_k)
    expected = [
        (each, rank, score)
        for each in range(4)
        for rank, score in enumerate(sorted(scores[source == each], reverse=True)[:top_k])
    ]
    assert list(zip(source[places], ranks, scores[places], strict=True)) == expected


def test_the_interval_is_that_of_the_gamma_posterior():
    count, expected = np.array([0, 1, 40]), np.array([2.0, 0.01, 10.0])
    found, posterior = measures(count, expected), gamma(count + 0.5, scale=1 / (expected + 0.5))
    np.testing.assert_allclose(found["ratio"], posterior.mean())
    np.testing.assert_allclose([found["ratio_low"], found["ratio_high"]], posterior.interval(0.95))


@pytest.mark.parametrize("labels", [("Author", "Keyword"), ("Keyword", "Keyword")])
def test_the_learned_order_beats_both_plain_ones_on_real_papers(labels):
    graph = public_graph("ieee_vis")
    scores = order.held_out_scores(records_of(graph, *labels), node_keys(graph, "Paper"))
    assert scores["learned"].mean() > max(scores["count"].mean(), scores["ratio"].mean()) + 0.03


def test_the_learned_order_finds_what_goes_together_beneath_what_is_popular():
    graph = visits()
    records = records_of(graph, "Symptom", "Drug")
    learned = order.learn_order(records, node_keys(graph, "Visit"))

    def planted(by):
        return sum(b // 2 == a for a, b, _ in listed(best_pairs(records, by, 2)) if a < 20)

    assert planted(learned) >= max(planted(by_ratio), 36) > planted(by_count) - 4


def test_the_order_that_is_scored_never_sees_the_test_records():
    graph = visits(400)
    records, keys = records_of(graph, "Symptom", "Drug"), node_keys(graph, "Visit")
    with (
        patch.object(order, "learn_order", wraps=order.learn_order) as learn,
        patch.object(order.Replay, "of", wraps=order.Replay.of) as replay,
    ):
        order.held_out_scores(records, keys)
    tested, *folds = (call.args for call in replay.call_args_list)
    seen = [learn.call_args.args[0], tested[0], *(part for fold in folds for part in fold[:2])]
    assert tested[1].total > 50 and not any((x.used & tested[1].used).any() for x in seen)


def test_changes_are_new_risen_or_vanished_beyond_chance():
    histories = {0: (0, 2), 1: (4, 20), 2: (9, 0), 3: (20, 22), 4: (2, 0), 5: (0, 1), 6: (1, 3)}
    edges = [
        (100 * late + number, row)
        for row, both in histories.items()
        for late, size in enumerate(both)
        for number in range(size)
    ]
    anchor = [(record, 0) for record in range(200)]
    graph = make_graph({"R": 200, "A": 1, "B": 7}, {"R.X.A": anchor, "R.Y.B": edges})
    late = np.arange(200) >= 100
    found = find_changes(records_of(graph, "A", "B"), ~late, late, 2, False)
    assert [(KINDS[kind], *rest) for kind, _, *rest in zip(*found, strict=True)] == [
        ("new", 0, 0, 2, 0),
        ("risen", 1, 4, 20, 4),
        ("vanished", 2, 9, 0, 9),
    ]


def test_records_are_found_in_the_schema_and_may_reach_one_label_through_another():
    graph = with_pairs(visits(100), "Drug.STOCKED_IN.Ward", [(row, row % 2) for row in range(60)])
    graph = with_pairs(graph, "Visit.STOPPED.Drug", [(0, 0)])
    assert find_join(graph, "Drug", "Drug").through == "Visit"
    assert len(find_join(graph, "Drug", "Symptom").to_source) == 2
    assert str(find_join(graph, "Drug", "Symptom", via=["STOPPED"])) == (
        "Drug <-STOPPED- Visit -NOTED-> Symptom"
    )
    with pytest.raises(InputError) as refusal:
        find_join(graph, "Symptom", "Ward")
    assert "Symptom <-NOTED- Visit <-GIVEN_AT- Drug -STOCKED_IN-> Ward" in str(refusal.value)
    assert "--through Visit" in str(refusal.value)
    assert records_of(graph, "Symptom", "Ward", "Visit").targets.shape == (100, 2)
    with pytest.raises(InputError, match=r"(?s)No path.*Symptom <-NOTED- Visit -DIAGNOSED->"):
        find_join(graph, "Symptom", "Outcome")
