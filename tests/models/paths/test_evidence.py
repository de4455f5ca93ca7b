"""The ranker's features against enumeration, on a graph from which the hidden edges are gone."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array

from hetvec.graph.graph import Relation
from hetvec.models.likeness import Likeness
from hetvec.models.paths import counting
from hetvec.models.paths.companions import PENALTY, Companions
from hetvec.models.paths.counting import Counter
from hetvec.models.paths.kernel import EVERYTHING, NOTHING
from hetvec.models.paths.metapaths import metapaths_between, packed, relation_hops
from hetvec.models.paths.network import Lists, Network
from tests.graphs import make_graph
from tests.models.paths.oracle import GRAPHS, SIZE, walks

SEEDS = st.integers(0, 2**16)


def without_pairs(graph, relation, query, hide):
    edges = graph.edges[relation]
    ends = [(edges.source, edges.target)]
    if relation.source == relation.target:
        ends.append((edges.target, edges.source))
    gone = sum((own == query) & ((other == hide) | (hide == EVERYTHING)) for own, other in ends)
    return graph.with_edges(relation, edges.where(gone == 0))


@given(
    GRAPHS,
    st.sampled_from([Relation("A", "R", "A"), Relation("A", "S", "B")]),
    st.integers(0, SIZE - 1),
    st.sampled_from([NOTHING, EVERYTHING, *range(SIZE)]),
)
def test_a_count_is_the_sum_over_walks_without_the_hidden_edges(graph, ranked, query, hide):
    hops = relation_hops(graph, 0.5)
    metapaths = metapaths_between(hops, "A", ranked.target, 3)
    assume(any(hop.relation == ranked for hop in hops))
    everyone = np.arange(SIZE)
    counter = Counter(packed(hops, ranked, "A", 0.5), dict.fromkeys(metapaths, 1), everyone, 1)
    # The second case shows that the first leaves nothing behind.
    queries, hidden = np.array([(query + 1) % SIZE, query]), np.array([EVERYTHING, hide])
    partners, x = counter.count(queries, hidden, np.tile(everyone, (2, 1)), SIZE)

    column = {tuple(hops[i].arrow for i in path): at for at, path in enumerate(metapaths)}
    expected = np.zeros((SIZE, len(metapaths)))
    for steps, nodes, weight in walks(without_pairs(graph, ranked, query, hide), ("A", query)):
        if nodes[-1][0] == ranked.target and ("A", query) not in nodes[1:]:
            expected[nodes[-1][1], column[tuple(step.arrow for step in steps)]] += weight
    shares = expected / np.maximum(np.linalg.norm(expected, axis=0), 1e-20)
    rows = np.vstack([np.hstack([shares, expected**0.25]), np.zeros(x.shape[2])])
    np.testing.assert_allclose(x[1], rows[partners[1]], rtol=1e-4, atol=1e-6)

    known = graph.matrix(ranked).toarray()
    if ranked.target == "A":
        known += known.T + np.eye(SIZE)
    shortlist = partners[1, SIZE:]
    assert sorted(shortlist[shortlist >= 0]) == np.flatnonzero(known[query] == 0).tolist()


def known_matrix(seed):
    """Query 0 has the partner 0, to hide, and lacks the partners 1 and 2."""
    known = (np.random.default_rng(seed).random((12, 8)) < 0.4).astype(np.float32)
    known[0, :3] = 1, 0, 0
    return known


@given(SEEDS)
def test_companions_are_ridge_regression_without_the_query(seed):
    known = known_matrix(seed)
    gram = known[1:].T @ known[1:]
    weights = np.linalg.solve(gram + PENALTY * np.eye(8), gram)
    companions, query, partners = Companions(csr_array(known)), np.array([0]), np.array([[0, 1, 2]])
    shown = known[0] * (np.arange(8) > 0)

    warm, cold = (companions.scores(query, partners, np.array([x])) for x in (False, True))
    np.testing.assert_allclose(warm[0], (shown @ weights)[:3], atol=1e-5)
    assert not cold.any()
    plain = companions.scores(query, partners[:, 1:])
    np.testing.assert_allclose(plain[0], (known[0] @ weights)[1:3], atol=1e-5)


@given(SEEDS, st.booleans())
def test_cosines_of_a_hidden_partner_are_those_without_its_edge(seed, cold):
    known, rng = known_matrix(seed), np.random.default_rng(seed)
    queries, partners, context = (rng.standard_normal((n, 5), np.float32) for n in (12, 8, 8))
    fewer = known.copy()
    fewer[0, : 8 if cold else 1] = 0

    likeness = Likeness(queries, partners, csr_array(known), context)
    actual = likeness.cosines(np.array([0]), np.array([[0, 1, 2]]), np.array([cold]))
    factors = Likeness(queries, partners, csr_array(fewer), context).factors
    np.testing.assert_allclose(actual, [a[:1] @ b[:3].T for a, b in factors], atol=1e-4)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    offsets = np.where(np.arange(5) == 4, -np.inf, rng.random((6, 5)))
    lists, flat = Lists.of(rng.standard_normal((6, 5, 4)), offsets), rng.standard_normal(15)

    def network(flat):
        return Network(flat[:9].reshape(3, 3), flat[9:12], flat[12:], np.array([0, 0, -np.inf]))

    expected = approx_fprime(flat, lambda flat: network(flat).losses(lists).mean())
    found = network(flat).gradient(lists.x, lists.offsets)
    assert [*found.weights.flat, *found.biases, *found.output] == pytest.approx(expected, abs=1e-5)


def test_a_batch_of_few_rivals_has_on_average_the_sum_of_them_all():
    rng = np.random.default_rng(0)
    x, offsets = rng.standard_normal((1, 120, 1)), rng.random((1, 120))
    lists = Lists(x, offsets, rng.random((1, 119)) + 0.1)
    drawn, weights = map(np.concatenate, zip(*lists.batches(rng), strict=True))
    assert drawn.shape[1] == 32 and (drawn[:, 0] == x[0, 0]).all()
    sums = np.exp(drawn[:, :, 0] + weights).sum(axis=1)
    assert sums.mean() == pytest.approx(np.exp(x[:, :, 0] + offsets).sum(), rel=0.03)


def test_past_its_budget_a_hop_passes_over_the_hub(monkeypatch):
    monkeypatch.setattr(counting, "_MOST_EDGES", 200)
    crowd = [(0, row) for row in range(1, 500)]
    edges = {"A.R.B": [(0, 0)], "A.S.M": [(0, 0), (0, 1)], "M.T.B": [*crowd, (1, 500)]}
    hops = relation_hops(make_graph({"A": 1, "M": 2, "B": 501}, edges), 0.5)
    [path] = [each for each in metapaths_between(hops, "A", "B", 2) if len(each) == 2]
    counter = Counter(packed(hops, Relation("A", "R", "B"), "A", 0.5), {path: 1}, np.zeros(0), 1)
    x = counter.count(np.array([0]), np.array([NOTHING]), np.arange(501)[None], 0)[1]
    assert x[0, 500, 0] > 0 and np.count_nonzero(x[0, :, 0]) == 200
