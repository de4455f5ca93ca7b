"""Publishing to node types that a query defines, whose names are no labels in the database."""

import pyarrow as pa
import pytest

from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.load import load
from hetvec.connectors.database.selection import Selection
from hetvec.connectors.publishing.predictions import publish_classes, publish_links
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.snippets import example_queries
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.errors import PublishError
from hetvec.graph.folder import read_graph, write_graph
from hetvec.graph.hashing import fingerprint
from tests.connectors.publishing.support import by_id, indexes, random_embedding, stored
from tests.servers import contents

WORLD = """
CREATE (a:Person {id: 'a'})-[:OWNS]->(b:Firm {id: 'b'})-[:OWNS]->(:Firm {id: 'c'}),
    (:Person {id: 'd'})-[:KNOWS]->(a), (:Town {id: 'a'})
"""
OWNERS = Selection(
    labels=["Person", "Firm"], queries={"Owner": "MATCH (node)-[:OWNS]->() RETURN node"}
)


def test_results_land_on_the_nodes_that_the_query_returned(each_database):
    database = each_database
    database.write(WORLD)
    before = contents(database)
    write_graph(extract(database, OWNERS), "graph")
    graph = read_graph("graph")
    assert graph.nodes["Owner"].ids.to_pylist() == ["a", "b"]

    embedding = random_embedding(graph, 0)
    assert publish_vectors(database, embedding, "embedding", "one").written == 4
    assert stored(database) == by_id(embedding)
    assert not database.read("MATCH (n:Town) WHERE n.embedding IS NOT NULL RETURN n")
    assert indexes(database).keys() == {("Firm", "embedding"), ("Person", "embedding")}
    assert all(map(database.read, example_queries(database, "embedding")))

    classes = pa.table({"id": ["b"], "prediction": ["big"], "score": [0.5]})
    publish_classes(database, classes, graph, "Owner", "size", "two")
    assert stored(database, "predicted_size") == {"b": "big"}
    link = {"source_label": "Owner", "source": "a", "target_label": "Firm", "target": "c"}
    links = pa.Table.from_pylist([link | {"score": 1.0}])
    publish_links(database, links, graph, "OWNS", "three", query_end="source")
    found = database.read("MATCH (a)-[:PREDICTED_OWNS]->(b) RETURN labels(a), a.id, b.id")
    assert list(map(tuple, found)) == [(["Person"], "a", "c")]

    assert fingerprint(extract(database, OWNERS)) == fingerprint(graph)
    for name in ("embedding", "predicted_size", "PREDICTED_OWNS"):
        unpublish(database, name)
    assert contents(database) == before


def test_a_key_that_two_of_its_labels_share_is_no_key(database):
    database.write(f"{WORLD}, (:Firm {{id: 'a', mine: 1}})")
    graph = extract(database, OWNERS)
    assert graph.nodes["Owner"].key.properties == ()
    embedding = random_embedding(graph, 0)
    with pytest.raises(PublishError, match="1 Firm nodes have a property 'mine'"):
        publish_vectors(database, embedding, "mine", "one")
    publish_vectors(database, embedding, "embedding", "one")
    owners = database.read("MATCH (n)-[:OWNS]->() RETURN elementId(n), n.embedding")
    assert len(owners) == 2 and dict(map(tuple, owners)).items() <= by_id(embedding).items()


def test_loading_such_a_type_labels_its_nodes_and_makes_no_copies(database):
    database.write(WORLD)
    loaded = load(extract(database, OWNERS), database)
    assert (loaded.nodes_created, loaded.relationships_created) == (0, 0)
    assert sorted(id_ for (id_,) in database.read("MATCH (n:Owner) RETURN n.id")) == ["a", "b"]
