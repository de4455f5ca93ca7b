from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from hetvec.connectors.database import batches
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.load import load
from hetvec.errors import InputError
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Graph, Nodes, Relation
from hetvec.graph.hashing import fingerprint
from tests.graphs import clinic, make_graph
from tests.servers import contents, empty

RATED = Relation("User", "RATED", "Film")


def ratings(pairs, **columns):
    graph = make_graph({"User": 2, "Film": 2}, {str(RATED): pairs})
    properties = {name: pa.array(values) for name, values in columns.items()}
    return graph.with_edges(RATED, replace(graph.edges[RATED], properties=properties))


def stars(database):
    return sorted(value for (value,) in database.read("MATCH ()-[r]->() RETURN r.stars"))


def test_a_folder_comes_back_as_it_went_in(each_database, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_ROWS", 100)
    graph = clinic()
    write_graph(graph, tmp_path / "clinic")
    loaded = load(tmp_path / "clinic", each_database)
    assert (loaded.nodes_created, loaded.relationships_created) == (300, graph.num_edges)
    assert fingerprint(extract(each_database)) == fingerprint(graph)
    constrained = each_database.read("SHOW CONSTRAINTS YIELD labelsOrTypes, properties")
    assert sorted(map(list, constrained)) == [[[label], ["id"]] for label in sorted(graph.nodes)]


def test_loading_twice_changes_nothing(each_database):
    graph = ratings(
        [(0, 0), (0, 0), (0, 0), (1, 1)],
        stars=[1.0, 1.0, float("nan"), None],
        note=["007", "NULL", None, "3"],
        tags=[[1, 2], [], None, [3]],
        at=[datetime(2020, 1, 2, 3, tzinfo=UTC)] * 4,
        clock=[time(10, 30)] * 4,
        watched=[timedelta(days=1, minutes=90)] * 4,
    )
    load(graph, each_database)
    before = contents(each_database)
    again = load(graph, each_database)
    assert (again.nodes_created, again.relationships_created) == (0, 0)
    assert contents(each_database) == before


def test_loads_that_start_together_take_turns(each_database):
    graph = clinic(diseases=40)
    with ThreadPoolExecutor(3) as pool:
        loads = list(pool.map(lambda _: load(graph, each_database), range(3)))
    assert sorted(each.relationships_created for each in loads) == [0, 0, graph.num_edges]
    assert fingerprint(extract(each_database)) == fingerprint(graph)


def test_a_load_that_was_cut_short_is_finished_by_the_next(database):
    graph = make_graph({"A": 3}, {"A.T.A": [(0, 1), (0, 1), (0, 1), (1, 0), (2, 2)]})
    load(make_graph({"A": 2}, {"A.T.A": [(0, 1)]}), database)
    loaded = load(graph, database)
    assert (loaded.nodes_created, loaded.relationships_created) == (1, 4)
    assert fingerprint(extract(database)) == fingerprint(graph)


def test_an_edited_edge_is_updated_but_a_new_event_is_added(database):
    load(ratings([(0, 0)], stars=[1]), database)
    load(ratings([(0, 0)], stars=[2]), database)
    assert stars(database) == [2]
    load(ratings([(0, 0)], stars=[5], year=[2020]), database)
    assert stars(database) == [2, 5]


def test_values_that_a_property_cannot_hold_become_json(database):
    columns = {
        "day": pa.array([date(2020, 1, 2)]),
        "moment": pa.array([datetime(2020, 1, 2, 3, tzinfo=UTC)], pa.timestamp("ns", "UTC")),
        "price": pa.array([Decimal("1.5")]),
        "features": pa.array([[0.5, 2]], pa.list_(pa.float32(), 2)),
        "category": pa.array(["a"]).dictionary_encode(),
        "huge": pa.array([2**63], pa.uint64()),
        "record": pa.array([{"a": 1}]),
        "nested": pa.array([[[1], [2]]]),
        "gaps": pa.array([["a", None]]),
        "nothing": pa.nulls(1),
    }
    load(Graph({"A": Nodes(pa.array(["007"]), columns)}, {}), database)
    assert dict(database.read("MATCH (n) RETURN n")[0][0]) == {
        "id": "007",
        "day": date(2020, 1, 2),
        "moment": datetime(2020, 1, 2, 3, tzinfo=UTC),
        "price": 1.5,
        "features": [0.5, 2.0],
        "category": "a",
        "huge": str(2**63),
        "record": '{"a": 1}',
        "nested": "[[1], [2]]",
        "gaps": '["a", null]',
    }


def test_an_extraction_loads_with_its_own_keys_and_labels(database):
    database.write("CREATE CONSTRAINT FOR (s:Seat) REQUIRE (s.row, s.place) IS UNIQUE")
    database.write(
        """CREATE (a:Person:`Back``tick` {id: 1})-[:SITS]->(:Seat {row: 'A', place: 1}),
        (:Person {id: 2}), (:Person {id: 3}), (a)-[:WROTE]->(:Note {words: 5})-[:ON]->({x: 1})"""
    )
    graph = extract(database)
    assert load(graph, database).nodes_created == 0
    empty(database)
    load(graph, database)
    assert load(graph, database).nodes_created == 0
    [(count,)] = database.read(
        """MATCH (:Seat {row: 'A', place: 1})<-[:SITS]-(:Person:`Back``tick` {id: 1})
        -[:WROTE]->(:Note {words: 5})-[:ON]->(last {x: 1}) WHERE labels(last) = []
        RETURN count(*)"""
    )
    assert count == 1


@pytest.mark.parametrize("shared", ["a0", "other"])
def test_nothing_is_loaded_where_the_key_cannot_be_unique(database, shared):
    database.write("CREATE (:A {id: $id}), (:A {id: $id})", id=shared)
    before = contents(database)
    with pytest.raises(InputError, match=shared):
        load(make_graph({"A": 2}, {}), database)
    assert contents(database) == before


def test_two_types_that_share_a_label_and_an_id_are_refused(database):
    ids = pa.array(["1"])
    graph = Graph({"A": Nodes(ids), "B": Nodes(ids, other_labels=pa.array([["A"]]))}, {})
    with pytest.raises(InputError, match="names both"):
        load(graph, database)


def test_a_batch_too_big_for_the_heap_is_halved(database):
    query = (
        "UNWIND range(0, 900 * ($batch.count - 1)) AS i RETURN size(collect($batch.megabyte + i))"
    )
    written = batches.write_rows(
        database, query, np.arange(2), {}, lambda _: {"megabyte": "x" * 2**20}
    )
    assert [batch.tolist() for batch, _ in written] == [[0], [1]]
