import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.hashing import fingerprint
from hetvec.tasks.noise import (
    noisy_trials,
    with_added_edges,
    with_deleted_edges,
    with_noisy_features,
)
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import make_graph
from tests.models.neural import described_clinic

some_pairs = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=25)


def pairs(graph):
    return {
        frozenset([(relation.source, source), (relation.target, target)])
        for relation, edges in graph.edges.items()
        for source, target in zip(edges.source.tolist(), edges.target.tolist(), strict=True)
    }


@given(some_pairs, some_pairs, some_pairs, st.sampled_from([0, 0.05, 0.25, 0.5, 1]))
def test_exactly_the_rates_share_of_joined_pairs_changes(within, out, back, rate):
    graph = make_graph({"A": 14, "B": 14}, {"A.R.A": within, "A.S.B": out, "B.T.A": back})
    for edges in graph.edges.values():
        edges.properties["weight"] = pa.array(np.ones(len(edges)))
    rng, before = np.random.default_rng(0), pairs(graph)
    count = math.floor(rate * len(before))
    fewer, more = with_deleted_edges(graph, rate, rng), with_added_edges(graph, rate, rng, graph)
    assert pairs(fewer) <= before and len(before - pairs(fewer)) == count
    assert pairs(more) >= before and len(pairs(more) - before) == count
    assert more.num_edges == graph.num_edges + count
    assert all(len(pair) == 2 for pair in pairs(more) - before)
    assert all(len(x.properties["weight"]) == len(x) for x in more.edges.values())


def test_a_relation_that_is_nearly_complete_gets_what_is_left():
    graph = make_graph({"A": 3, "B": 2}, {"A.R.B": [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)]})
    assert len(pairs(with_added_edges(graph, 1, np.random.default_rng(0), graph))) == 6


def test_each_kind_of_feature_is_perturbed_at_the_rate_and_the_rest_is_not():
    rng, size = np.random.default_rng(0), 2000
    graph = make_graph({"A": size}, {})
    real, bits = rng.normal(0, [1, 100], (size, 2)), rng.random((size, 6)) < 0.1
    words = rng.integers(50, size=(size, 5)).astype(str)
    graph.nodes["A"].properties.update(
        features=pa.array([None, *real[1:].tolist()]),
        bits=pa.array(bits.tolist()),
        size=pa.array(real[:, 1]),
        text=pa.array([" ".join(f"word{x}" for x in row) for row in words]),
        ward=pa.array([f"ward {x}" for x in words[:, 0]]),
        year=pa.array(rng.integers(2000, 2020, size)),
    )
    old = graph.nodes["A"].properties
    new = with_noisy_features(graph, 0.25, rng, FeatureEncoder.fit(graph)).nodes["A"].properties

    assert new["features"][0].as_py() is None and new["year"] == old["year"]
    moved = np.array(new["features"][1:].to_pylist()) - real[1:]
    assert moved.std(axis=0) == pytest.approx([0.25, 25], rel=0.1)
    assert (new["size"].to_numpy() - real[:, 1]).std() == pytest.approx(25, rel=0.1)
    said = np.array([text.replace("word", "").split() for text in new["text"].to_pylist()])
    wards = np.array(new["ward"].to_pylist()) != old["ward"].to_pylist()
    for changed in (np.array(new["bits"].to_pylist()) != bits, said != words, wards):
        assert changed.mean() == pytest.approx(0.25, abs=0.03)


def test_a_seed_fixes_the_copies_and_no_held_out_edge_comes_back():
    trial = prepare(described_clinic(diseases=24), Task(link="TREATS"))
    held_out = pairs(trial.whole) - pairs(trial.graph)
    one, again, other = (
        [noisy.graph for _, noisy in noisy_trials(trial, [0.5], seed)] for seed in (0, 0, 1)
    )
    assert len(one) == 3 and held_out
    for graph, same, different in zip(one, again, other, strict=True):
        assert fingerprint(graph) == fingerprint(same) != fingerprint(different)
        assert not pairs(graph) & held_out
