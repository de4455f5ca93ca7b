"""Neo4j's own example databases, from their scripts to published vectors, by the commands."""

import json
import shutil

import pyarrow as pa
import pytest
from typer.testing import CliRunner

from hetvec.cli.app import app
from hetvec.connectors.database.extract import extract
from hetvec.errors import SettingsError
from hetvec.graph.folder import read_graph
from hetvec.graph.hashing import fingerprint
from tests.graphs import public_folder
from tests.servers import contents


def hetvec(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def run_script(name, database, server):
    folder = public_folder(f"neo4j_{name}")
    for table in folder.glob("*.csv"):
        shutil.copyfile(table, server.folder / "import" / table.name)
    script = (folder / f"{name}.cypher").read_text("utf-8")
    for statement in script.replace("https://data.neo4j.com/northwind/", "file:///").split(";\n"):
        if statement.strip():
            database.write(statement)


@pytest.mark.parametrize(
    ("name", "label", "key", "time"),
    [("movies", "Movie", "title", "released"), ("northwind", "Order", "orderID", "orderDate")],
)
def test_an_example_reaches_vectors_with_no_config(database, server, name, label, key, time):
    run_script(name, database, server)
    before = contents(database)
    report = json.loads(hetvec("inspect", "--json"))
    hetvec("extract", "--out", "graph")
    assert contents(database) == before

    [entry] = [entry for entry in report["labels"] if entry["label"] == label]
    assert (entry["key"], entry["time"]) == ([key], time)
    assert entry["features"] and report["roles"] and report["metapaths"]
    graph = read_graph("graph")
    relations = database.read(
        "MATCH (a)-[r]->(b) RETURN labels(a)[0], type(r), labels(b)[0], count(*)"
    )
    assert {r: len(edges) for r, edges in graph.edges.items()} == {
        tuple(relation): count for *relation, count in relations
    }
    assert graph.num_nodes == database.read("MATCH (n) RETURN count(*)")[0][0]
    if name == "northwind":
        orders = graph.nodes["Order"].properties
        assert (orders["freight"].type, orders["shippedDate"].null_count) == (pa.float64(), 21)
        assert orders["shipPostalCode"].type == pa.string()

    hetvec("embed", "metapath2vec", "--write", "embedding")
    [(lacking,)] = database.read("MATCH (n)--() WHERE n.embedding IS NULL RETURN count(n)")
    assert lacking == 0
    assert fingerprint(extract(database)) == fingerprint(graph)


def test_the_commands_load_select_and_report(database, tmp_path):
    (tmp_path / "g" / "edges").mkdir(parents=True)
    (tmp_path / "g" / "edges" / "A__T__A.csv").write_text("source,target\na,b\nb,a\nb,a\nc,c\n")
    assert "3 nodes (3 new) and 4 relationships (4 new)" in hetvec("load", "g")
    assert "(A)-[T]->(A): 4; 1 self-loops; 1 parallel; 3 stored both ways" in hetvec("inspect")
    said = hetvec("extract", "--out", "part", "--label", "A", "--where", "A=n.id <> 'c'")
    assert "Left out: 1 nodes that fail a condition" in said
    assert read_graph("part").nodes["A"].ids.to_pylist() == ["a", "b"]
    with pytest.raises(SettingsError, match="NAME=CYPHER"):
        hetvec("extract", "--out", "part", "--where", "A")
