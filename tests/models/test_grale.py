from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity

from hetvec.errors import InputError
from hetvec.models import registry
from hetvec.models.base import Builder
from hetvec.models.grale.buckets import Buckets, hyperplane_bits, min_hash
from hetvec.models.grale.fitting import best_edges, learn, points_of
from hetvec.models.grale.method import GraleConfig
from hetvec.models.grale.points import Points
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.graphs import make_graph

TASK = Task(classify="Item.label")


def random_kinds(size, seed=0):
    rng = np.random.default_rng(seed)
    bags = rng.standard_normal((2, size, 12)) * (rng.random((2, size, 12)) < 0.2)
    vectors = rng.standard_normal((size, 5)) * (rng.random((size, 1)) < 0.8)
    return {"a": csr_array(bags[0]), "b": csr_array(bags[1]), "c": vectors, "d": vectors[:, :2]}


def misleading(size=400):
    """One kind of feature follows the classes. Three others follow groups that cut across them."""
    rng, graph = np.random.default_rng(0), make_graph({"Item": size}, {})
    groups = rng.integers(4, size=(4, size))
    for name, group in zip(["telling", "x", "y", "z"], groups, strict=True):
        vectors = np.eye(4)[group] + rng.normal(0, 0.25 if name == "telling" else 0.05, (size, 4))
        graph.nodes["Item"].properties[name] = pa.array(vectors.tolist())
    graph.nodes["Item"].properties["label"] = pa.array(groups[0])
    return graph, groups[0]


def grale(**settings):
    return registry.create("grale", Builder, {"steps": 40, "hashes": 16, **settings})


def test_cosines_match_dense_algebra():
    kinds, pairs = random_kinds(20), np.array(list(combinations(range(20), 2)), np.int32)
    expected = [cosine_similarity(x)[pairs[:, 0], pairs[:, 1]] for x in kinds.values()]
    np.testing.assert_allclose(Points.of(kinds, 20).cosines(pairs).T, expected, atol=1e-6)


def test_a_hyperplane_bit_agrees_with_chance_one_less_angle_over_pi():
    angles, rng = np.array([0, 0.3, 1.2, 2.5]), np.random.default_rng(0)
    table = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(4)])
    codes = np.array([hyperplane_bits(table, 30, rng) for _ in range(300)])
    agreed = 1 - np.bitwise_count(codes ^ codes[:, :1]).mean(axis=0) / 30
    np.testing.assert_allclose(agreed, 1 - angles / np.pi, atol=0.02)


def test_min_hashes_agree_with_the_weighted_jaccard_index():
    bags, rng = csr_array([[1.0, 3, 2, 0], [0, 3, 2, 4], [0, 0, 0, 0]]), np.random.default_rng(0)
    codes = np.array([min_hash(bags, rng) for _ in range(4000)])
    assert np.mean(codes[:, 0] == codes[:, 1]) == pytest.approx(5 / 10, abs=0.03)
    assert (codes[:, 2] == -1).all()


@given(st.integers(1, 60), st.integers(2, 9), st.integers(1, 5), st.integers(0, 99))
def test_a_pair_comes_once_and_a_point_has_few(size, bucket_size, hashes, seed):
    points = Points.of(random_kinds(size, seed), size)
    buckets = Buckets(points, hashes, bucket_size, np.random.default_rng(seed))
    pairs = [frozenset(pair) for job in buckets.jobs() for pair in job().tolist()]
    assert len(set(pairs)) == len(pairs) and all(len(pair) == 2 for pair in pairs)
    assert all(sum(row in x for x in pairs) <= hashes * (bucket_size - 1) for row in range(size))


def test_one_bucket_equals_brute_force_and_scores_are_symmetric():
    trial = prepare(misleading(60)[0], TASK)
    config = GraleConfig(bucket_size=60, neighbours=5, steps=20, threshold=0.4)
    points, rng = points_of(trial.graph, trial.problem, config), np.random.default_rng(0)
    model, _ = learn(points, trial.problem, config, rng)
    edges, scored = best_edges(points, model, config, rng)

    pairs = np.argwhere(np.ones((60, 60))).astype(np.int32)
    with torch.no_grad():
        towers = model.towers(*model.inputs(points))
        cosines = torch.from_numpy(points.cosines(pairs))
        logits = model(towers, torch.from_numpy(pairs), cosines, config.tower_share)
    chances = logits.sigmoid().numpy().reshape(60, 60)
    np.testing.assert_allclose(chances, chances.T, atol=1e-5)
    np.fill_diagonal(chances, 0)
    best = -np.sort(-chances, axis=1)[:, :5]
    assert scored == 60 * 59 // 2
    np.testing.assert_allclose(edges.properties["score"], best[best > 0.4], atol=1e-5)
    np.testing.assert_allclose(chances[edges.source, edges.target], best[best > 0.4], atol=1e-5)


def test_it_learns_which_kind_of_feature_tells_where_nearness_misleads():
    graph, classes = misleading()
    edges = prepare(graph, TASK).fit(grale(neighbours=10)).edges
    columns = graph.nodes["Item"].properties
    near = sum(cosine_similarity(columns[x].to_pylist()) for x in ["telling", "x", "y", "z"])
    nearest = np.argsort(-near, axis=1)[:, 1:11]
    assert np.mean(classes[nearest] == classes[:, None]) < 0.8
    assert np.mean(classes[edges.source] == classes[edges.target]) > 0.9


def test_no_held_out_class_shapes_the_edges():
    graph, classes = misleading(200)
    trial = prepare(graph, TASK)
    fit = trial.fit(grale())

    # Test classes play no part, and validation ones only say when to stop.
    scrambled = np.random.default_rng(0).permutation(classes)
    scrambled[trial.problem.train] = classes[trial.problem.train]
    graph.nodes["Item"].properties["label"] = pa.array(scrambled)
    other = prepare(graph, TASK)
    again = grale().classify(other.graph, replace(other.problem, chosen=fit.chosen))
    assert np.array_equal(again.edges.target, fit.edges.target)
    assert again.edges.properties["score"] == fit.edges.properties["score"]


def test_nodes_with_nothing_to_compare_are_refused():
    graph = make_graph({"Item": 30}, {})
    graph.nodes["Item"].properties["label"] = pa.array([0, 1] * 15)
    with pytest.raises(InputError, match="nothing to compare"):
        prepare(graph, TASK).fit(grale())
