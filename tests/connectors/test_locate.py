import time

import numpy as np
import pyarrow as pa
import pytest

from hetvec.connectors.database import scan
from hetvec.connectors.database.addresses import stable_addresses
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.locate import locate
from hetvec.graph.graph import Nodes


def matched(database, located):
    """Each row's `mark`, as the write-time clause finds it, and that clause's plan."""
    query = f"UNWIND range(0, $batch.count - 1) AS i {located.match('n')} RETURN i, n.mark"
    parameters = {"batch": {"count": len(located.rows), **located.parameters("n", located.rows)}}
    with database.session() as session:
        plan = str(session.run(f"EXPLAIN {query}", parameters).consume().plan)
    assert "Seek" in plan and "Scan" not in plan
    return {int(located.rows[i]): mark for i, mark in database.read(query, **parameters)}


@pytest.mark.parametrize("padding", [0, 40], ids=["by scan", "by value"])
def test_keys_are_matched_with_their_type_and_checked_again(each_database, padding):
    each_database.write("UNWIND range(1, $n) AS i CREATE (:A {id: 'x' + i})", n=padding)
    each_database.write(
        """CREATE (:A {id: '1', mark: 'text'}), (:A {id: 1}), (:B {id: '2'}), (:A {id: '3'}),
        (:A {id: '3'}), (:A {id: '4', mark: 'four'})"""
    )
    located = locate(each_database, "A", Nodes(pa.array(["1", "2", "3", "4"])))
    assert (located.missing, located.ambiguous) == (1, 1)
    assert matched(each_database, located) == {0: "text", 3: "four"}
    each_database.write("MATCH (n {id: '4'}) SET n.id = '5'")
    assert matched(each_database, located) == {0: "text"}


@pytest.mark.parametrize("probe", [scan._ID_PROBE, "RETURN no_such_function(1)"])
def test_an_element_id_counts_only_with_its_fingerprint(each_database, monkeypatch, probe):
    monkeypatch.setattr(scan, "_ID_PROBE", probe)
    each_database.write(
        """CREATE (b:B {id: 1}), (:A {mark: 'kept'}), (:A {mark: 'replaced'}), (:A {mark: 'late'}),
        (:A {mark: 'twin'})-[:STAYS]->(b), (:A {mark: 'twin'})-[:GOES]->(b)"""
    )
    nodes = extract(each_database).nodes["A"]
    each_database.write("MATCH (n {mark: 'replaced'}) SET n.mark = 'another'")
    each_database.write(
        "MATCH ()-[r:GOES]->(b), (n {mark: 'kept'}) DELETE r CREATE (n)-[:NEW]->(b)"
    )
    located = locate(each_database, "A", nodes)
    each_database.write("MATCH (n {mark: 'late'}) SET n.mark = 'yet another'")
    found = matched(each_database, located)
    assert located.missing == 2 and sorted(found.values()) == ["kept", "twin"]
    assert nodes.properties["mark"].take(np.array(list(found))).to_pylist() == list(found.values())


def test_no_id_is_reused_while_addresses_must_be_stable(each_database):
    def create(count):
        query = "UNWIND range(1, $count) AS i CREATE (n) RETURN collect(id(n))"
        return set(each_database.write(query, count=count)[0][0])

    def reused_after_a_pause():
        time.sleep(1.5)  # Neo4j frees ids once a second.
        made = create(1000)
        while max(made) < max(deleted) + 1000:
            made |= create(1000)
        return made & deleted

    deleted = create(1000)
    with stable_addresses(each_database):
        each_database.write("MATCH (n) DELETE n")
        assert not reused_after_a_pause()
    assert any(reused_after_a_pause() for _ in range(20))
