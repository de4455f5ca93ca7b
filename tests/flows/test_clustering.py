"""`cluster` and `facets`, from the command line, from Python and on Neo4j."""

import json
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import normalized_mutual_info_score
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import InputError, PublishError, RunError, SettingsError
from hetvec.flows.communities.facets import facets_of
from hetvec.flows.vectors.stability import rotated_onto
from hetvec.graph.graph import Relation
from tests.connectors.publishing.support import stored
from tests.graphs import clinic, make_graph
from tests.servers import contents

QUICK = {"dim": 16, "walks_per_node": 10, "deterministic": True}


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def circles():
    """Three cliques that share the first node, and a loner."""
    groups = [[0, *range(start, start + 10)] for start in (1, 11, 21)]
    return make_graph({"N": 32}, {"N.R.N": [p for group in groups for p in combinations(group, 2)]})


def test_the_planted_groups_are_found_counted_and_scored():
    made = hetvec.embed("deepwalk", clinic(groups=6), settings=QUICK)
    said = command("cluster", "--out", "found.parquet")
    assert "Found 6 communities, chosen by modularity" in said and made.record.id in said
    assert "NMI with Disease.label" in said
    table = pq.read_table("found.parquet")
    assert table.select(["label", "id"]) == made.embedding.to_table().select(["label", "id"])
    nmi, modularity = hetvec.runs()[0].scores
    expected = normalized_mutual_info_score(np.arange(120) % 6, table["community"][:120])
    assert nmi.value == pytest.approx(expected, abs=1e-5) and nmi.value > 0.9 > 0.2 > nmi.baseline
    assert modularity.value > 0.6 and abs(modularity.baseline) < 0.1

    # Drugs have no classes and no edges among themselves, and the run above has no vectors.
    drugs = json.loads(command("cluster", "--label", "Drug", "-k", "3", "--json"))
    assert (drugs["counts"]["clustered"], drugs["counts"]["communities"]) == (60, 3)
    assert [(x["metric"], x["value"] > 0.3) for x in drugs["scores"]] == [("modularity", True)]


def test_hostile_edges_hold_no_community_together():
    pairs = np.array(list(combinations(range(24), 2)))
    graph = make_graph({"N": 24}, {"N.R.N": pairs})
    weights = np.where(pairs[:, 0] % 2 == pairs[:, 1] % 2, 1.0, -1.0)
    graph.edges[Relation("N", "R", "N")].properties["weight"] = pa.array(weights)
    hetvec.embed("signed-spectral", graph, settings={"dim": 2})
    found = hetvec.cluster()
    assert found.record.counts["communities"] == 2
    assert found.record.scores[0].value == pytest.approx(0.5)


def test_mistakes_are_refused_and_leave_no_run():
    with pytest.raises(RunError, match="No run has vectors"):
        hetvec.cluster()
    hetvec.embed("deepwalk", clinic(), settings=QUICK)
    for options, error, words in [
        ({"communities": 0}, SettingsError, "Ask for 1 to"),
        ({"communities": 61, "label": "Drug"}, InputError, "among 60 nodes"),
        ({"label": "Drugs"}, InputError, "Did you mean 'Drug'"),
        ({"label": "Drug", "against": "Disease.label"}, InputError, "does not divide"),
        ({"out": "found.txt"}, InputError, ".parquet or .csv"),
    ]:
        with pytest.raises(error, match=words):
            hetvec.cluster(**options)
    with pytest.raises(RunError, match="one vector a node"):
        hetvec.facets()
    assert len(hetvec.runs()) == 1


def test_facets_are_written_out_and_follow_a_rotation_and_a_smaller_graph():
    graph = circles()
    first, second = (hetvec.embed("splitter", graph, settings=QUICK, seed=s) for s in (0, 1))
    command("facets", "--run", first.record.id, "--out", "personas.parquet")
    rows = pq.read_table("personas.parquet").to_pylist()
    assert [(row["id"], row["persona"]) for row in rows[:4]] == [
        ("n0", 0),
        ("n0", 1),
        ("n0", 2),
        ("n1", 0),
    ]
    np.testing.assert_allclose(rows[3]["vector"], first.embedding.on(graph)[0][1], atol=1e-5)

    turned = rotated_onto(second.embedding, first.embedding)
    rest = graph.subgraph({"N": np.arange(32) > 0})
    np.testing.assert_allclose(facets_of(turned, rest).vectors, turned.on(rest)[0][:30], atol=1e-4)


def test_communities_are_published_replaced_rolled_back_and_removed(database):
    graph = circles()
    hetvec.load(graph, database)
    database.write("MATCH (n {id: 'n3'}) SET n.mine = 1")
    before = contents(database)
    plain, split = (hetvec.embed(x, graph, settings=QUICK).record for x in ("deepwalk", "splitter"))
    with pytest.raises(PublishError, match="did not write"):
        hetvec.cluster(write="mine")
    assert hetvec.cluster(write="circle", dry_run=True).published.written == 31
    assert contents(database) == before

    single = hetvec.cluster(plain.id, write="circle").communities.to_pydict()
    assert stored(database, "circle") == dict(zip(single["id"], single["community"], strict=True))
    assert hetvec.cluster(split.id, write="circle").record.counts["in_several"] == 1
    lists = stored(database, "circle")
    assert sorted(lists["n0"]) == sorted(lists["n1"] + lists["n11"] + lists["n21"]) == [0, 1, 2]
    hetvec.rollback("circle")
    assert stored(database, "circle_score") == pytest.approx(
        dict(zip(single["id"], single["cosine"], strict=True))
    )
    hetvec.unpublish("circle")
    assert contents(database) == before
