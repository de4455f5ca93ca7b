import numpy as np
import pytest

from hetvec.connectors.database.extract import extract
from hetvec.connectors.publishing.record import index_name, publication, publications
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.vectors import check_publishable, publish_vectors, update_vectors
from hetvec.errors import PublishError
from hetvec.graph.hashing import fingerprint
from tests.connectors.publishing.support import (
    by_id,
    fill,
    indexes,
    random_embedding,
    stored,
)
from tests.graphs import make_graph
from tests.servers import contents


def index_ids(database):
    return database.read("SHOW VECTOR INDEXES YIELD name, id ORDER BY name")


def test_publish_rerun_and_unpublish(each_database):
    database = each_database
    graph = fill(database)
    before = contents(database)

    first = random_embedding(graph, 1, context=True)
    result = publish_vectors(database, first, "embedding", "one")
    assert (result.offered, result.written, result.in_place) == (100, 100, False)
    assert stored(database) == by_id(first)
    assert stored(database, "embedding_context") == by_id(first, "context")
    assert indexes(database) == {
        (label, name): ("ONLINE", 8)
        for label in ("Disease", "Drug")
        for name in ("embedding", "embedding_context")
    }
    live = publication(database, "embedding")
    assert (live.state, live.run, live.rollback_run, live.busy) == ("complete", "one", None, False)
    assert set(live.indexes) == {name for name, _ in index_ids(database)}

    kept = index_ids(database)
    second = random_embedding(graph, 2, context=True, without=[0, 70])
    result = publish_vectors(database, second, "embedding", "two", same_space_as="one")
    assert (result.written, result.removed, result.in_place) == (98, 2, True)
    assert stored(database) == by_id(second)
    assert stored(database, "embedding_context") == by_id(second, "context")
    assert index_ids(database) == kept

    # Another dim, no context and no drugs: the caller's word for the space does not count.
    third = random_embedding(graph, 3, dim=5, without=range(60, 100))
    result = publish_vectors(database, third, "embedding", "three", same_space_as="two")
    assert (result.written, result.removed, result.in_place) == (60, 39, False)
    assert stored(database) == by_id(third)
    assert stored(database, "embedding_context") == {}
    assert indexes(database) == {("Disease", "embedding"): ("ONLINE", 5)}
    assert publication(database, "embedding").rollback_run == "two"

    assert unpublish(database, "embedding").removed == 60
    assert contents(database) == before


def test_a_space_measured_against_a_run_that_is_no_longer_live_goes_in_phases(database):
    graph = fill(database, Disease=5)
    for seed, run in enumerate(["one", "two"]):
        publish_vectors(database, random_embedding(graph, seed), "embedding", run)
    late = publish_vectors(
        database, random_embedding(graph, 0), "embedding", "x", same_space_as="one"
    )
    assert not late.in_place
    with pytest.raises(PublishError, match="holds another run"):
        update_vectors(database, random_embedding(graph, 0), "embedding", "y", same_space_as="one")


def test_a_dry_run_changes_nothing_and_foretells_the_counts(database):
    graph = fill(database)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    database.write("MATCH (n {id: 'drug3'}) DELETE n")
    before = contents(database)
    arguments = database, random_embedding(graph, 2, without=range(60)), "embedding", "two"

    foretold = publish_vectors(*arguments, same_space_as="one", dry_run=True)
    assert unpublish(database, "embedding", dry_run=True).removed == 99
    assert contents(database) == before
    assert "Would write 39 of 40" in foretold.summary()

    done = publish_vectors(*arguments, same_space_as="one")
    for result in (foretold, done):
        assert (result.in_place, result.written, result.removed) == (True, 39, 60)
        assert result.skipped == {"the node is not in the database": 1}
    assert list(indexes(database)) == [("Drug", "embedding")]


def test_an_update_touches_only_its_rows(database):
    graph = fill(database)
    first = random_embedding(graph, 1, without=range(59, 100))
    publish_vectors(database, first, "embedding", "one")
    few = random_embedding(graph, 2, without=[i for i in range(100) if i not in (0, 59, 60)])

    assert update_vectors(database, few, "embedding", "two", same_space_as="one").written == 3

    assert stored(database) == by_id(first) | by_id(few)
    live = publication(database, "embedding")
    assert (live.run, live.previous_run, live.labels) == ("two", "one", ("Disease", "Drug"))
    assert indexes(database)["Drug", "embedding"] == ("ONLINE", 8)


def test_zero_and_non_finite_vectors_are_counted_and_not_written(database):
    graph = fill(database, Disease=10)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    embedding = random_embedding(graph, 2)
    vectors = embedding.labels["Disease"].vectors
    vectors[0], vectors[1, 3], vectors[2, 0], vectors[3], vectors[4] = (
        0,
        np.nan,
        np.inf,
        1e-30,
        1e30,
    )

    result = publish_vectors(database, embedding, "embedding", "two", same_space_as="one")

    assert (result.written, result.skipped) == (5, {"the vector is zero or not finite": 5})
    assert stored(database) == dict(list(by_id(embedding).items())[5:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("MATCH (n {id: 'drug7'}) SET n.embedding = [0.5, 0.5]", "1 Drug nodes have a property"),
        ("MATCH (n {id: 'drug7'}) SET n.embedding_context = 'mine'", "'embedding_context'"),
        (
            "CREATE VECTOR INDEX mine FOR (n:Drug) ON n.embedding",
            "index 'mine' on Drug.embedding is not hetvec's",
        ),
        ("MATCH (n) SET n.id = 'other ' + n.id", "100 because the node is not in the database"),
    ],
)
def test_refusals_write_nothing(database, change, message):
    graph = fill(database)
    database.write(change)
    database.read("CALL db.awaitIndexes()")
    before = contents(database)
    with pytest.raises(PublishError, match=message):
        publish_vectors(database, random_embedding(graph, 1, context=True), "embedding", "one")
    assert contents(database) == before


def test_bad_names_and_sizes_are_refused(database):
    graph = fill(database)
    for name in ("", "a\nb", "embedding_hetvec", "name", "id"):
        with pytest.raises(PublishError, match="Choose a"):
            check_publishable(database, name, graph.nodes)
    with pytest.raises(PublishError, match="at most 4,096"):
        publish_vectors(database, random_embedding(graph, 1, dim=4097), "embedding", "one")
    with pytest.raises(PublishError, match="Unknown publication 'embedding'"):
        unpublish(database, "embedding")


def test_values_that_the_user_sets_after_a_publish_are_theirs(each_database):
    database = each_database
    graph = fill(database, Disease=10)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    mine = {"disease1": [0.25] * 8, "disease2": "text", "new": [0.5] * 8}
    database.write(
        "UNWIND keys($mine) AS id MERGE (n:Disease {id: id}) SET n.embedding = $mine[id]", mine=mine
    )

    with pytest.raises(PublishError, match="3 Disease nodes have a property 'embedding'"):
        publish_vectors(database, random_embedding(graph, 2), "embedding", "two")
    update = update_vectors(
        database, random_embedding(graph, 2), "embedding", "two", same_space_as="one"
    )
    assert (update.written, sum(update.skipped.values())) == (8, 2)

    unpublish(database, "embedding")
    assert stored(database) == mine
    assert stored(database, "embedding_hetvec") == {}


def test_a_node_that_lost_its_label_is_cleared_too(database):
    graph = fill(database, Disease=5)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    database.write("MATCH (n {id: 'disease0'}) REMOVE n:Disease SET n:Archived")
    publish_vectors(database, random_embedding(graph, 2), "embedding", "two")
    assert sorted(stored(database)) == ["disease1", "disease2", "disease3", "disease4"]


def test_two_names_live_side_by_side(database):
    graph = fill(database, Disease=5)
    embeddings = {
        name: random_embedding(graph, len(name), dim=len(name)) for name in ("v1", "next")
    }
    for name, embedding in embeddings.items():
        publish_vectors(database, embedding, name, name)
    unpublish(database, "v1")
    assert [p.name for p in publications(database)] == ["next"]
    assert stored(database, "next") == by_id(embeddings["next"])
    assert indexes(database) == {("Disease", "next"): ("ONLINE", 4)}


def test_a_vector_lands_on_its_own_node_when_nodes_are_deleted_and_recreated(each_database):
    database = each_database
    database.write("UNWIND range(0, 9) AS i CREATE (:Keyed {id: 'keyed' + i})")
    # No property is unique here, so these go by element id.
    database.write("UNWIND range(0, 9) AS i CREATE (:Keyless {a: i / 2 = 0, b: [i]})")
    database.write("CREATE CONSTRAINT FOR (n:Keyed) REQUIRE n.id IS UNIQUE")
    graph = extract(database)
    assert graph.nodes["Keyless"].key.properties == ()
    embedding = random_embedding(graph, 1)
    database.write("MATCH (n:Keyed {id: 'keyed3'}) DELETE n CREATE (:Keyed {id: 'keyed3'})")
    # What a reused id looks like from outside: the same element id on another node.
    [(reused,)] = database.write("MATCH (n:Keyless {b: [4]}) SET n = {c: 1} RETURN elementId(n)")

    result = publish_vectors(database, embedding, "embedding", "one")

    assert (result.written, result.skipped) == (19, {"the node is not in the database": 1})
    found = database.read(
        "MATCH (n) WHERE n.embedding IS NOT NULL RETURN coalesce(n.id, elementId(n)), n.embedding"
    )
    assert dict(map(tuple, found)) == {i: v for i, v in by_id(embedding).items() if i != reused}


def test_a_key_that_several_nodes_have_gets_no_vector(database):
    graph = fill(database, Disease=5)
    database.write("CREATE (:Disease {id: 'disease2'})")
    result = publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    assert result.skipped == {"several nodes have the key": 1}
    assert "disease2" not in stored(database)


def test_what_was_published_does_not_come_back_as_input(database):
    fill(database)
    database.write("UNWIND range(1, 3) AS i CREATE ({id: 'bare' + i})")
    database.write("MATCH (n {id: 'drug1'}) SET n:Approved")
    graph = extract(database)
    result = publish_vectors(database, random_embedding(graph, 1, context=True), "embedding", "one")
    assert result.written == 103
    assert fingerprint(extract(database)) == fingerprint(graph)


def test_index_names_differ_where_labels_and_properties_run_together():
    pairs = [("a_b", "c"), ("a", "b_c"), ("a b", "c"), ("ab", "c"), ("a`b", "c"), ("A", "b_c")]
    names = {index_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(name.isidentifier() for name in names)


def test_an_empty_embedding_is_refused(database):
    embedding = random_embedding(make_graph({"Disease": 2}, {}), 1, without=[0, 1])
    with pytest.raises(PublishError, match="None of the 0 vectors"):
        publish_vectors(database, embedding, "embedding", "one")
