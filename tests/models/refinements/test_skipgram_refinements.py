"""Oracles for harp, watch-your-step, splitter, monet, bine and multiplex."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import LogisticRegression

from hetvec.errors import InputError, SettingsError
from hetvec.graph.embedding import unit_rows
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Relation
from hetvec.models.adjacency import adjacency
from hetvec.models.folding import fold_in
from hetvec.models.refinements import attention, coarsening, sides
from hetvec.models.refinements.bine import BineConfig
from hetvec.models.refinements.egos import persona_graph
from hetvec.models.refinements.metadata import Metadata
from hetvec.models.walks.corpus import END
from tests.graphs import clinic, make_graph, public_graph
from tests.models.walks import methods

edge_lists = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=1, max_size=40)


def method(name, **settings):
    return methods.method(name, **{"dim": 16, **settings})


def plain(size, pairs):
    return make_graph({"N": size}, {"N.R.N": list(pairs)})


def within(groups, each=8, seed=0):
    """`each` random edges from every node to its own group."""
    rng = np.random.default_rng(seed)
    return [
        (node, other)
        for node, group in enumerate(groups)
        for other in rng.choice(np.flatnonzero(groups == group), each)
        if other != node
    ]


def agreement(vectors, groups):
    """How many nodes are in the group of their nearest node."""
    cosines = unit_rows(vectors) @ unit_rows(vectors).T - 2 * np.eye(len(vectors))
    return np.mean(groups[cosines.argmax(axis=1)] == groups)


@given(edge_lists)
def test_each_level_partitions_the_one_below_and_adds_up_its_weights(pairs):
    matrix = adjacency(plain(12, pairs))
    below = matrix.toarray()
    for groups, coarse in coarsening.hierarchy(matrix, 2):
        members = np.eye(coarse.shape[0])[groups]
        assert len(groups) == len(below) > coarse.shape[0]
        assert set(members.sum(axis=0)) <= {1, 2, 3, 4}
        below = members.T @ below @ members
        np.fill_diagonal(below, 0)
        np.testing.assert_allclose(coarse.toarray(), below)


def test_a_star_halves_at_each_level():
    star = adjacency(plain(1025, ((0, leaf) for leaf in range(1, 1025))))
    assert [len(coarse.indptr) - 1 for _, coarse in coarsening.hierarchy(star, 100)] == [
        512,
        256,
        128,
        64,
    ]


def test_merged_nodes_start_equal_and_already_know_their_group():
    groups = np.arange(400) % 4
    graph, harp = plain(400, within(groups)), method("harp", walks_per_node=5, head_start=False)
    walks = harp.walks(graph)
    model = harp.untrained(graph, walks)
    harp.begin(graph, model, walks)
    merged = coarsening.hierarchy(adjacency(graph), 100)[0][0]
    equal = (model.vectors[:, None] == model.vectors).all(axis=2)
    assert np.array_equal(equal, merged[:, None] == merged)
    leaders = np.unique(merged, return_index=True)[1]
    assert agreement(model.vectors[leaders], groups[leaders]) > 0.95


def test_attention_is_the_best_on_a_grid():
    losses, q = np.array([0.3, 1.1]), np.linspace(-5, 5, 20001)
    # The penalty is least where the two logits add up to zero.
    first = 1 / (1 + np.exp(-2 * q))
    best = first[np.argmin(first * losses[0] + (1 - first) * losses[1] + 0.1 * 2 * q**2)]
    np.testing.assert_allclose(attention.best_attention(losses, 0.1), [best, 1 - best], atol=1e-3)


def test_attention_goes_to_the_distances_that_can_be_predicted():
    rng = np.random.default_rng(0)
    tangle = plain(200, rng.integers(200, size=(500, 2)))
    cliques = plain(200, ((a, b) for a, b in combinations(range(200), 2) if a % 5 == b % 5))
    near, anywhere = (method("watch-your-step", dim=64).embed(g) for g in (tangle, cliques))
    assert sum(near.report["attention"]) == pytest.approx(1, abs=1e-3)
    assert near.report["attention"][0] > 1.5 * near.report["attention"][-1]
    assert anywhere.report["attention"] == pytest.approx([0.2] * 5, abs=0.02)


@pytest.mark.parametrize("dim", [2, 7])
def test_a_vector_against_a_context_is_a_symmetric_score(dim):
    part = method("watch-your-step", dim=dim).embed(plain(4, [(0, 1), (2, 3)])).labels["N"]
    scores = part.vectors @ part.context.T
    assert part.vectors.shape == (4, dim) and scores[0, 1] > scores[0, 2]
    np.testing.assert_allclose(scores, scores.T, atol=1e-5)


@given(edge_lists)
def test_personas_are_the_components_among_a_nodes_neighbours(pairs):
    matrix = adjacency(plain(12, [(0, 1), *((a, b) for a, b in pairs if a != b)]))
    dense, (split, owners) = matrix.toarray(), persona_graph(matrix, 1)
    found = sorted(
        (owner, sorted(owners[np.flatnonzero(row)]))
        for owner, row in zip(owners, split.toarray(), strict=True)
    )
    expected = []
    for node in np.flatnonzero(dense.any(axis=1)):
        around = np.flatnonzero(dense[node])
        count, circles = connected_components(dense[np.ix_(around, around)])
        expected += [(node, list(around[circles == circle])) for circle in range(count)]
    assert found == sorted(expected)
    members = np.eye(12)[owners]
    assert split.nnz == matrix.nnz and np.array_equal(members.T @ split.toarray() @ members, dense)


def test_a_bow_tie_becomes_two_triangles_and_a_star_stays_whole():
    tie = [(0, 1), (0, 2), (1, 2), (0, 3), (0, 4), (3, 4)]
    split, owners = persona_graph(adjacency(plain(9, [*tie, (5, 5), (5, 6), (5, 7), (5, 8)])), 2)
    assert list(owners) == [0, 0, 1, 2, 3, 4, 5, 6, 7, 8]
    assert sorted(np.bincount(connected_components(split)[1])) == [3, 3, 4]


def test_the_karate_club_has_56_personas():
    graph = public_graph("karate_mirrored")
    # Both copies, and one more at each end of the edge that joins them.
    assert len(persona_graph(adjacency(graph), 1)[1]) == 2 * 56 + 2


def test_each_persona_lies_with_its_own_circle_and_the_node_at_their_mean():
    circles = [range(1, 11), range(11, 21), range(21, 26)]
    graph = plain(26, (pair for circle in circles for pair in combinations([0, *circle], 2)))
    embedding = method("splitter").embed(graph)
    facets, vectors = Facets.of(embedding, graph), embedding.on(graph)[0]
    assert list(facets.owners) == [0, 0, 0, *range(1, 26)]
    np.testing.assert_allclose(facets.shares[:3], [0.4, 0.4, 0.2])
    np.testing.assert_allclose(facets.shares[:3] @ facets.vectors[:3], vectors[0], atol=1e-5)
    nearest = 1 + (facets.vectors[:3] @ unit_rows(vectors[1:]).T).argmax(axis=1)
    assert all(node in circle for node, circle in zip(nearest, circles, strict=True))

    def spread(anchor):
        anchored = method("splitter", anchor=anchor, walk_length=5, walks_per_node=200).embed(graph)
        return unit_rows(Facets.of(anchored, graph).vectors[:3]).var(axis=0).sum()

    assert spread(1) < 0.7 * spread(0)


def test_monet_hides_the_property_and_keeps_the_other_structure():
    sides_, topics = np.arange(400) % 2, np.arange(400) // 100
    graph = plain(400, within(sides_) + within(topics))
    graph.nodes["N"].properties["side"] = pa.array(np.array(["left", "right"])[sides_])

    def probe(vectors, classes):
        train = np.arange(400) % 8 < 4
        model = LogisticRegression().fit(vectors[train], classes[train])
        return model.score(vectors[~train], classes[~train])

    blind = method("monet", remove="side", walks_per_node=20).embed(graph).on(graph)[0]
    sighted = method("deepwalk", walks_per_node=20).embed(graph).on(graph)[0]
    np.testing.assert_allclose(np.eye(2)[sides_].T @ blind, 0, atol=1e-3)
    assert probe(sighted, sides_) > 0.95 and probe(blind, sides_) < 0.56
    assert probe(blind, topics) > 0.95


def test_nodes_that_are_placed_later_hide_the_property_too():
    groups, new = np.arange(600) % 3, np.arange(600) < 150
    # Every tenth node is recorded as of another group, so its vector points to its real one.
    recorded = (groups + (np.arange(600) % 10 == 0)) % 3
    graph, monet = plain(600, within(groups)), method("monet", remove="p", walks_per_node=10)
    graph.nodes["N"].properties["p"] = pa.array(recorded)
    live = monet.embed(graph.subgraph({"N": ~new}))

    def explained(embedding):
        vectors = embedding.labels["N"].vectors
        means = np.array([vectors[recorded[new] == value].mean(axis=0) for value in range(3)])
        return means.var(axis=0).sum() / vectors.var(axis=0).sum()

    assert (
        explained(monet.extend(graph, live, new)) < 0.1 < explained(fold_in(graph, live, new, ""))
    )


@pytest.mark.parametrize(
    ("values", "columns"),
    [
        ([3, 7, 9] * 10, np.eye(3)[np.arange(30) % 3]),
        (["a", "b", None] * 10, np.eye(3)[np.arange(30) % 3]),
        ([["a"], ["a", "b"], []] * 10, np.tile([[1, 0], [1, 1], [0, 0]], (10, 1))),
        ([True, False] * 15, np.eye(2)[np.arange(30) % 2]),
        (list(np.arange(30.0) ** 2), np.arange(30.0)[:, None] ** 2),
        ([[x, x % 4] for x in np.arange(30.0)], np.c_[np.arange(30), np.arange(30) % 4]),
    ],
)
def test_the_projection_is_least_squares_and_changes_nothing_twice(values, columns):
    graph = plain(30, [])
    graph.nodes["N"].properties["p"] = pa.array(values)
    metadata = Metadata.of(graph, ["N.p"], np.ones(30, bool))
    table = np.random.default_rng(0).standard_normal((30, 4), np.float32)
    design = np.column_stack([np.ones(30), columns])
    fitted = design @ np.linalg.lstsq(design, table)[0]
    free, explained = table.copy(), table.copy()
    for _ in range(2):
        metadata.remove_from(free)
        metadata.confine(explained)
        np.testing.assert_allclose(free, table - fitted, atol=1e-4)
        np.testing.assert_allclose(explained, fitted, atol=1e-4)


@pytest.mark.parametrize(
    ("remove", "error", "words"),
    [
        ((), SettingsError, "--set remove="),
        ("Disease.lable", SettingsError, "Did you mean 'Disease.label'"),
        ("Disease.name", InputError, "would leave nothing"),
    ],
)
def test_monet_refuses_what_it_cannot_remove(remove, error, words):
    with pytest.raises(error, match=words):
        method("monet", remove=remove).embed(clinic())


def test_bines_walks_stay_on_one_side_stop_at_random_and_favour_hubs():
    pairs = [(user, 0) for user in range(8)] + [(7, 1), (8, 1), (8, 2)]
    graph = make_graph({"User": 9, "Item": 4}, {"User.LIKES.Item": pairs})
    matrix = adjacency(graph)
    corpus = sides.one_side_walks(graph, matrix, BineConfig(), 0)
    walks = corpus.make(0, 5000)
    assert np.array_equal(walks[100:200], corpus.make(100, 100))
    here, there = walks[:, 1:-1].ravel(), walks[:, 2:].ravel()
    assert (matrix @ matrix).toarray()[here, there][there != END].all()
    assert np.mean(there[here != END] == END) == pytest.approx(0.15, abs=0.01)
    left, _, right = np.linalg.svd(matrix.toarray()[:9, 9:])
    hits = np.concatenate([abs(x) / abs(x).max() for x in (left[:, 0], right[0])])
    assert np.bincount(corpus.starts, minlength=13) == pytest.approx(32 * hits, abs=1)


def test_bines_walks_do_not_multiply_where_every_node_is_central():
    pairs = [(user, (user + step) % 1000) for user in range(1000) for step in (0, 1)]
    graph = make_graph({"User": 1000, "Item": 1000}, {"User.LIKES.Item": pairs})
    starts = sides.one_side_walks(graph, adjacency(graph), BineConfig(), 0).starts
    assert np.bincount(starts).tolist() == [4] * 2000


def test_bine_puts_the_two_sides_in_one_space_and_needs_two():
    graph = clinic()
    vectors = method("bine").embed(graph).on(graph)[0]
    best = (vectors[graph.span("Disease")] @ vectors[graph.span("Drug")].T).argmax(axis=1)
    assert np.mean(best % 4 == np.arange(120) % 4) > 0.9
    with pytest.raises(InputError, match="use deepwalk"):
        method("bine").embed(plain(3, [(0, 1), (1, 2)]))


def test_each_layer_has_its_own_groups_and_no_offsets_leave_one_model():
    work, home = np.arange(160) % 4, np.arange(160) // 40
    graph = make_graph({"N": 160}, {"N.WORKS.N": within(work), "N.LIVES.N": within(home)})

    def layers(tie):
        embedding = method("multiplex", tie=tie, walks_per_node=20).embed(graph)
        facets = Facets.of(embedding, graph)
        own = [facets.vectors[facets.codes == facets.names.index(x)] for x in ("WORKS", "LIVES")]
        return embedding.on(graph)[0], *own

    def sorts(vectors, groups):
        cosines = unit_rows(vectors) @ unit_rows(vectors).T
        return cosines[groups[:, None] == groups].mean()

    _, at_work, at_home = layers(0.05)
    assert sorts(at_work, work) > sorts(at_work, home) + 0.2
    assert sorts(at_home, home) > sorts(at_home, work) + 0.2
    shared, at_work, at_home = layers(1)
    np.testing.assert_allclose(at_work, shared, atol=1e-5)
    np.testing.assert_allclose(at_home, shared, atol=1e-5)
    assert min(agreement(shared, work), agreement(shared, home)) > 0.9


@pytest.mark.parametrize(("each", "walks"), [(None, 3 * 40 * 4), (50, 10 * 50 * 4)])
def test_many_layers_share_out_their_walks_by_default(each, walks):
    graph = make_graph({"N": 4}, {f"N.R{layer}.N": [(0, 1), (2, 3)] for layer in range(10)})
    assert method("multiplex", walks_per_node=each).embed(graph).report["walks"] == walks


@pytest.mark.parametrize(
    "name", ["bine", "harp", "monet", "multiplex", "splitter", "watch-your-step"]
)
def test_weights_decide_and_a_graph_without_edges_is_refused(name):
    pairs = np.argwhere(np.ones((40, 40)))
    graph = make_graph({"A": 40, "B": 40}, {"A.R.B": pairs})
    graph.nodes["A"].properties["ward"] = pa.array(np.arange(40) // 20)
    weights = np.where(pairs[:, 0] % 4 == pairs[:, 1] % 4, 50.0, 1)
    graph.edges[Relation("A", "R", "B")].properties["weight"] = pa.array(weights)
    embedder = method(name, **({"remove": "ward"} if name == "monet" else {}))
    assert agreement(embedder.embed(graph).labels["A"].vectors, np.arange(40) % 4) == 1
    graph.edges.clear()
    with pytest.raises(InputError, match="edges"):
        embedder.embed(graph)
