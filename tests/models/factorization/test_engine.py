import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array

from hetvec.graph.hashing import mix
from hetvec.models import sparse
from hetvec.models.device import gpu_count
from hetvec.models.factorization import algebra as algebras
from hetvec.models.factorization.components import normalised
from hetvec.models.factorization.solvers import top_eigenpairs, truncated_svd
from tests.models.factorization.oracles import algebra, cosines, method, planted  # noqa: F401

needs_cuda = pytest.mark.skipif(not gpu_count(), reason="needs a GPU")


def seeds(count):
    return mix(np.arange(count, dtype=np.uint64))


@given(st.integers(0, 30), st.integers(1, 30), st.integers(1, 150), st.floats(0, 1))
def test_the_fused_product_equals_scipys_at_any_width(rows, inner, width, density):
    rng = np.random.default_rng(0)
    matrix = csr_array(rng.normal(size=(rows, inner)) * (rng.random((rows, inner)) < density))
    dense, out, extra = (rng.normal(size=(n, width)).astype("f4") for n in (inner, rows, rows))
    expected = 2 * (matrix @ dense) - out + 0.5 * extra

    sparse.multiply_add(out, matrix, dense, 2, -1, extra, 0.5)

    np.testing.assert_allclose(out, expected, atol=1e-4)


def test_the_number_of_threads_changes_no_byte(monkeypatch):
    monkeypatch.setattr(sparse, "_JOB_WORK", 2**12)
    graph = planted(1200)[0]
    monkeypatch.setattr(algebras.Algebra, "block_entries", 1)
    tables = []
    for threads in "13":
        monkeypatch.setenv("HETVEC_THREADS", threads)
        tables.append(method("prone", dim=16).embed(graph).to_table())
    assert tables[0] == tables[1]


@pytest.mark.parametrize("shape", [(300, 200), (200, 300), (300, 20), (5, 300)])
def test_the_truncated_svd_equals_lapacks(algebra, shape):  # noqa: F811
    # Rows and columns of very different sizes, as around hubs.
    rng = np.random.default_rng(0)
    dense = random_array(shape, density=0.3, rng=rng).toarray()
    dense *= np.outer(*(1 / np.arange(1, size + 1) for size in shape))
    left, values, _ = np.linalg.svd(dense, full_matrices=False)

    found = truncated_svd(csr_array(dense), 8, seeds(shape[1]), algebra=algebra)

    expected = (left * values)[:, :8] @ left[:, :8].T
    np.testing.assert_allclose(found @ found.T, expected, atol=1e-4 * values[0])


@pytest.mark.parametrize("scale", [0, 1])
def test_a_matrix_of_lower_rank_than_asked_for_gains_no_noise(algebra, scale):  # noqa: F811
    dense = scale * np.outer(np.arange(200) % 3, np.arange(200) % 5 - 1.0)
    found = truncated_svd(csr_array(dense), 16, seeds(200), algebra=algebra)
    assert np.sum(found[:, 0] ** 2) == pytest.approx(np.linalg.norm(dense), rel=1e-3)
    assert np.abs(found[:, 1:]).max() <= 1e-3 * np.abs(found).max()


def test_eigenpairs_are_the_algebraically_largest(algebra):  # noqa: F811
    # Bipartite, so that each eigenvalue's negative is one too.
    half = planted(150)[1]
    matrix = normalised(csr_array(np.block([[0 * half, half], [half, 0 * half]])))

    values, vectors = top_eigenpairs([matrix], 12, seeds(300), tolerance=1e-5, algebra=algebra)

    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix.toarray())[::-1][:12], atol=1e-4)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=2e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(12), atol=1e-4)


@pytest.mark.gpu
@needs_cuda
def test_a_gpu_is_used_where_it_gains_and_the_report_says_so(monkeypatch):
    import torch

    from hetvec.models import registry
    from hetvec.models.base import Compute, Embedder
    from hetvec.models.factorization.algebra_gpu import TorchAlgebra

    graph = planted(400)[0]
    auto = registry.create("prone", Embedder, {"dim": 4}, Compute())
    small = auto.embed(graph)
    monkeypatch.setattr(algebras, "_WORTH_A_GPU", 0)
    large = auto.embed(graph)
    assert (small.report["device"], large.report["device"][:6]) == ("cpu", "cuda:0")
    np.testing.assert_allclose(cosines(large.on(graph)[0]), cosines(small.on(graph)[0]), atol=0.01)

    monkeypatch.setattr(TorchAlgebra, "zeros", lambda *_: torch.empty(2**40, device="cuda"))
    crowded = auto.embed(graph)
    assert "ran out of memory" in crowded.report["device"]
    assert crowded.to_table() == small.to_table()
