import subprocess
import sys

import numpy as np
import pytest

from hetvec.connectors.database.load import load
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.errors import InputError
from hetvec.flows.store.runs import start_run
from hetvec.graph.embedding import Embedding
from hetvec.ui.data import source as source_module
from hetvec.ui.data.reasons import cypher, reasons
from hetvec.ui.data.source import Source
from tests.servers import contents
from tests.ui.ward import ward


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(source_module, "_REST_READINGS", 0)


def current(source):
    scene, due = source.scene(source.status())
    assert not due
    return scene


def stored_run(seed, database=None):
    """A run of random vectors on the ward, published if a database is given."""
    graph = ward()
    vectors, context = np.random.default_rng(seed).normal(size=(2, graph.num_nodes, 4)).astype("f")
    embedding = Embedding.of(graph, vectors, np.ones(graph.num_nodes, bool), context)
    with start_run("embed") as run:
        run.describe_graph(graph, "a folder")
        run.save_embedding(embedding)
    if database:
        publish_vectors(database, embedding, "embedding", run.id)
    return run.id


def flu_nearness(scene):
    return scene.nearness(scene.atlas.find("Disease", "DI:0"))


def test_the_scene_follows_the_database_and_the_runs_and_writes_nothing(database):
    source = Source(database)
    with pytest.raises(InputError, match="empty"):
        current(source)
    load(ward(), database)
    first = current(source)
    assert first.vectors is None
    assert [role.name for role in first.roles] == ["Causes", "Symptoms", "Treatments"]

    unpublished = stored_run(0)
    assert current(source).run == unpublished
    published, _newer = stored_run(1, database), stored_run(2)
    assert (current(source).run, current(source).atlas) == (published, first.atlas)

    database.write("CREATE (:Disease {id: 'new', name: 'Measles'})")
    before = contents(database)
    scene = current(source)
    assert not scene.vectors.has(scene.atlas.find("Disease", "new"))
    assert contents(database) == before


def test_an_old_reading_is_renewed_and_only_an_edit_costs_what_was_worked_out(
    database, monkeypatch
):
    def renewed():
        with monkeypatch.context() as old:
            old.setattr(source_module, "_OLD_SECONDS", 0)
            old.setattr(source_module, "_OLD_READINGS", 0)
            current(source)
        source._work.result()
        return current(source)

    load(ward(), database)
    stored_run(0)
    source = Source(database)
    first, second = current(source), renewed()
    assert second.read_at > first.read_at
    assert second.vectors.map(None) is first.vectors.map(None)

    database.write("MATCH (n {id: 'DI:0'}) SET n.name = 'Grippe'")
    assert current(source) is second
    assert renewed().atlas.find("Disease", "DI:0").name == "Grippe"


def test_vectors_come_whole_from_the_store_or_the_database_or_not_at_all(
    database, monkeypatch, tmp_path
):
    load(ward(), database)
    run = stored_run(0, database)
    expected = flu_nearness(current(Source(database)))
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("HETVEC_HOME", str(tmp_path / "another home"))
        np.testing.assert_allclose(flu_nearness(current(Source(database))), expected, atol=1e-6)

        # As a publish of another space leaves things when it is killed half way.
        database.write("MATCH (p:HetvecPublication) SET p.state = 'writing', p.space = null")
        database.write("MATCH (n {id: 'DI:1'}) SET n.embedding = [1.0, 2.0, 3.0, 4.0]")
        scene = current(Source(database))
        assert scene.vectors is None
        assert "being replaced" in scene.warnings[0]
    scene = current(Source(database))
    assert scene.run == run
    np.testing.assert_array_equal(flu_nearness(scene), expected)


def test_configured_roles_replace_the_proposal_and_a_stray_one_is_reported(database, tmp_path):
    load(ward(), database)
    (tmp_path / "hetvec.toml").write_text("""
        [[roles]]
        name = "Trials"
        paths = ["(:Disease)<-[:TRIALLED_FOR]-(:Drug)"]
        [[roles]]
        name = "Genes"
        label = "Gene"
    """)
    scene = current(Source(database))
    covid = scene.atlas.find("Disease", "DI:1")
    titles = [panel.title for panel in scene.panels(covid, scene.nearness(covid))]
    assert titles[:2] == ["Trials", "HAS_SYMPTOM"]
    [warning] = scene.warnings
    assert "Genes" in warning


def test_the_cypher_returns_the_paths_shown_whatever_the_names_and_keys(each_database):
    each_database.write(
        """
        CREATE (a:`Odd ``label` {id: $text}), (z:Number {id: 42}), (:Number {id: 43})
        CREATE (a)-[:`it's ``odd`]->(:Keyless)<-[:R]-(z), (a)<-[:R]-({})-[:R]->(:Keyless)-[:R]->(z)
        CREATE (a)-[:R]->(:Keyless)
        """,
        text="'}) DETACH DELETE n // \\u0027 \"\n",
    )
    atlas = current(Source(each_database)).atlas
    found, _ = reasons(atlas, atlas.at("Odd `label", 0), atlas.find("Number", "42"), 9)
    paths = [path for (path,) in each_database.read(cypher(atlas, found))]
    assert sorted([edge.type for edge in path] for path in paths) == [["R"] * 3, ["it's `odd", "R"]]


def test_the_dashboard_loads_neither_torch_nor_prefect():
    code = "import sys, hetvec.ui.server; print(*{'torch', 'prefect'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
