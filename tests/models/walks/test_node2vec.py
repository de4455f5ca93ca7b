import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from hetvec.models.walks.second_order import second_order_walks
from tests.graphs import make_graph
from tests.models.walks.methods import method

BIASES = st.sampled_from([0.01, 0.25, 1, 3, 100])


def test_the_step_after_an_edge_goes_back_across_and_away_by_p_and_q():
    t, v, a, b = range(4)
    graph = make_graph({"N": 4}, {"N.R.N": [(t, v), (t, a), (v, a), (v, b)]})
    walks = method("node2vec", p=2, q=0.5, walk_length=3).walks(graph).make(0, 200_000)
    after = walks[(walks[:, 0] == t) & (walks[:, 1] == v), 2]
    np.testing.assert_allclose(
        np.bincount(after) / len(after), np.array([1, 0, 2, 4]) / 7, atol=0.01
    )


@given(st.integers(0, 999), st.booleans(), BIASES, BIASES)
def test_every_step_has_its_exact_chance(seed, weighted, p, q):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((6, 6)) < 0.5) * (rng.integers(1, 4, (6, 6)) if weighted else 1)
    upper[0, 1] = 1
    dense = np.maximum(upper, upper.T).astype(np.float32)
    walks = second_order_walks(csr_array(dense), 4, p, q, seed).make(0, 20_000)
    triples = np.ravel_multi_index(np.vstack([walks[:, :3], walks[:, 1:]]).T, (6, 6, 6))
    counts = np.bincount(triples, minlength=216).reshape(6, 6, 6)
    for before, here in np.argwhere(counts.any(axis=2)):
        bias = np.where(np.arange(6) == before, 1 / p, np.where(dense[before], 1, 1 / q))
        expected = counts[before, here].sum() * bias * dense[here] / (bias @ dense[here])
        assert (
            abs(counts[before, here] - expected) <= 5 * np.sqrt(expected) + 3 * (expected > 0)
        ).all()


@pytest.mark.parametrize(("p", "q", "back"), [(1, 2, 0), (0.01, 100, 0.0909)])
def test_a_hub_needs_no_table_for_each_edge(p, q, back):
    # Such tables would have ten billion entries.
    graph = make_graph({"N": 100_001}, {"N.R.N": [(0, leaf) for leaf in range(1, 100_001)]})
    walks = method("node2vec", p=p, q=q, walk_length=3).walks(graph).make(0, 5000)
    assert np.mean(walks[:, 0] == walks[:, 2]) == pytest.approx(back, abs=0.015)
