"""The contract that every registered embedder inherits."""

import json
from functools import cache

import numpy as np
import pytest

from hetvec.errors import SettingsError
from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from tests import graphs
from tests.models.needs import SETTINGS, with_every_property

NAMES = registry.names(Embedder)
every = pytest.mark.parametrize("name", NAMES)
by_neighbourhood = pytest.mark.parametrize(
    "name", [name for name in NAMES if registry.lookup(name).near_means == "neighbourhood"]
)
GROUPS = np.arange(120) % 4


@cache
def clinic():
    return with_every_property(graphs.clinic())


def embedder(name, seed=0):
    settings = {"dim": 24, **SETTINGS.get(name, {})}
    return registry.create(name, Embedder, settings, Compute(seed, "cpu", deterministic=True))


@cache
def fitted(name):
    return embedder(name).embed(clinic())


def diseases(embedding):
    return unit_rows(embedding.on(clinic())[0][:120])


@by_neighbourhood
def test_nearest_nodes_share_their_planted_group(name):
    cosines = diseases(fitted(name)) @ diseases(fitted(name)).T - 2 * np.eye(120)
    assert np.mean(GROUPS[cosines.argmax(axis=1)] == GROUPS) > 0.8


@every
def test_a_seed_fixes_the_bytes(name):
    assert embedder(name).embed(clinic()).to_table() == fitted(name).to_table()


def test_another_seed_gives_other_vectors():
    other = embedder("metapath2vec", seed=1).embed(clinic())
    assert other.to_table() != fitted("metapath2vec").to_table()


@every
def test_an_awkward_graph_gives_vectors_that_an_index_accepts(name):
    # A loop, parallel edges, a lone hub, an isolated node, an empty relation and an empty label.
    edges = {"A.R.A": [(0, 0), (0, 1), (0, 1)], "A.S.Hub": [(0, 0), (1, 0), (2, 0)], "A.T.Hub": []}
    graph = with_every_property(graphs.make_graph({"A": 4, "Hub": 1, "None": 0}, edges))
    embedding = embedder(name).embed(graph)
    assert len(embedding) + sum(embedding.report["without_vector"].values()) == 5
    assert len(embedding) >= 4
    for part in embedding.labels.values():
        assert (part.vectors.dtype, part.vectors.shape) == (np.float32, (len(part.nodes), 24))
        assert np.isfinite(part.vectors).all() and part.vectors.any(axis=1).all()
    json.dumps(embedding.report, allow_nan=False)


@by_neighbourhood
def test_new_nodes_land_among_their_group_in_the_live_space(name):
    graph, new = clinic(), np.arange(120) < 12
    live = embedder(name).embed(graph.subgraph({"Disease": ~new}))
    before = live.to_table().to_pylist()
    added = embedder(name).extend(graph, live, np.arange(graph.num_nodes) < 12)
    assert len(added) == 12
    assert live.to_table().to_pylist() == before
    closest = (diseases(added)[new] @ diseases(live)[~new].T).argmax(axis=1)
    assert np.mean(GROUPS[~new][closest] == GROUPS[new]) > 0.8


def test_a_negative_seed_is_refused():
    with pytest.raises(SettingsError, match="seed must be 0 or more, not -1"):
        Compute(seed=-1)
