from functools import cache
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from hetvec.graph.embedding import most_similar
from hetvec.models.adjacency import adjacency
from hetvec.models.walks.rings import candidate_pairs, distances, find_rings
from tests.graphs import make_graph
from tests.models.walks.methods import method

# Few enough nodes that every degree has a bin of its own.
SMALL = st.sets(st.sampled_from(list(combinations(range(7), 2))), min_size=1).map(sorted)


def brooms(count):
    """Separate copies of one shape, in which a node's role is ROLES[its row % 8]."""
    shape = np.array([(0, 1), (1, 2), (2, 3), (3, 4), (3, 5), (3, 6), (3, 7), (6, 7)])
    return make_graph({"N": 8 * count}, {"N.R.N": [shape + 8 * copy for copy in range(count)]})


ROLES = np.array([0, 1, 2, 3, 4, 4, 5, 5])


def warp(one, other):
    @cache
    def best(i, j):
        if i < 0 or j < 0:
            return 0 if i == j else np.inf
        (a, m), (b, n) = one[i], other[j]
        cost = ((max(a, b) + 0.5) / (min(a, b) + 0.5) - 1) * max(m, n)
        return cost + min(best(i - 1, j), best(i, j - 1), best(i - 1, j - 1))

    return best(len(one) - 1, len(other) - 1) if one and other else np.inf


@given(SMALL)
def test_distances_are_the_papers(edges):
    matrix = adjacency(make_graph({"N": 7}, {"N.R.N": edges}))
    hops, degrees = shortest_path(matrix, unweighted=True), matrix.sum(axis=1)
    pairs = np.array(list(combinations(range(7), 2)), np.int32)

    def ring(node, k):
        return list(zip(*np.unique(degrees[hops[node] == k], return_counts=True), strict=True))

    expected = np.cumsum([[warp(ring(u, k), ring(v, k)) for u, v in pairs] for k in range(4)], 0)
    np.testing.assert_allclose(distances(find_rings(matrix, 4), pairs), expected, atol=1e-4)


def test_a_huge_hub_costs_its_leaves_one_ring_and_a_few_pairs_each():
    leaves = 40_000
    matrix = adjacency(
        make_graph({"N": leaves + 1}, {"N.R.N": [(0, i + 1) for i in range(leaves)]})
    )
    rings = find_rings(matrix, 3)
    assert rings.counts[1:].sum() == leaves
    pairs = candidate_pairs(rings, np.arange(leaves + 1, dtype=np.int32), seed=0)
    assert len(pairs) < 24 * leaves and np.bincount(pairs.ravel()).min() >= 10


def test_walks_step_by_the_layers_weights_and_climbs():
    graph = make_graph({"N": 5}, {"N.R.N": [(0, 1), (1, 2), (2, 3), (2, 4), (3, 4)]})
    pairs = np.array(list(combinations(range(5), 2)), np.int32)
    weights = np.zeros((2, 5, 5))
    weights[:, *pairs.T] = np.exp(-distances(find_rings(adjacency(graph), 2), pairs))
    weights += weights.swapaxes(1, 2)
    means = weights.sum(axis=(1, 2), keepdims=True) / 20
    odds = np.log(np.e + (weights > means).sum(axis=2))
    up, down = 0.7 * odds[0] / (odds[0] + 1), 0.7 / (odds[1] + 1)
    # The chance that the first step is taken in layer 1.
    high = (up / (0.3 + up + down))[:, None]
    steps = weights / weights.sum(axis=2, keepdims=True)

    walks = method("struc2vec", layers=2, walk_length=2).walks(graph).make(0, 200_000)

    seen = np.bincount(walks @ [5, 1], minlength=25).reshape(5, 5) / 40_000
    np.testing.assert_allclose(seen, (1 - high) * steps[0] + high * steps[1], atol=0.008)


def test_nodes_of_one_role_are_nearest_in_a_fit_and_after_a_refresh():
    graph, fit = brooms(32), method("struc2vec")
    roles, new = np.tile(ROLES, 32), np.arange(256) >= 240
    live = fit.embed(graph.subgraph({"N": ~new}))
    old = live.labels["N"].vectors
    assert (roles[most_similar(old, old, 5, np.arange(240))[0]] == roles[:240, None]).all()
    # The new copies touch no old node, so their neighbours could not place them.
    added = fit.extend(graph, live, new).labels["N"].vectors
    assert (roles[most_similar(added, old, 1)[0][:, 0]] == roles[new]).all()


def test_a_lone_node_with_a_loop_gets_a_vector():
    assert len(method("struc2vec").embed(make_graph({"N": 2}, {"N.R.N": [(0, 0)]}))) == 1
