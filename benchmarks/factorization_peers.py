"""Other libraries' ProNE and NetMF. Each gets its input ready made, and only its fit is timed."""

import io
import sys
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import networkx as nx
import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.common import timed
from hetvec.models.adjacency import adjacency

DIM = 128


def module(name, skipped=1):
    """Import a module, but not its first packages' `__init__`, which need pins that conflict."""
    parts = name.split(".")
    for depth in range(1, skipped + 1):
        if (package := ".".join(parts[:depth])) not in sys.modules:
            sys.modules[package] = module_from_spec(find_spec(package))
    return import_module(name)


def nodevectors_prone(graph):
    prone, matrix = module("nodevectors.prone").ProNE, csr_matrix(adjacency(graph))

    def fit():
        start = prone.pre_factorization(matrix, DIM, 0.75)
        return prone.chebyshev_gaussian(matrix, start, DIM, step=10, mu=0.2, theta=0.5)

    return timed(fit)


def cogdl_prone(graph):
    """With its default of 5 terms, which is twice as quick as the paper's 10."""
    prone = module("cogdl.models.emb.prone").ProNE(DIM, 5, 0.2, 0.5)
    matrix = csr_matrix(adjacency(graph))

    def fit():
        start = prone._pre_factorization(matrix, matrix)
        return prone._chebyshev_gaussian(matrix, start, 5, 0.2, 0.5)

    return timed(fit)


def cogdl_netmf(graph):
    netmf = module("cogdl.models.emb.netmf").NetMF(DIM, 10, 256, 1, is_large=True)
    network = nx.from_scipy_sparse_array(adjacency(graph))
    given = SimpleNamespace(to_networkx=lambda: network, num_nodes=graph.num_nodes)
    with redirect_stdout(io.StringIO()):
        return timed(lambda: netmf.forward(given))


def karateclub_netmf(graph, window):
    netmf = module("karateclub.node_embedding.neighbourhood.netmf", 3).NetMF(DIM, order=window)
    network = nx.from_scipy_sparse_array(adjacency(graph))
    seconds = timed(lambda: netmf.fit(network))[1]
    return netmf.get_embedding(), seconds


def pycleora_prone(graph):
    from pycleora import SparseMatrix, algorithms

    (edges,) = graph.edges.values()
    lines = (f"{one} {other}" for one, other in zip(edges.source, edges.target, strict=True))
    matrix = SparseMatrix.from_iterator(lines, "complex::reflexive::node")
    vectors, seconds = timed(lambda: algorithms.embed_prone(matrix, DIM))
    return vectors[np.argsort([int(each) for each in matrix.entity_ids])], seconds


PRONE = {"nodevectors": nodevectors_prone, "CogDL": cogdl_prone, "pycleora": pycleora_prone}
# The graph, the share of its labels to learn from, our method and settings, and the peers.
RACES = [
    ("ppi", 0.5, "prone", {}, PRONE),
    ("blogcatalog", 0.5, "prone", {}, PRONE),
    ("dblp_prone", 0.05, "prone", {}, PRONE),
    ("ppi", 0.5, "netmf", {}, {"CogDL": cogdl_netmf}),
    ("ppi", 0.5, "netmf", {"window": 2}, {"Karate Club": partial(karateclub_netmf, window=2)}),
    (
        "blogcatalog",
        0.5,
        "netmf",
        {"window": 1},
        {"Karate Club": partial(karateclub_netmf, window=1)},
    ),
]
