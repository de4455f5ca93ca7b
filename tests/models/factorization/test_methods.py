"""Each method beside its formula in dense float64, and all of them on awkward graphs."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.linalg import expm
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.embedding import unit_rows
from hetvec.graph.folder import write_graph
from hetvec.models.factorization import cooccurrence, netmf
from hetvec.models.factorization.components import Component
from hetvec.models.factorization.projection import node_seeds, random_table
from hetvec.models.factorization.sparsifier import sampled_half
from hetvec.models.factorization.spectral import propagate
from tests.graphs import clinic, make_graph
from tests.models.factorization.oracles import (
    algebra,  # noqa: F401
    cosines,
    method,
    netmf_matrix,
    planted,
    svd_vectors,
    vectors_by,
)

NAMES = ["fastrp", "hypergraph-spectral", "netmf", "netsmf", "prone", "signed-spectral"]
every = pytest.mark.parametrize("name", NAMES)
GRAPH, DENSE = planted(300)
DEGREES = DENSE.sum(axis=1)


def filtered(vectors, mu, theta):
    eye = np.eye(len(DENSE))
    shifted = (1 - mu) * eye - (DENSE + eye) / (DEGREES + 1)[:, None]
    band = expm(-theta * (shifted @ shifted / 2 - eye))
    return svd_vectors((DENSE + eye) @ (vectors - band @ vectors), vectors.shape[1])


@pytest.mark.parametrize(("mu", "theta"), [(0.2, 0.5), (0, 4), (1, 5)])
def test_spectral_propagation_is_the_matrix_exponential(algebra, mu, theta):  # noqa: F811
    start = np.random.default_rng(0).normal(size=(300, 20))
    found = propagate(csr_array(DENSE), start, mu, theta, algebra=algebra)[0]
    np.testing.assert_allclose(found @ found.T, cosines(filtered(start, mu, theta)), atol=5e-4)


def test_prone(algebra):  # noqa: F811
    walk = DENSE / DEGREES[:, None]
    noise = walk.sum(axis=0) ** 0.75
    matrix = np.log(walk / (noise / noise.sum()), where=DENSE > 0, out=0 * walk)
    expected = filtered(unit_rows(svd_vectors(matrix, 4)), 0.2, 0.5)
    found = vectors_by(algebra, "prone", GRAPH, dim=4, iterations=10, mu=0.2, theta=0.5)
    np.testing.assert_allclose(found @ found.T, cosines(expected), atol=1e-3)


def test_fastrp(algebra):  # noqa: F811
    table = np.trunc(1.5 * random_table(node_seeds(GRAPH), 40))
    assert [np.mean(table == x) for x in (-1, 0, 1)] == pytest.approx([1 / 6, 2 / 3, 1 / 6], 0.1)
    table, expected = table * np.count_nonzero(DENSE, axis=1)[:, None] ** -0.5, 0
    for weight in (0.5, 0, 2):
        table = unit_rows(DENSE @ table)
        expected += weight * table
    settings = {"iteration_weights": [0.5, 0, 2], "normalization_strength": -0.5}
    np.testing.assert_allclose(
        vectors_by(algebra, "fastrp", GRAPH, dim=40, **settings), expected, atol=1e-5
    )


@pytest.mark.parametrize("window", [1, 2, 5])
@pytest.mark.parametrize("kept", [0, 2**29])
def test_netmf_with_a_small_window(algebra, window, kept, monkeypatch):  # noqa: F811
    monkeypatch.setattr(cooccurrence, "KEPT_BYTES", kept)
    expected = svd_vectors(np.log(netmf_matrix(DENSE, window, 2).clip(1)), 4)
    settings = {"dim": 4, "window": window, "negatives": 2, "exact": True, "iterations": 10}
    found = vectors_by(algebra, "netmf", GRAPH, **settings)
    np.testing.assert_allclose(found @ found.T, cosines(expected), atol=1e-3)


def test_netmf_with_a_large_window(algebra):  # noqa: F811
    values, vectors = np.linalg.eigh(DENSE / np.sqrt(np.outer(DEGREES, DEGREES)))
    values, half = values[-4:], vectors[:, -4:] / np.sqrt(DEGREES)[:, None]
    gains = np.mean([values**step for step in range(1, 11)], axis=0)
    expected = svd_vectors(np.log((DEGREES.sum() * (half * gains) @ half.T).clip(1)), 4)
    found = vectors_by(algebra, "netmf", GRAPH, dim=4, rank=4)
    np.testing.assert_allclose(found @ found.T, cosines(expected), atol=1e-3)


def test_netmf_refuses_too_many_connected_nodes_unless_it_is_linear():
    size = netmf.MOST_NODES + 1
    star = make_graph({"N": size}, {"N.R.N": np.arange(size).repeat(2).reshape(-1, 2) * [0, 1]})
    with pytest.raises(InputError, match=r"at most 40,000.*Use netsmf"):
        method("netmf").embed(star)
    assert len(method("netmf", window=1, dim=4).embed(star)) == size


def test_netsmfs_sample_nears_netmfs_matrix_as_the_root_of_its_size():
    graph, dense = planted(40)
    part = Component(np.arange(40), csr_array(dense.astype(np.float32)), node_seeds(graph))
    errors = []
    for walks in (400, 40_000):
        half = sampled_half(part, walks, 3, 0.5).toarray()
        errors.append(np.std(np.exp(half + half.T) - netmf_matrix(dense, 3, 0.5).clip(1)))
    assert errors[1] < 0.05 and errors[0] / errors[1] == pytest.approx(10, rel=0.25)


def test_netsmf_nears_netmf(algebra):  # noqa: F811
    expected = svd_vectors(np.log(netmf_matrix(DENSE, 10).clip(1)), 4)
    found = vectors_by(algebra, "netsmf", GRAPH, dim=4)
    np.testing.assert_allclose(found @ found.T, cosines(expected), atol=0.03)


def two_camps(column):
    ((relation, edges),) = GRAPH.edges.items()
    camps = np.random.default_rng(0).choice([-1, 1], 300)
    signs, weights = camps[edges.source] * camps[edges.target], edges.properties["weight"]
    columns = {"weight": weights, column: pa.array(signs * weights.to_numpy())}
    return GRAPH.with_edges(relation, replace(edges, properties=columns)), camps


@pytest.mark.parametrize("column", ["sign", "weight"])
def test_the_first_signed_eigenvector_splits_a_balanced_graph(algebra, column):  # noqa: F811
    graph, camps = two_camps(column)
    found = vectors_by(algebra, "signed-spectral", graph, dim=4)
    assert abs(np.sign(found[:, 0]) @ camps) == 300
    # Turning one camp round leaves the graph without signs.
    plain = vectors_by(algebra, "signed-spectral", GRAPH, dim=4)
    np.testing.assert_allclose(cosines(found * camps[:, None]), cosines(plain), atol=1e-3)


def test_a_new_node_lands_opposite_its_foes_and_a_mistyped_sign_is_refused():
    (graph, camps), new = two_camps("weight"), np.arange(300) < 20
    signed = method("signed-spectral", dim=4)
    live = signed.embed(graph.subgraph({"N": ~new}))
    vectors = live.on(graph)[0] + signed.extend(graph, live, new).on(graph)[0]
    assert abs(np.sign(vectors[:, 0]) @ camps) == 300
    with pytest.raises(InputError, match="Unknown edge property 'sing'"):
        method("signed-spectral", sign="sing").embed(graph)


def test_hypergraph_vectors_span_thetas_top_eigenvectors(algebra, monkeypatch):  # noqa: F811
    rng = np.random.default_rng(0)
    groups = rng.random((200, 60)) < np.where(
        (np.arange(200)[:, None] - np.arange(60)) % 4, 0.01, 0.3
    )
    pairs = [(i, i + 4) for i in range(196)]
    edges = {"V.IN.E": np.argwhere(groups), "V.NEXT.V": pairs, "E.IGNORED.E": [(0, 1)]}
    graph = make_graph({"V": 200, "E": 60}, edges)
    incidence = np.hstack([groups, np.eye(200)[pairs].sum(axis=1).T])
    scaled = incidence / np.sqrt(np.outer(incidence.sum(axis=1), incidence.sum(axis=0)))
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    monkeypatch.setattr("hetvec.models.factorization.solvers._FADING", 0)

    found = vectors_by(algebra, "hypergraph-spectral", graph, dim=4, hyperedges="E")

    expected = (vectors * np.sqrt(values.clip(0)))[:, -4:]
    expected = np.vstack([expected, scaled[:, :60].T @ expected])
    np.testing.assert_allclose(found @ found.T, cosines(expected), atol=0.01)


def test_hyperedges_are_by_default_the_labels_that_no_edge_ends_at():
    assert method("hypergraph-spectral", dim=4).embed(clinic()).report["hyperedges"] == ["Drug"]
    for labels, message in [("Drugs", "Did you mean 'Drug'"), ([*clinic().nodes], "every label")]:
        with pytest.raises(InputError, match=message):
            method("hypergraph-spectral", hyperedges=labels).embed(clinic())


@every
def test_among_more_components_than_dimensions_each_keeps_its_own_structure(name):
    # Two large components, 50 triangles, a lone loop and an isolated node.
    large = np.argwhere(np.triu(DENSE))
    triangles = [(600 + i, 600 + i // 3 * 3 + (i + 1) % 3) for i in range(150)]
    graph = make_graph({"N": 752}, {"N.R.N": [*large, *large + 300, *triangles, (750, 750)]})
    homes = np.concatenate(
        [np.arange(600) % 4 + np.arange(600) // 300 * 4, 8 + np.arange(150) // 3]
    )

    vectors, found = method(name, dim=32).embed(graph).on(graph)

    assert found.tolist() == vectors.any(axis=1).tolist() == [True] * 751 + [False]
    nearest = (cosines(vectors[:750]) - 2 * np.eye(750)).argmax(axis=1)
    assert np.mean(homes[nearest] == homes) > 0.98


SHAPES = {
    "no edge": [],
    "loop": [(0, 0)],
    "pair": [(0, 1)],
    "star": [(0, i) for i in range(1, 500)],
    "path": [(i, i + 1) for i in range(499)],
    "clique": np.argwhere(np.tri(120, k=-1)),
}


@every
@pytest.mark.parametrize("dim", [1, 24])
def test_every_linked_node_of_a_degenerate_graph_gets_a_vector(name, dim):
    for shape, edges in SHAPES.items():
        graph = make_graph({"N": 500}, {"N.R.N": edges})
        embedding = method(name, dim=dim).embed(graph)
        assert len(embedding) == len(np.unique(edges)), shape
        for part in embedding.labels.values():
            assert np.isfinite(part.vectors).all() and part.vectors.any(axis=1).all(), shape


@every
def test_a_node_whose_edges_weigh_almost_nothing_gets_a_vector(name):
    ((relation, edges),) = GRAPH.edges.items()
    weights = np.choose(edges.source.clip(max=2), [1e-300, 1e-40, 1])
    graph = GRAPH.with_edges(relation, replace(edges, properties={"weight": pa.array(weights)}))
    vectors = method(name, dim=8).embed(graph).on(graph)[0]
    assert np.isfinite(vectors).all() and vectors.any(axis=1).all()


@every
def test_the_order_of_the_rows_does_not_matter(name):
    ((relation, edges),), order = GRAPH.edges.items(), np.random.default_rng(0).permutation(300)
    rows = np.argsort(order).astype(np.int32)
    moved = replace(edges, source=rows[edges.source], target=rows[edges.target])
    shuffled = replace(GRAPH, nodes={"N": GRAPH.nodes["N"].take(order)}, edges={relation: moved})
    # NetSMF's walks pick neighbours by position, so only its clear dimensions must agree.
    settings, tolerance = ({"dim": 4}, 0.05) if name == "netsmf" else ({"dim": 16}, 2e-3)
    one, other = (method(name, **settings).embed(g).on(GRAPH)[0] for g in (GRAPH, shuffled))
    np.testing.assert_allclose(cosines(one), cosines(other), atol=tolerance)


def test_on_the_cpu_no_method_loads_torch(tmp_path):
    write_graph(clinic(), tmp_path / "graph")
    code = f"""
import sys, hetvec
for name in {NAMES}:
    settings = {{"dim": 8, "spectral_propagation": True}}
    hetvec.embed(name, sys.argv[1], settings=settings, device="cpu")
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "graph"], check=True)
