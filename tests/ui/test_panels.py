from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from hetvec.flows.schema.roles import Role
from hetvec.flows.store.record import RunRecord, Score
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.ui.data.atlas import Atlas
from hetvec.ui.data.inferred import Classes, Predictions, Vectors
from hetvec.ui.data.panels import nearest
from hetvec.ui.data.scene import Scene
from tests.graphs import make_graph
from tests.ui.ward import ATLAS, ROLES, named


def panels(node, atlas=ATLAS, roles=ROLES, **models):
    scene = Scene(atlas, datetime.now(UTC), roles, **models)
    return {panel.title: panel for panel in scene.panels(node, scene.nearness(node))}


def names(found):
    return [each.node.name for each in found]


def embedding_of(graph, placed=True):
    vectors, context = np.random.default_rng(0).normal(size=(2, graph.num_nodes, 4)).astype("f")
    return Embedding.of(graph, vectors, np.ones(graph.num_nodes, bool) & placed, context)


def treats(pairs, atlas=ATLAS):
    """A link run that ranks drugs for diseases, from (drug, disease, score)."""
    scores = [
        Score(metric="mrr", value=value, baseline=0.1, baseline_name="degree", count=9, subset=name)
        for name, value in (("test", 0.4), ("cold", 0.2))
    ]
    task = {"relation": ["Drug", "TREATS", "Disease"], "query_end": "target"}
    record = RunRecord(
        id="run-1",
        command="train",
        started=datetime.now(UTC),
        scores=scores,
        reports={"task": task},
    )
    rows = [dict(zip(("source", "target", "score"), pair, strict=True)) for pair in pairs]
    return Predictions(atlas, record, pa.Table.from_pylist(rows))


def test_a_trial_keeps_its_own_name_and_is_no_treatment():
    found = panels(named("COVID-19"), vectors=Vectors(ATLAS, embedding_of(ATLAS.graph), "run-0"))
    assert list(found) == ["Causes", "Symptoms", "Treatments", "IS_A", "TRIALLED_FOR"]
    assert found["Causes"].recorded(9) == [(named("SARS-CoV-2"), ["CAUSES"], ["causes list"], None)]
    assert names(found["TRIALLED_FOR"].recorded(9)) == ["Hydroxychloroquine"]
    assert (found["Treatments"].total, found["Treatments"].predicted) == (0, [])


def test_a_role_applies_only_from_its_own_end():
    assert list(panels(named("Metformin"))) == ["TREATS"]


def test_a_role_may_be_a_path_which_keeps_every_origin_and_omits_the_node_itself():
    path = "(:Disease)-[:IS_A]->(:Disease)<-[:IS_A]-(:Disease)"
    roles = [
        Role(name="Kin", paths=[path]),
        Role(name="Drugs", paths=[f"{path}<-[:TREATS]-(:Drug)"]),
    ]
    found = panels(named("COVID-19"), roles=roles)
    assert names(found["Kin"].recorded(9)) == ["Influenza"]
    assert found["Drugs"].recorded(9) == [
        (
            named("Oseltamivir"),
            ["IS_A, IS_A, TREATS"],
            ["is_a list; treats list"],
            named("Infection"),
        )
    ]


def test_predictions_stay_apart_from_records_and_bear_their_run():
    model = treats(
        [
            ("DR:1", "DI:0", 0.01),
            ("DR:2", "DI:0", 0.3),
            ("DR:0", "DI:0", 0.6),  # Recorded since the run.
            ("DR:0", "DI:1", 0.5),
        ]
    )
    panel = panels(named("Influenza"), predictions=[model])["Treatments"]
    assert panel.table().select(["name", "status", "run"]).to_pydict() == {
        "name": ["Oseltamivir", "Hydroxychloroquine", "Metformin"],
        "status": ["recorded", "predicted", "predicted, weak"],
        "run": [None, "run-1", "run-1"],
    }
    assert model.score_for(named("Influenza")).subset == "test"
    assert model.score_for(named("COVID-19")).subset == "cold"


def test_a_drug_that_heads_every_list_stands_out_only_where_it_scores_highest():
    atlas = Atlas(make_graph({"Drug": 2, "Disease": 60}, {"Drug.TREATS.Disease": []}))
    pairs = [("drug0", f"disease{row}", 9 - row / 100) for row in range(60)]
    model = treats([*pairs, ("drug1", "disease59", -3.0)], atlas)
    assert [each.weak for each in model.of(atlas.at("Disease", 0))] == [False]
    assert [each.weak for each in model.of(atlas.at("Disease", 59))] == [True, False]


def test_a_class_is_predicted_only_where_the_graph_records_none():
    def classes(**held):
        task = {"task": {"label": "Disease", **held}}
        record = RunRecord(id="run-1", command="train", started=datetime.now(UTC), reports=task)
        ids = ATLAS.graph.nodes["Disease"].ids
        model = Classes(
            ATLAS, record, pa.table({"id": ids, "prediction": ["PA:0"] * 5, "score": [1] * 5})
        )
        return [model.of(named(name)) for name in ("Influenza", "COVID-19")]

    assert classes(classes_in="Pathogen.CAUSES.Disease") == [("SARS-CoV-2", 1), None]
    assert classes(property="synonyms") == [None, ("PA:0", 1)]


def test_near_leaves_out_the_linked_the_far_the_unsupported_and_what_a_model_predicts():
    flu, size = named("Influenza"), ATLAS.graph.num_nodes
    cosines = {"COVID-19": 0.9, "Type 2 diabetes": 0.6, "Sjögren's syndrome": 0.2}
    cosines |= {"Fever": 0.5, "Anosmia": 0.4, "Metformin": 0.35, "SARS-CoV-2": 0.1}
    nearness = np.full(size, np.nan)
    nearness[[named(name).number for name in cosines]] = list(cosines.values())

    def near(*predictions):
        scene = Scene(ATLAS, datetime.now(UTC), predictions=predictions)
        found, hidden = scene.unlinked_near(
            flu, nearness, np.arange(size) == named("COVID-19").number
        )
        return [name for each in found.values() for name in names(each)], hidden

    assert near() == (["Type 2 diabetes", "Anosmia", "Metformin"], 1)
    assert near(treats([("DR:2", "DI:0", 0.3)])) == (["Type 2 diabetes", "Anosmia"], 1)


def test_a_name_that_many_nodes_share_comes_with_the_id():
    graph = make_graph({"Order": 3, "Customer": 2}, {})
    graph.nodes["Order"].properties["shipName"] = pa.array(["Alfreds"] * 3)
    graph.nodes["Customer"].properties["name"] = pa.array(["Alfreds", "Berglunds"])
    atlas = Atlas(graph)
    found = [atlas.node(hit.node).name for hit in atlas.search.find("alfreds", 2)]
    assert found == ["Alfreds", "Order order0: Alfreds"]


def test_a_hub_lists_its_heaviest_edges_and_exports_them_all():
    graph = make_graph({"A": 1, "B": 500}, {"A.R.B": [(0, row) for row in range(500)]})
    [edges] = graph.edges.values()
    edges.properties["weight"] = pa.array(range(500))
    atlas = Atlas(graph)
    panel = panels(atlas.at("A", 0), atlas, [])["R"]
    assert (panel.total, names(panel.recorded(2))) == (500, ["b499", "b498"])
    assert panel.table()["id"].to_pylist() == [f"b{row}" for row in reversed(range(500))]


def test_nearness_is_the_cosine_and_across_labels_uses_the_context():
    placed = np.arange(ATLAS.graph.num_nodes) != named("COVID-19").number
    embedding = embedding_of(ATLAS.graph, placed)
    vectors = Vectors(ATLAS, embedding, "run-0")
    (own, _), (context, _) = embedding.on(ATLAS.graph), embedding.on(ATLAS.graph, context=True)
    flu = named("Influenza")
    for label, table, count in (("Disease", own, 3), ("Symptom", context, 6)):
        found = nearest(ATLAS, vectors.nearness(flu), label, 9)
        a, rows = own[flu.number], table[[each.node.number for each in found]]
        cosines = rows @ a / np.linalg.norm(rows, axis=1) / np.linalg.norm(a)
        assert [each.score for each in found] == pytest.approx(sorted(cosines)[::-1], abs=1e-6)
        assert len(found) == count
    assert nearest(ATLAS, vectors.nearness(named("COVID-19")), "Disease", 9) == []


def test_a_node_with_a_reused_element_id_does_not_get_the_old_vector():
    nodes = make_graph({"A": 2}, {}).nodes["A"]
    then, now = (
        Graph({"A": replace(nodes, fingerprints=pa.array(x))}, {}) for x in (["p", "q"], ["p", "r"])
    )
    atlas = Atlas(now)
    vectors = Vectors(atlas, embedding_of(then), "run-0")
    assert [vectors.has(atlas.node(number)) for number in (0, 1)] == [True, False]
