import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.embedding import Embedding
from hetvec.models.adjacency import adjacency
from hetvec.models.folding import fold_in
from tests.graphs import make_graph

pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 5)), max_size=12)


@given(pairs, pairs)
def test_the_matrix_adds_up_every_edge_in_both_directions(within, across):
    listed = {"A.R.A": [edge[:2] for edge in within], "A.S.B": [edge[:2] for edge in across]}
    graph = make_graph({"A": 4, "B": 4}, listed)
    weights = np.array([edge[2] for edge in across], float)
    list(graph.edges.values())[1].properties["weight"] = pa.array(weights)
    expected = np.zeros((8, 8))
    for source, target, _ in within:
        expected[source, target] += 1
        expected[target, source] += source != target
    for source, target, weight in across:
        expected[[source, 4 + target], [4 + target, source]] += weight / (weights.mean() or 1)

    matrix = adjacency(graph)

    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-6)
    assert matrix.dtype == np.float32 and matrix.data.all() and matrix.has_sorted_indices


def test_a_chain_of_new_nodes_follows_its_one_anchor_and_an_island_gets_nothing():
    graph = make_graph({"A": 6}, {"A.R.A": [(0, 1), (1, 2), (2, 3), (4, 5)]})
    changed = np.arange(6) > 0
    live = Embedding.of(graph, np.tile(np.float32([3, 4]), (6, 1)), ~changed)

    vectors, found = fold_in(graph, live, changed, "").on(graph)

    assert found.tolist() == [False, True, True, True, False, False]
    np.testing.assert_allclose(vectors[found], [[3, 4]] * 3, rtol=1e-6)
