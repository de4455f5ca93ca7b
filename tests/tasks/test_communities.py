import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score

from hetvec.graph.embedding import Embedding
from hetvec.models.adjacency import adjacency
from hetvec.tasks.communities import finding
from hetvec.tasks.communities.scores import Modularity, nmi
from tests.graphs import make_graph


def one_hot(groups):
    return csr_array(np.eye(5)[groups])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_nmi_is_scikit_learns(pairs):
    found, classes = np.array([*pairs, (0, 0), (0, 1)]).T
    expected = normalized_mutual_info_score(classes, found)
    assert nmi(one_hot(found), one_hot(classes)) == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 1000), st.integers(4, 12))
def test_modularity_is_the_sum_over_pairs_with_other_nodes_as_relays(seed, members):
    rng = np.random.default_rng(seed)
    half = rng.random((12, 12)) * (rng.random((12, 12)) < 0.4)
    half[0, 1] = 1
    dense, shares = half + half.T, rng.dirichlet([0.2] * 3, members)
    weights = dense[:members, :members].copy()
    for relay in dense[members:, :members]:
        weights += (np.outer(relay, relay) - np.diag(relay**2)) / (relay.sum() or 1)
    degrees = weights.sum(axis=1)
    surplus = weights - np.outer(degrees, degrees) / degrees.sum()
    expected = (surplus * (shares @ shares.T)).sum() / degrees.sum()
    found = Modularity(csr_array(dense), np.arange(members))(csr_array(shares))
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_graph_with_no_communities_is_one():
    graph = make_graph({"A": 30}, {"A.R.A": [(0, leaf) for leaf in range(1, 30)]})
    vectors = np.random.default_rng(0).standard_normal((30, 4), np.float32)
    points = finding.Points.of(Embedding.of(graph, vectors, np.ones(30, bool)), None, graph)
    modularity = Modularity(adjacency(graph), points.nodes)
    assert finding.best_partition(points, lambda x: modularity(x.membership()), 0)[0].count == 1


def test_labels_that_lie_apart_share_communities_and_the_silhouette_counts_them():
    graph, groups = make_graph({"A": 120, "B": 60}, {}), np.arange(180) % 6
    noise = np.random.default_rng(0).normal(0, 0.05, (180, 8))
    vectors = np.eye(8)[groups] + 3 * np.eye(8)[np.repeat([6, 7], [120, 60])] + noise
    embedding = Embedding.of(graph, vectors.astype(np.float32), np.ones(180, bool))
    found, _ = finding.best_partition(
        finding.Points.of(embedding, None, graph), finding.silhouette, 0
    )
    assert normalized_mutual_info_score(groups, found.communities) == pytest.approx(1)
