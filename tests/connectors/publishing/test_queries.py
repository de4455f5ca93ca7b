import pyarrow as pa
import pytest

from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.keys import UNLABELLED
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing.nearest import NoVectors, nearest
from hetvec.connectors.publishing.predictions import publish_links
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.snippets import example_queries, nearest_cypher
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Nodes
from tests.connectors.publishing.support import (
    by_id,
    element_id,
    exact,
    fill,
    random_embedding,
)
from tests.servers import contents


def cosines(neighbours):
    return {neighbour.properties["id"]: neighbour.cosine for neighbour in neighbours}


def same(found, expected):
    return list(found) == list(expected) and found == pytest.approx(expected, abs=1e-5)


def test_nearest_agrees_with_exact_search(each_database):
    database = each_database
    graph = fill(database, Disease=3500, Drug=40)
    embedding = random_embedding(graph, 0, context=True, without=[1])
    publish_vectors(database, embedding, "embedding", "one")
    vectors, contexts = by_id(embedding), by_id(embedding, "context")
    node, query = [element_id(database, "disease0")], vectors["disease0"]

    within = nearest(database, "embedding", node, "Disease")
    assert same(cosines(within), exact(query, vectors, "disease", leave_out=["disease0"]))
    assert within[0].properties.keys() == {"id", "name"}
    drugs = exact(query, contexts, "drug", 40)
    assert same(cosines(nearest(database, "embedding", node, "Drug", k=50)), drugs)

    # The very furthest nodes, which no list of an index's candidates reaches.
    furthest = dict(list(exact(query, vectors, "disease", 3500).items())[-12:])
    database.write("MATCH (n) WHERE n.id IN $ids SET n.rare = true", ids=list(furthest))
    filtered = nearest(database, "embedding", node, "Disease", where={"rare": True})
    assert same(cosines(filtered), dict(list(furthest.items())[:10]))

    known, guessed, *others = drugs
    database.write("MATCH (a {id: $id}), (b {id: 'disease0'}) CREATE (a)-[:TREATS]->(b)", id=known)
    link = {"source_label": "Drug", "source": guessed, "target_label": "Disease"}
    table = pa.Table.from_pylist([link | {"target": "disease0", "score": 1.0}])
    publish_links(database, table, graph, "TREATS", "two", query_end="target")
    unlinked = nearest(database, "embedding", node, "Drug", k=3, unlinked=True)
    assert list(cosines(unlinked)) == [guessed, *others[:2]]

    with pytest.raises(NoVectors, match="has no vector"):
        nearest(database, "embedding", [element_id(database, "disease1")], "Drug")
    with pytest.raises(NoVectors, match="Did you mean 'embedding'"):
        nearest(database, "embeding", node, "Drug")
    with pytest.raises(InputError, match="Did you mean 'Drug'"):
        nearest(database, "embedding", node, "drug")


def test_several_nodes_count_equally_whatever_their_lengths(database):
    graph = fill(database)
    embedding = random_embedding(graph, 0)
    embedding.labels["Drug"].vectors[:2] = [[100] + [0] * 7, [0] * 7 + [1]]
    publish_vectors(database, embedding, "embedding", "one")
    found = nearest(
        database, "embedding", [element_id(database, f"drug{i}") for i in (0, 1)], "Disease"
    )
    assert same(cosines(found), exact([1, 0, 0, 0, 0, 0, 0, 1], by_id(embedding), "disease"))


def test_printed_queries_run_as_they_are_whatever_the_names(each_database):
    database = each_database
    labels, name = ["We`ird \\u0060 läbel", "b_c/'d\""], "vec `x` \\u0060"
    ids = ["it's \\u0027 \\", 'line\none "two"', "\\u005C' RETURN 1 //", "日本語 😀"]
    nodes = {label: Nodes(pa.array([label[0] + id_ for id_ in ids])) for label in labels}
    for label in labels:
        database.write(
            f"UNWIND $ids AS id CREATE (:{quote(label)} {{id: id}})",
            ids=nodes[label].ids.to_pylist(),
        )
    before = contents(database)
    embedding = random_embedding(Graph(nodes, {}), 0, context=True)
    publish_vectors(database, embedding, name, "one")
    vectors, contexts = by_id(embedding), by_id(embedding, "context")

    for id_ in nodes[labels[0]].ids.to_pylist():
        for label, table in zip(labels, (vectors, contexts), strict=True):
            printed = nearest_cypher(database, name, element_id(database, id_), label)
            assert "elementId" not in printed
            found = dict(map(tuple, database.read(printed)))
            assert same(found, exact(vectors[id_], table, label[0], leave_out=[id_]))
    assert [len(database.read(query)) for query in example_queries(database, name)] == [3, 4]
    unpublish(database, name)
    assert contents(database) == before


def test_the_printed_queries_ask_about_the_busiest_label_that_has_names(database):
    database.write(
        """CREATE (c:Category {id: 1, categoryName: 'Drinks'}) WITH c UNWIND [1, 2] AS i
        CREATE (c)<-[:IN]-(p:Product {id: i, productName: 'Tea ' + i})
        <-[:OF]-(o:Order {id: i, shipName: 'Ann'})-[:AFTER]->(o), (o)-[:BY]->(:Post)"""
    )
    publish_vectors(database, random_embedding(extract(database), 0), "embedding", "one")
    within, across = map(database.read, example_queries(database, "embedding"))
    assert [row["productName"][:3] for row in within] == ["Tea"]
    assert [row["categoryName"] for row in across] == ["Drinks"]


def test_nodes_with_no_label_and_no_key_can_be_queried(database):
    database.write("UNWIND range(0, 4) AS i CREATE ({tags: [i]})")
    graph = extract(database)
    embedding = random_embedding(graph, 0)
    publish_vectors(database, embedding, "embedding", "one")
    vectors = by_id(embedding)
    first = next(iter(vectors))
    expected = exact(vectors[first], vectors, "", leave_out=[first])

    found = nearest(database, "embedding", [first], UNLABELLED)
    assert same({each.element_id: each.cosine for each in found}, expected)
    printed = nearest_cypher(database, "embedding", first, UNLABELLED)
    assert same(dict(map(tuple, database.read(printed))), expected)
