"""The flow on vectors with no context or warm start, vectors of roles, and propagated ones."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.connectors.database.load import load
from hetvec.errors import SettingsError
from hetvec.flows.store.runs import HeldError, open_run
from hetvec.flows.vectors.stability import same_space
from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute, Embedder
from hetvec.models.factorization.spectral import propagate
from tests.flows.pipelines import (
    QUICK,
    no_workers,  # noqa: F401
    rewired,
    run_once,
    vectors_in,
    vectors_of,
)
from tests.graphs import clinic

pytestmark = pytest.mark.usefixtures("no_workers")
GRAPH = clinic(diseases=200, groups=10)
PROPAGATED = {**QUICK, "spectral_propagation": True}


@pytest.fixture
def run_on(tmp_path):
    def run(graph, **keys):
        hetvec.write_graph(graph, tmp_path / "graph")
        return run_once(graph=tmp_path / "graph", **keys)

    return run


def embedder(name, settings):
    return registry.create(name, Embedder, settings, Compute(device="cpu", deterministic=True))


def test_methods_lists_a_line_each_and_describes_one():
    def printed(*arguments):
        return CliRunner().invoke(app, ["methods", *arguments], catch_exceptions=False).stdout

    assert all(f"\n  {name} " in printed() for name in registry.names())
    assert "dim=" not in printed()
    assert "window=10 " in printed("netmf") and "spectral_propagation=false" in printed("netmf")
    assert [each["name"] for each in json.loads(printed("prone", "--json"))] == ["prone"]
    with pytest.raises(SettingsError, match="Did you mean 'prone'"):
        printed("prnoe")


def test_a_factorisation_is_gated_and_rotated_into_the_live_space(run_on):
    keys = {"method": "prone", "settings": {"dim": 16}}
    first, second = run_on(GRAPH, **keys), run_on(rewired(GRAPH, 0.02), **keys)
    assert first.scores[0].value > 2 * first.scores[0].baseline
    assert second.reports["stability"]["start"] == "rotated"
    assert same_space(open_run(second.id).embedding(), open_run(first.id).embedding())
    with pytest.raises(HeldError):
        run_on(GRAPH, method="prone", settings={"dim": 1})


def test_roles_are_not_judged_by_held_out_edges(run_on):
    for graph in (GRAPH, rewired(GRAPH, 0.02)):
        record = run_on(graph, method="struc2vec")
        assert (record.status, record.scores) == ("complete", [])
        assert "roles" in record.reports["evaluate"]["note"]


def test_propagation_follows_any_embedder_and_is_recorded_only_if_asked_for():
    plain = embedder("deepwalk", QUICK).embed(GRAPH).on(GRAPH)[0]
    result = hetvec.embed("deepwalk", GRAPH, settings=PROPAGATED, deterministic=True)
    expected = propagate(adjacency(GRAPH), plain)[0]
    np.testing.assert_allclose(result.embedding.on(GRAPH)[0], expected, atol=1e-5)
    assert result.record.config["settings"].items() >= PROPAGATED.items()
    assert (
        embedder("deepwalk", {"spectral_propagation": False}).config
        == embedder("deepwalk", {}).config
    )
    with pytest.raises(SettingsError, match="monet cannot take spectral_propagation"):
        embedder("monet", PROPAGATED)


def test_compare_propagates_the_methods_that_it_is_told_to():
    def scores(settings):
        task = {"classify": "Disease.label", "seeds": 1, "settings": {"dim": 4, **settings}}
        return hetvec.compare(["fastrp"], GRAPH, **task)["mean"].to_pylist()

    assert scores({"fastrp.spectral_propagation": True}) != scores({})


def test_a_propagated_run_starts_warm_from_the_embedders_own_tables(run_on):
    keys = {"settings": PROPAGATED, "deterministic": True, "gate": {"evaluate": False}}
    later = rewired(GRAPH, 0.02)
    first, second = run_on(GRAPH, **keys), run_on(later, **keys)
    plain = embedder("metapath2vec", QUICK)
    graphs = [open_run(record.id).graph() for record in (first, second)]
    own = plain.embed(graphs[1], plain.embed(graphs[0])).on(later)[0]

    found = open_run(second.id).embedding()
    np.testing.assert_allclose(found.on(later)[0], propagate(adjacency(later), own)[0], atol=1e-4)
    assert same_space(found, open_run(first.id).embedding())
    # Without the option, the published tables are not those that training left.
    assert run_on(later, **{**keys, "settings": QUICK}).reports["stability"]["start"] == "rotated"


@pytest.mark.parametrize(
    ("name", "settings"),
    [("netmf", {"dim": 16}), ("metapath2vec", PROPAGATED)],
)
def test_refresh_after_a_rotation_places_a_twin_beside_its_node(database, name, settings):
    load(GRAPH, database)
    hetvec.embed("prone", write="embedding", settings={"dim": settings["dim"]})
    live = run_once(method=name, write="embedding", settings=settings, gate={"evaluate": False})
    assert live.reports["stability"]["start"] == "rotated"
    for twin, of in [("twin", "disease3"), ("second twin", "disease14")]:
        before = vectors_in(database)
        database.write(
            """CREATE (new:Disease {id: $twin}) WITH new
               MATCH (:Disease {id: $of})-[:HAS_SYMPTOM]->(s) CREATE (new)-[:HAS_SYMPTOM]->(s)""",
            twin=twin,
            of=of,
        )
        result = hetvec.refresh()
        after = vectors_in(database)
        assert after == vectors_of(result.embedding) == {**before, twin: after[twin]}
        assert np.dot(*unit_rows(np.array([after[twin], after[of]]))) > 0.8


def test_a_changed_sign_moves_both_ends_on_refresh(database):
    relation, edges = next(iter(GRAPH.edges.items()))
    signs = {"sign": pa.array(np.ones(len(edges), int))}
    load(GRAPH.with_edges(relation, replace(edges, properties=signs)), database)
    hetvec.embed("signed-spectral", write="embedding", settings={"dim": 16})
    database.write("MATCH ()-[r:HAS_SYMPTOM]->() WITH r LIMIT 1 SET r.sign = -1")
    assert hetvec.refresh().published.written == 2
