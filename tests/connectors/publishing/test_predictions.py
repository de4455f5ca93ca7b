import pyarrow as pa
import pytest

from hetvec.connectors.database.extract import extract
from hetvec.connectors.publishing.predictions import publish_classes, publish_links
from hetvec.connectors.publishing.record import publication
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.errors import InputError, PublishError
from hetvec.graph.hashing import fingerprint
from tests.connectors.publishing.support import fill, random_embedding, stored
from tests.servers import contents


def classes(*rows):
    names = ("id", "prediction", "score")
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])


def links(*rows):
    return pa.Table.from_pylist(
        [
            {"source_label": "Drug", "source": f"drug{drug}", "target_label": "Disease"}
            | {"target": f"disease{disease}", "score": score}
            for drug, disease, score in rows
        ]
    )


def predicted(database):
    query = "MATCH (a)-[r:PREDICTED_TREATS]->(b) RETURN a.id, b.id, r.score, r.rank, r.run"
    return sorted(map(tuple, database.read(query)))


def test_classes_are_replaced_and_removed(each_database):
    database = each_database
    graph = fill(database, Disease=4)
    database.write("MATCH (n {id: 'disease0'}) SET n.group = 'recorded'")
    before = contents(database)

    first = classes(
        ("disease2", "a", 0.5), ("disease0", "b", 0.75), ("disease1", "c", float("nan"))
    )
    result = publish_classes(database, first, graph, "Disease", "group", "one")
    assert (result.name, result.written, sum(result.skipped.values())) == ("predicted_group", 2, 1)
    assert stored(database, "predicted_group") == {"disease2": "a", "disease0": "b"}
    assert stored(database, "predicted_group_score") == {"disease2": 0.5, "disease0": 0.75}
    assert stored(database, "group") == {"disease0": "recorded"}

    second = classes(("disease0", ["a", "b"], 0.25), ("disease3", [], 0.125))
    for dry_run in (True, False):
        result = publish_classes(
            database, second, graph, "Disease", "group", "two", dry_run=dry_run
        )
        assert (result.written, result.removed) == (2, 1)
    assert stored(database, "predicted_group") == {"disease0": ["a", "b"], "disease3": []}
    assert publication(database, "predicted_group").previous_run == "one"

    assert unpublish(database, "predicted_group").removed == 2
    assert contents(database) == before


def test_links_are_ranked_replaced_and_removed(each_database):
    database = each_database
    graph = fill(database, Disease=3, Drug=4)
    database.write("MATCH (a {id: 'drug0'}), (b {id: 'disease2'}) CREATE (a)-[:TREATS]->(b)")
    database.write("MATCH (n {id: 'drug3'}) DELETE n")
    before, recorded = contents(database), fingerprint(extract(database))

    first = links((0, 1, 0.5), (0, 0, 0.25), (1, 0, 0.75), (3, 0, 0.125))
    result = publish_links(database, first, graph, "TREATS", "one", query_end="target")
    assert (result.offered, result.written, sum(result.skipped.values())) == (4, 3, 1)
    assert predicted(database) == [
        ("drug0", "disease0", 0.25, 2, "one"),
        ("drug0", "disease1", 0.5, 1, "one"),
        ("drug1", "disease0", 0.75, 1, "one"),
    ]
    assert fingerprint(extract(database)) == recorded

    second = links((0, 0, 0.5), (2, 1, 0.25), (2, 0, 0.125))
    for dry_run in (True, False):
        result = publish_links(
            database, second, graph, "TREATS", "two", query_end="source", dry_run=dry_run
        )
        assert (result.written, result.removed) == (3, 2)
    assert predicted(database) == [
        ("drug0", "disease0", 0.5, 1, "two"),
        ("drug2", "disease0", 0.125, 2, "two"),
        ("drug2", "disease1", 0.25, 1, "two"),
    ]

    assert unpublish(database, "PREDICTED_TREATS").removed == 3
    assert contents(database) == before


def test_refusals_write_nothing(database):
    graph = fill(database, Disease=2, Drug=2)
    table = classes(("disease0", "a", 0.5))
    publish_classes(database, table, graph, "Disease", "group", "one")
    database.write("MATCH (n {id: 'disease0'}) SET n.predicted_group = 'corrected'")
    database.write("MATCH (a {id: 'drug0'}) CREATE (a)-[:PREDICTED_TREATS]->(a)")
    before = contents(database)

    with pytest.raises(PublishError, match="1 Disease nodes have a property 'predicted_group'"):
        publish_classes(database, table, graph, "Disease", "group", "two")
    with pytest.raises(PublishError, match="1 PREDICTED_TREATS relationships"):
        publish_links(database, links((0, 0, 1.0)), graph, "TREATS", "two", query_end="target")
    with pytest.raises(InputError, match="'drug9', which is not in the graph"):
        publish_links(database, links((9, 0, 1.0)), graph, "HELPS", "two", query_end="target")
    with pytest.raises(PublishError, match="holds published classes"):
        publish_vectors(database, random_embedding(graph, 0), "predicted_group", "two")
    assert contents(database) == before
