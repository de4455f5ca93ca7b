"""The contract that every registered embedder inherits."""

import json
from functools import cache

import numpy as np
import pytest

from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from tests.graphs import clinic, make_graph

pytestmark = pytest.mark.parametrize("name", registry.names(Embedder))
GROUPS = np.arange(120) % 4


def embedder(name, seed=0):
    return registry.create(name, Embedder, {"dim": 24}, Compute(seed, "cpu", deterministic=True))


@cache
def fitted(name):
    return embedder(name).embed(clinic())


def diseases(embedding):
    return unit_rows(embedding.on(clinic())[0][:120])


def test_nearest_nodes_share_their_planted_group(name):
    cosines = diseases(fitted(name)) @ diseases(fitted(name)).T - 2 * np.eye(120)
    assert np.mean(GROUPS[cosines.argmax(axis=1)] == GROUPS) > 0.8


def test_a_seed_fixes_the_bytes(name):
    assert embedder(name).embed(clinic()).to_table() == fitted(name).to_table()
    assert embedder(name, seed=1).embed(clinic()).to_table() != fitted(name).to_table()


def test_an_awkward_graph_gives_vectors_that_an_index_accepts(name):
    # A loop, parallel edges, a lone hub, an isolated node, an empty relation and an empty label.
    edges = {"A.R.A": [(0, 0), (0, 1), (0, 1)], "A.S.Hub": [(0, 0), (1, 0), (2, 0)], "A.T.Hub": []}
    graph = make_graph({"A": 4, "Hub": 1, "None": 0}, edges)
    embedding = embedder(name).embed(graph)
    assert len(embedding) + sum(embedding.report["without_vector"].values()) == 5
    assert len(embedding) >= 4
    for part in embedding.labels.values():
        assert (part.vectors.dtype, part.vectors.shape) == (np.float32, (len(part.nodes), 24))
        assert np.isfinite(part.vectors).all() and part.vectors.any(axis=1).all()
    json.dumps(embedding.report, allow_nan=False)


def test_new_nodes_land_among_their_group_in_the_live_space(name):
    graph, new = clinic(), np.arange(120) < 12
    live = embedder(name).embed(graph.subgraph({"Disease": ~new}))
    before = live.to_table().to_pylist()
    added = embedder(name).extend(graph, live, np.arange(graph.num_nodes) < 12)
    assert len(added) == 12
    assert live.to_table().to_pylist() == before
    closest = (diseases(added)[new] @ diseases(live)[~new].T).argmax(axis=1)
    assert np.mean(GROUPS[~new][closest] == GROUPS[new]) > 0.8
