import math
import threading
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from hetvec.connectors.database import read_edges, scan
from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.keys import UNLABELLED
from hetvec.connectors.database.load import load
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.selection import Selection
from hetvec.errors import InputError, SettingsError
from hetvec.graph.folder import read_graph, write_graph
from hetvec.graph.graph import Key, Relation
from hetvec.graph.hashing import fingerprint
from tests.graphs import make_graph
from tests.servers import contents, empty

LIBRARY = """
CREATE (a:Author {id: 'a', born: 1950, secret: 'x'}), (b:Author:Editor {id: 'b', born: 1980}),
    (p:Paper {id: 'p', printed: '2001-02-03', year: 7}), (q:Paper {id: 'q'}), (v:Venue {id: 'v'}),
    (loose {x: 1}), (a)-[:WROTE {share: 0.2}]->(p), (b)-[:WROTE {share: 0.8}]->(p),
    (b)-[:WROTE]->(q), (p)-[:IN]->(v), (q)-[:CITES]->(p), (loose)-[:IN]->(v)
"""


def edge_list(graph):
    """Every edge as (relation, source id, target id, properties), in the graph's order."""
    return [
        (
            str(relation),
            graph.nodes[relation.source].ids[source].as_py(),
            graph.nodes[relation.target].ids[target].as_py(),
            {name: column[row].as_py() for name, column in edges.properties.items()},
        )
        for relation, edges in graph.edges.items()
        for row, (source, target) in enumerate(zip(edges.source, edges.target, strict=True))
    ]


def node_list(graph):
    return [
        (label, nodes.key, pa.table({"": nodes.ids, **nodes.properties}).to_pylist())
        for label, nodes in graph.nodes.items()
    ]


def sizes(graph):
    return {label: len(nodes) for label, nodes in graph.nodes.items()}


def assert_counts_reconcile(graph, database):
    for what, pattern, kept in [
        ("nodes", "()", graph.num_nodes),
        ("relationships", "()-->()", graph.num_edges),
    ]:
        dropped = sum(count for why, count in graph.dropped.items() if why.startswith(what))
        assert kept + dropped == database.read(f"MATCH {pattern} RETURN count(*)")[0][0]


def test_awkward_names_survive_extraction_and_the_folder(each_database, tmp_path):
    names = ["a b", "a`b", 'it\'s "x"', "a/b\\c", "a__b", "a\\u0060b", "病気", "Case", "CASE", "$x"]
    for name in names:
        q = quote(name)
        each_database.write(f"CREATE (n:{q} {{id: 1, {q}: $v}})-[:{q} {{{q}: 2}}]->(n)", v=name)
    graph = extract(each_database)
    assert edge_list(graph) == [(f"{n}.{n}.{n}", "1", "1", {n: 2}) for n in sorted(names)]
    assert all(graph.nodes[name].properties[name].to_pylist() == [name] for name in names)
    write_graph(graph, tmp_path / "out")
    assert node_list(read_graph(tmp_path / "out")) == node_list(graph)


def test_each_node_has_one_type_and_keeps_its_other_labels(database):
    database.write(
        """CREATE (:Entity:Person {id: 1})-[:R]->(:Entity:Person:Actor {id: 2})
        -[:R]->(:Entity:Film {id: 3})-[:R]->(:Entity {id: 4})-[:R]->()"""
    )
    graph = extract(database)
    assert sizes(graph) == {UNLABELLED: 1, "Entity": 1, "Film": 1, "Person": 2}
    assert graph.nodes["Person"].other_labels.to_pylist() == [["Entity"], ["Actor", "Entity"]]
    assert [relation.source for relation in graph.edges] == ["Entity", "Film", "Person", "Person"]
    assert_counts_reconcile(graph, database)


def test_keys(each_database):
    each_database.write("CREATE CONSTRAINT FOR (n:Pair) REQUIRE (n.a, n.b) IS UNIQUE")
    each_database.write("CREATE CONSTRAINT FOR (n:Gappy) REQUIRE n.serial IS UNIQUE")
    each_database.write(
        """CREATE (:Whole {id: 42}), (:Mixed {id: 42}), (:Mixed {id: '42'}), (:Mixed {id: 4.5}),
        (:Mixed {id: 'x'}), (:Pair {a: 'x', b: 1}), (:Pair {a: 'x', b: 2}),
        (:Twice {id: 1}), (:Twice {id: 1.0}), (:Gappy {serial: 1}), (:Gappy),
        (:Named {id: 1, name: '1984'}), (:Named {id: 1, name: 'NULL'}), (:Chance {score: 0.3}),
        (:Outer {id: 1}), (:Top:Outer {id: 1}), (:Top {id: 2}), (:Top {id: 3})"""
    )
    nodes = extract(each_database).nodes
    keyed = {label: (n.key, n.ids.to_pylist()) for label, n in nodes.items() if n.key.properties}
    assert keyed == {
        "Whole": (Key(("id",), ("integer",)), ["42"]),
        "Mixed": (Key(("id",), ("mixed",)), ['"42"', "4.5", "42", "x"]),
        "Pair": (Key(("a", "b"), ("string", "integer")), ['["x",1]', '["x",2]']),
        "Named": (Key(("name",), ("string",)), ["1984", "NULL"]),
        "Top": (Key(("id",), ("integer",)), ["1", "2", "3"]),
    }
    assert nodes["Named"].properties["name"].to_pylist() == ["1984", "NULL"]
    element_ids = each_database.read("MATCH (n:Twice) RETURN elementId(n) AS id ORDER BY id")
    assert nodes["Twice"].ids.to_pylist() == [record[0] for record in element_ids]
    assert len(nodes["Twice"].fingerprints) == 2


def test_values(each_database):
    each_database.write(
        """CREATE (:A {id: 1, number: 1, any: 1, list: [1, 2], day: date('2020-01-02'),
            at: datetime('2020-01-02T03:00+02:00'), place: point({x: 1, y: 2}), price: '1.50',
            lasts: duration('PT1M'), clock: localtime('10:30'), sent: '1996-07-04 00:00:00.000'}),
        (:A {id: 2, number: 0.0 / 0.0, any: 'two', list: [0.5], day: date('0000-01-01'),
            price: 'NULL', sent: 'NULL', flag: true}),
        (:A {id: 3, any: 2.5, list: [], price: 2})"""
    )
    graph = extract(each_database)
    columns = {name: values.to_pylist() for name, values in graph.nodes["A"].properties.items()}
    number = columns.pop("number")
    assert number[0] == 1 and math.isnan(number[1]) and number[2] is None
    assert columns == {
        "any": ["1", "two", "2.5"],
        "at": [datetime(2020, 1, 2, 1, tzinfo=UTC), None, None],
        "clock": ["10:30:00.000000000", None, None],
        "day": [date(2020, 1, 2), None, None],
        "flag": [None, True, None],
        "lasts": [60, None, None],
        "list": [[1, 2], [0.5], []],
        "place": [[1, 2], None, None],
        "price": [1.5, None, 2],
        "sent": [datetime(1996, 7, 4), None, None],
    }
    assert graph.dropped == {"values that Python cannot hold": 1}


@pytest.mark.parametrize(
    "way",
    [
        {},
        {"_BYTES_IN_ONE_SCAN": 0, "_BYTES_PER_CHUNK": 500, "_SAMPLE_ROWS": 1, "_ROWS_PER_CHUNK": 2},
        {"_PACKING": 2**63 - 1},
        {"_ID_PROBE": "RETURN no_such_function(1)"},
    ],
    ids=["one scan", "windows", "huge ids", "without id()"],
)
def test_content_alone_decides_the_graph_and_its_order(each_database, monkeypatch, way):
    for name, value in way.items():
        monkeypatch.setattr(scan, name, value)
    monkeypatch.setattr(read_edges, "_SAMPLE_ROWS", 1)
    edges = [(1, 2, None), (1, 2, 5), (1, 2, 3), (2, 1, 5), (2, 2, 1), (3, 1, 2), (1, 3, 2)]

    def built(step):
        empty(each_database)
        each_database.write("UNWIND $ids AS id CREATE (:A {id: id, x: -id})", ids=[1, 2][::step])
        each_database.write(
            """CREATE (:B {id: 3}) WITH 1 AS _ UNWIND $edges AS e
            MATCH (a {id: e[0]}), (b {id: e[1]}) CREATE (a)-[:T {w: e[2]}]->(b)""",
            edges=edges[::step],
        )
        return extract(each_database)

    forwards = built(1)
    monkeypatch.setattr(read_edges, "_SMALL", 0)
    monkeypatch.setattr(scan, "ROWS_PER_PLAN", 0)
    backwards = built(-1)
    assert (node_list(forwards), edge_list(forwards)) == (
        node_list(backwards),
        edge_list(backwards),
    )
    found = [(int(s), int(t), values["w"]) for _, s, t, values in edge_list(forwards)]
    assert sorted(found, key=repr) == sorted(edges, key=repr)
    assert list(map(str, forwards.edges)) == ["A.T.A", "A.T.B", "B.T.A"]
    assert forwards.nodes["A"].properties["x"].to_pylist() == [-1, -2]


@pytest.mark.parametrize("rest", ["'s' + i % 3", "'s' + i", "[1, 1.0, 's'][i % 3]"])
def test_texts_that_repeat_at_first_are_read_right_whatever_follows(database, monkeypatch, rest):
    monkeypatch.setattr(read_edges, "_SAMPLE_ROWS", 10)
    monkeypatch.setattr(read_edges, "_MOST_CATEGORIES", 5)
    made = database.write(
        f"""UNWIND range(10, 49) AS i CREATE (a:A {{id: i}})
        CREATE (a)-[r:T {{by: CASE WHEN i < 35 THEN 's' WHEN i < 49 THEN {rest} END}}]->(a)
        RETURN toString(i), toString(r.by)"""
    )
    graph = extract(database, Selection(where={"T": "source.id <> 20"}))
    found = [(source, values["by"]) for _, source, _, values in edge_list(graph)]
    assert found == [tuple(row) for row in made if row[0] != "20"]
    assert graph.dropped == {"relationships that fail a condition": 1}


def test_what_hetvec_wrote_is_no_input_and_no_change(database):
    database.write(LIBRARY)
    database.write("MATCH (v:Venue) SET v.vector = [1.0]")
    before = extract(database)
    database.write(
        """CREATE (:HetvecPublication {labels: ['Author', $bare], properties: ['vector'],
            relationship_types: ['PREDICTED']})
        WITH 1 AS _ MATCH (n), (v:Venue) WHERE n:Author OR n.x = 1
        SET n.vector = [0.5] CREATE (n)-[:PREDICTED]->(v)""",
        bare=UNLABELLED,
    )
    after = extract(database)
    assert (node_list(after), edge_list(after)) == (node_list(before), edge_list(before))
    assert after.nodes[UNLABELLED].fingerprints == before.nodes[UNLABELLED].fingerprints
    assert "vector" in after.nodes["Venue"].properties
    assert after.dropped == {"nodes that hetvec wrote": 1, "relationships that hetvec wrote": 3}


@pytest.mark.parametrize(
    ("selection", "nodes", "edges"),
    [
        ({"labels": ["Editor", "Author", "Paper"]}, {"Author": 1, "Editor": 1, "Paper": 2}, 4),
        ({"labels": [UNLABELLED, "Venue"]}, {UNLABELLED: 1, "Venue": 1}, 1),
        ({"exclude_labels": ["Editor", UNLABELLED, "Venue"]}, {"Author": 1, "Paper": 2}, 2),
        ({"labels": ["Author", "Paper"], "types": ["CITES"]}, {"Author": 2, "Paper": 2}, 1),
        (
            {
                "exclude_types": ["IN"],
                "where": {"Author": "n.born > 1960 // young", "WROTE": "r.share > 0.5"},
            },
            {UNLABELLED: 1, "Author": 1, "Paper": 2, "Venue": 1},
            2,
        ),
    ],
)
def test_selections_reconcile_and_write_nothing(database, selection, nodes, edges):
    database.write(LIBRARY)
    before = contents(database)
    graph = extract(database, Selection(**selection))
    assert (sizes(graph), graph.num_edges) == (nodes, edges)
    assert_counts_reconcile(graph, database)
    assert contents(database) == before


def test_properties_keys_and_time_can_be_chosen(database):
    database.write(LIBRARY)
    graph = extract(
        database,
        Selection(
            exclude_properties=["Author.secret", "share"],
            keys={"Author": ["born"], "Venue": []},
            time={"Paper": "printed"},
        ),
    )
    assert graph.nodes["Author"].ids.to_pylist() == ["1950", "1980"]
    assert list(graph.nodes["Author"].properties) == ["born", "id"]
    assert graph.nodes["Venue"].key.properties == ()
    assert set(graph.nodes["Paper"].properties) == {"time", "property_year"}
    assert graph.nodes["Paper"].properties["time"][0].as_py() == date(2001, 2, 3)
    assert not graph.edges[Relation("Author", "WROTE", "Paper")].properties
    only = extract(database, Selection(properties=["born"]))
    assert [name for nodes in only.nodes.values() for name in nodes.properties] == ["born"]


def test_a_query_defines_a_type(each_database):
    each_database.write(LIBRARY)
    query = """MATCH (a:Author)-[:WROTE]->(p) OPTIONAL MATCH (p)-[:IN]->(v)
        RETURN a AS source, v AS target, count(p) AS weight;"""
    graph = extract(each_database, Selection(types=["AT"], queries={"AT": query}))
    assert edge_list(graph) == [("Author.AT.Venue", who, "v", {"weight": 1}) for who in "ab"]
    assert graph.dropped["query rows with a null end"] == 1


@pytest.mark.parametrize("labels", [(), ("Prolific", "Author", "Venue")])
def test_a_query_defines_a_node_type(each_database, labels):
    each_database.write(LIBRARY)
    queries = {
        "Prolific": """MATCH (a)-[:WROTE]->() WITH a, count(*) AS papers WHERE papers > 1
            RETURN a AS node, papers""",
        "Output": """MATCH (a:Author) OPTIONAL MATCH (a:Editor)-->(p) RETURN p AS node
            UNION ALL MATCH (p)-[:IN]->() RETURN p AS node
            UNION ALL MATCH (p:Editor) RETURN p AS node""",
    }
    graph = extract(each_database, Selection(labels=labels, queries=queries))
    assert sizes(graph) == {"Author": 1, "Output": 3, "Prolific": 1, "Venue": 1}
    prolific = graph.nodes["Prolific"]
    assert (prolific.ids.to_pylist(), prolific.key) == (["b"], Key(labels=("Author",)))
    assert pa.table(prolific.properties).to_pylist() == [{"born": 1980, "papers": 2}]
    assert graph.nodes["Output"].key == Key((), (), (UNLABELLED, "Paper"))
    assert {str(relation): len(edges) for relation, edges in graph.edges.items()} == {
        "Author.WROTE.Output": 1,
        "Output.CITES.Output": 1,
        "Output.IN.Venue": 2,
        "Prolific.WROTE.Output": 2,
    }
    assert graph.dropped == {"query rows with a null node": 1}
    assert_counts_reconcile(graph, each_database)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"labels": ["author"]}, "Did you mean 'Author'"),
        ({"types": ["WROT"]}, "Did you mean 'WROTE'"),
        ({"exclude_properties": ["Author.secrte"]}, "Unknown property"),
        ({"where": {"Paper": "p.year > 1"}}, "condition on Paper"),
        ({"keys": {"Paper": ["printed"]}}, "1 nodes have no printed"),
        ({"time": {"Author": "secret"}}, "not numbers or dates"),
        ({"time": {"WROTE": "when"}}, "Unknown property of WROTE"),
        ({"queries": {"IN": "RETURN 1"}}, "another name"),
        ({"queries": {"T": "MATCH (a)-->(b) RETURN a, b"}}, "source and target"),
        ({"queries": {"T": "RETURN 1 AS source, 2 AS target"}}, "query for T"),
        ({"queries": {"Paper": "MATCH (node) RETURN node"}}, "another name"),
        ({"queries": {"T": "MATCH ()-[node]->() RETURN node"}}, "query for T"),
        ({"queries": {"T": "MATCH (node)-->(b) RETURN node, b.id AS id"}}, "several values"),
        ({"queries": {"T": "CREATE (a) RETURN a AS source, a AS target"}}, "would write"),
    ],
)
def test_a_wrong_selection_is_named(database, selection, message):
    database.write(LIBRARY)
    before = contents(database)
    with pytest.raises(SettingsError, match=message):
        extract(database, Selection(**selection))
    assert contents(database) == before


def test_an_empty_database_is_named(database):
    with pytest.raises(InputError, match="is empty"):
        extract(database)


def test_writes_during_extraction_give_no_false_edge_or_lost_key(each_database, monkeypatch):
    monkeypatch.setattr(scan, "_ROWS_PER_CHUNK", 100)
    pairs = "UNWIND range($low, $low + $n - 1) AS i CREATE (:A {id: i})-[:T {i: i}]->(:B {id: i})"
    each_database.write(pairs, low=0, n=1000)
    stop = threading.Event()

    def churn():
        low = 0
        while not stop.is_set():
            each_database.write(pairs, low=low + 1000, n=5)
            each_database.write("MATCH (n:A|B) WHERE n.id < $low DETACH DELETE n", low=low)
            low += 5

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        graphs = [extract(each_database) for _ in range(4)]
    finally:
        stop.set()
        writer.join()
    assert any(graph.dropped for graph in graphs)
    for graph in graphs:
        assert {label: n.key.properties for label, n in graph.nodes.items()} == {
            "A": ("id",),
            "B": ("id",),
        }
        assert graph.num_edges and all(s == t for _, s, t, _ in edge_list(graph))


def test_the_queries_to_plan_do_not_grow_with_labels_and_types(database, monkeypatch):
    texts, run = set(), Database._run

    def watched(self, mode, query, parameters):
        if "CREATE CONSTRAINT" not in query:
            texts.add(query)
        return run(self, mode, query, parameters)

    graph = make_graph(
        {f"L{i}": 2 for i in range(6)}, {f"L{i % 6}.T{i}.L{i // 6}": [(0, 1)] for i in range(36)}
    )
    monkeypatch.setattr(Database, "_run", watched)
    assert [load(graph, database).relationships_created for _ in "ab"] == [36, 0]
    assert fingerprint(extract(database)) == fingerprint(graph)
    assert len(texts) < 20


def test_sizes_come_from_the_count_store(each_database):
    query = "EXPLAIN RETURN [COUNT { (x) }, COUNT { (x:A) }, COUNT { (:A)-[x:T]->() }]"
    with each_database.session() as session:
        plan = str(session.run(query).consume().plan)
    assert "CountStore" in plan and "Scan" not in plan
