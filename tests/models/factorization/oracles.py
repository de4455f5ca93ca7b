"""Graphs, devices and dense algebra for the factorisation tests."""

import numpy as np
import pyarrow as pa
import pytest

from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from hetvec.models.device import gpu_count
from hetvec.models.factorization.algebra import CPU
from hetvec.models.factorization.projection import node_seeds
from tests.graphs import make_graph


@pytest.fixture(params=["numba", pytest.param("torch", marks=pytest.mark.gpu)])
def algebra(request):
    if request.param == "numba":
        return CPU
    from hetvec.models.factorization.algebra_gpu import TorchAlgebra

    return TorchAlgebra("cuda" if gpu_count() else "cpu")


def method(name, seed=0, device="cpu", **settings):
    return registry.create(name, Embedder, settings, Compute(seed, device, deterministic=True))


def vectors_by(algebra, name, graph, **settings):
    fit = method(name, **settings)
    return fit.vectors(graph, fit.links(graph), node_seeds(graph), algebra)


def planted(size, groups=4, seed=0):
    """A connected, weighted graph whose node i is in group i % groups, and its dense matrix."""
    rng, rows = np.random.default_rng(seed), np.arange(size)
    chances = np.where((rows[:, None] - rows) % groups, 1 / size, 15 * groups / size)
    joined = np.triu(rng.random((size, size)) < chances, 1) | (rows[:, None] + groups == rows)
    joined[rows[: groups - 1], rows[1:groups]] = True
    weights = rng.uniform(0.5, 2, joined.sum())
    graph = make_graph({"N": size}, {"N.R.N": np.argwhere(joined)})
    next(iter(graph.edges.values())).properties["weight"] = pa.array(weights)
    dense = np.zeros((size, size))
    dense[joined] = weights / weights.mean()
    return graph, dense + dense.T


def cosines(vectors):
    return unit_rows(vectors) @ unit_rows(vectors).T


def svd_vectors(matrix, rank):
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return (left * np.sqrt(values))[:, :rank]


def netmf_matrix(dense, window, negatives=1):
    degrees = dense.sum(axis=1)
    steps = [np.linalg.matrix_power(dense / degrees[:, None], r + 1) for r in range(window)]
    return degrees.sum() / negatives * np.mean(steps, axis=0) / degrees
