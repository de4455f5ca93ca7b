import logging
import socket
from pathlib import Path

import neo4j
import pytest

from hetvec.connectors.database.connection import QueryError, connect
from hetvec.connectors.database.credentials import Credentials, find_credentials
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.load import load
from hetvec.connectors.database.quoting import literal, quote
from hetvec.connectors.neighbourhood import to_subgraph
from hetvec.errors import DatabaseError, SettingsError
from tests.graphs import make_graph
from tests.servers import contents

AWKWARD = ["a b", "`", "a\\u0060b", "\\", "\\\\u0060", "病気", "a\nb\x1b", "$x", "'\"", "\\u0027😀"]
AURA = "# Wait 60 seconds\nNEO4J_URI=neo4j+s://abc.example\nNEO4J_PASSWORD=aura\nAURA_INSTANCEID=a"


def test_quoted_names_and_literals_arrive_unchanged(each_database):
    labels = "".join(f":{quote(name)}" for name in AWKWARD)
    entries = ", ".join(f"{quote(name)}: {literal(name)}" for name in AWKWARD)
    [(node,)] = each_database.write(f"CREATE (n{labels} {{{entries}}}) RETURN n")
    assert (node.labels, dict(node)) == (set(AWKWARD), {name: name for name in AWKWARD})


def test_the_environment_beats_dotenv_which_beats_the_aura_file(monkeypatch):
    assert find_credentials() is None
    Path("Neo4j-abc-Created-2026-01-01.txt").write_text(AURA)
    assert find_credentials() == Credentials("neo4j+s://abc.example", "neo4j", "aura")
    Path(".env").write_text("NEO4J_URI=bolt://file\nNEO4J_DATABASE=kg\nNEO4J_USERNAME=a${b}")
    assert find_credentials() == Credentials("bolt://file", "a${b}", None, "kg")
    monkeypatch.setenv("NEO4J_URI", "bolt://environment")
    assert find_credentials().uri == "bolt://environment"


def test_two_aura_files_are_not_chosen_between():
    for name in "ab":
        Path(f"Neo4j-{name}-Created-2026-01-01.txt").write_text(AURA)
    with pytest.raises(SettingsError, match="Several"):
        find_credentials()


def test_failures_name_their_cause_and_never_the_password(server, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    good = server.credentials()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"bolt://127.0.0.1:{closed.getsockname()[1]}"
        for login, cause in [
            ((nowhere, "neo4j", good.password), "Cannot reach"),
            ((good.uri, "neo4j", good.password + "x"), "username or password"),
            ((good.uri, "neo4j", good.password, "absent"), "no database 'absent'"),
            ((nowhere.replace("bolt", "http"), "neo4j", good.password), "not a Bolt address"),
            ((nowhere.replace("//", f"//neo4j:{good.password}@"),), "holds a login"),
        ]:
            with pytest.raises((DatabaseError, SettingsError), match=cause) as failure:
                connect(Credentials(*login))
            assert good.password not in str(failure.value)
    with connect(good) as database:
        database.read("MATCH (n:NoSuchLabel) RETURN id(n)")
    assert good.password not in f"{good} {database} {server.status()} {caplog.text}"
    assert not [record for record in caplog.records if record.name == "neo4j.notifications"]
    assert capfd.readouterr().err == ""


def test_a_read_cannot_write(each_database):
    with pytest.raises(QueryError, match=r"(?i)read"):
        each_database.read("CREATE (:A)")
    assert each_database.read("MATCH (n) RETURN n") == []


def test_a_callers_driver_is_used_and_left_open(database, server):
    login = server.credentials()
    with neo4j.GraphDatabase.driver(login.uri, auth=(login.username, login.password)) as driver:
        load(make_graph({"A": 2}, {"A.T.A": [(0, 1)]}), driver)
        assert extract(driver).num_edges == 1
        assert driver.execute_query("MATCH (n) RETURN count(n)").records[0][0] == 2


def test_py2neo_as_the_connection_and_for_a_neighbourhood(each_database, each_server):
    py2neo = pytest.importorskip("py2neo")
    each_database.write(
        """CREATE (:A:Extra {id: 1, x: 'one'})-[:T {w: 2}]->(:B {name: 'b'})<-[:T]-(:A {id: 2})
        -[:U]->(:C {id: 3})"""
    )
    login = each_server.credentials()
    theirs = py2neo.Graph(login.uri, auth=(login.username, login.password))
    graph = extract(theirs)
    assert [len(to_subgraph(graph, "A", "1", hops).nodes) for hops in range(4)] == [1, 2, 3, 4]
    near = to_subgraph(graph, "A", "1")
    [edge] = near.relationships
    assert (type(edge).__name__, dict(edge), dict(edge.end_node)) == ("T", {"w": 2}, {"name": "b"})
    assert (edge.start_node.labels, dict(edge.start_node)) == (
        {"A", "Extra"},
        {"id": 1, "x": "one"},
    )
    before = contents(each_database)
    theirs.merge(near)
    theirs.service.connector.close()
    assert contents(each_database) == before
