import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError
from hetvec.graph import folder as folder_module
from hetvec.graph.folder import read_graph, write_graph
from hetvec.graph.graph import Edges, Graph, Key, Nodes, Relation
from tests.graphs import clinic, make_graph, public_graph


def contents(graph):
    def values(columns):
        return {name: (column.type, column.to_pylist()) for name, column in columns.items()}

    nodes = [
        (label, n.ids, n.key, n.other_labels, n.fingerprints, values(n.properties))
        for label, n in graph.nodes.items()
    ]
    edges = [
        (relation, e.source.tolist(), e.target.tolist(), values(e.properties))
        for relation, e in graph.edges.items()
    ]
    return nodes, edges, graph.graphs, dict(graph.dropped)


def by_hand(folder, tables):
    for name, columns in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    return folder


def test_keys_labels_and_reserved_names_survive(tmp_path):
    moment = datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)
    people = Nodes(
        pa.array(["42", "007", ""]),
        {
            "id": pa.array([1, None, 3]),
            "property_id": pa.array(["a", "b", None]),
            "hetvec_fingerprint": pa.array([True, False, None]),
            "features": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
            "seen": pa.array([moment] * 3, pa.timestamp("us", "Europe/Paris")),
        },
        Key(("code", "year"), ("string", "integer")),
        pa.array([["Actor"], [], ["Actor", "Writer"]]),
        pa.array([7, 8, 9]),
    )
    ends = np.array([[2, 0, 0, 0], [2, 1, 1, 0]], np.int32)
    edges = {
        Relation("Person", "KNOWS", "Person"): Edges(*ends, {"source": pa.array(list("wxyz"))}),
        Relation("Person", "OWNS", "Nothing"): Edges(*ends[:, :0]),
    }
    nodes = {"Person": people, "Nothing": Nodes(pa.array([], pa.string()))}
    graph = Graph(nodes, edges, dropped={"no key": 2})

    write_graph(graph, tmp_path / "graph")

    assert contents(read_graph(tmp_path / "graph")) == contents(graph)


names = st.one_of(
    st.text(max_size=120),
    st.sampled_from(["a", "A", "a-2", "a__b", "a_b", "../a", "CON", "é", "e\u0301", ".", "_a"]),
)


@given(st.lists(names, min_size=1, max_size=5, unique=True), st.lists(names, max_size=3))
def test_any_names_give_distinct_files_inside_the_folder(tmp_path_factory, labels, types):
    one = np.zeros(1, np.int32)
    graph = Graph(
        {label: Nodes(pa.array([label])) for label in labels},
        {Relation(label, name, labels[0]): Edges(one, one) for label in labels for name in types},
    )
    folder = tmp_path_factory.mktemp("names") / "graph"

    write_graph(graph, folder)

    assert contents(read_graph(folder)) == contents(graph)
    files = {path.name.lower() for path in folder.glob("*/*.parquet")}
    assert len(files) == len(graph.nodes) + len(graph.edges)
    assert "con.parquet" not in files
    (folder / "manifest.json").unlink()
    assert read_graph(folder).num_edges == graph.num_edges


def test_files_are_plain_to_other_tools(tmp_path):
    graph = make_graph({"A": 2, "B": 2}, {"A.TO.B": [(0, 1), (1, 1), (1, 0)]})
    write_graph(graph, tmp_path / "graph")

    table = pq.read_table(tmp_path / "graph/edges/A__TO__B.parquet")

    assert table == pa.table({"source": ["a0", "a1", "a1"], "target": ["b1", "b1", "b0"]})


def test_edits_by_other_tools_are_read(tmp_path):
    folder = tmp_path / "graph"
    write_graph(make_graph({"A": 2}, {"A.TO.A": [(0, 1), (1, 1), (1, 0)]}), folder)
    by_hand(
        folder,
        {
            "nodes/A": {"id": ["a1", "a0", "a2"]},
            "edges/A__NEW__A": {"source": ["a2"], "target": ["a0"]},
        },
    )

    edges = read_graph(folder).edges

    assert edges["A", "TO", "A"].source.tolist() == [1, 0, 0]
    assert edges["A", "NEW", "A"].source.tolist() == [2]


def test_folder_by_hand_may_use_integers_categories_and_double_underscores(tmp_path):
    kind = pa.array(["x", "y"], pa.large_string()).dictionary_encode()
    tables = {
        "nodes/A__1": {"id": [10, 20], "kind": kind, "__index_level_0__": [5, 6]},
        "nodes/B": {"id": pa.array(["b"], pa.large_string())},
        "edges/A__1__IS__IN__B": {"source": ["20"], "target": pa.array(["b"]).dictionary_encode()},
    }

    graph = read_graph(by_hand(tmp_path, tables))

    assert graph.nodes["A__1"].ids == pa.array(["10", "20"])
    assert graph.nodes["A__1"].properties == {"kind": pa.array(["x", "y"])}
    assert graph.edges["A__1", "IS__IN", "B"].source.tolist() == [1]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"nodes/A": {"id": ["a", "b", "a"]}}, r"A.parquet, row 3: duplicate id 'a'.*row 1"),
        ({"nodes/A": {"id": ["a", None]}}, r"A.parquet, row 2: id is empty"),
        ({"nodes/A": {"id": [1.5]}}, "holds double values"),
        ({"nodes/A": {"name": ["a"]}}, "needs a column named 'id'"),
        (
            {"edges/A__TO__A": {"source": ["a"] * 3, "target": ["a", "z", "y"]}},
            r"A__TO__A.parquet, row 2: target 'z' is not the id of any A node \(2 such",
        ),
        ({"edges/A__TO__Aa": {"source": ["a"], "target": ["a"]}}, "Did you mean 'A'"),
        ({"edges/links": {"source": ["a"], "target": ["a"]}}, "Source__TYPE__Target"),
        ({"graphs": {"id": ["g"]}}, "needs a column named 'graph'"),
        ({"graphs": {"id": [1]}, "nodes/A": {"id": ["a"], "graph": [2]}}, "graph '2' is not"),
    ],
)
def test_wrong_tables_are_named(tmp_path, tables, message):
    by_hand(tmp_path, {"nodes/A": {"id": ["a"]}, **tables})

    with pytest.raises(InputError, match=message):
        read_graph(tmp_path)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


def edit_manifest(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("nodes/Drug.parquet", lambda p: p.write_bytes(p.read_bytes()[:-20]), "as Parquet"),
        ("nodes/Drug.parquet", flip_a_byte, "as Parquet"),
        ("nodes/Drug.parquet", lambda p: p.unlink(), "is missing"),
        ("manifest.json", lambda p: p.write_text("{"), "is damaged"),
        ("manifest.json", lambda p: edit_manifest(p, version=2, nodes=0), "Upgrade hetvec"),
        (
            "manifest.json",
            lambda p: edit_manifest(p, nodes=[{"label": "A", "stem": "../a", "count": 1}]),
            "is damaged",
        ),
    ],
)
def test_damage_is_named(tmp_path, name, damage, message):
    write_graph(clinic(), tmp_path / "graph")
    damage(tmp_path / "graph" / name)

    with pytest.raises(InputError, match=message):
        read_graph(tmp_path / "graph")


def test_writing_replaces_only_what_hetvec_wrote(tmp_path):
    folder, small = tmp_path / "graph", make_graph({"A": 1}, {})
    write_graph(clinic(), folder)
    write_graph(small, folder)
    assert contents(read_graph(folder)) == contents(small)

    (folder / "notes.txt").write_text("mine")
    theirs = by_hand(tmp_path / "theirs", {"nodes/A": {"id": ["mine"]}})
    for taken in (folder, theirs, folder / "notes.txt", folder / "notes.txt" / "inside"):
        with pytest.raises(InputError):
            write_graph(small, taken)

    assert (folder / "notes.txt").read_text() == "mine"
    assert read_graph(theirs).nodes["A"].ids.to_pylist() == ["mine"]


def test_failed_write_keeps_the_old_graph(tmp_path, monkeypatch):
    def disk_full(table, path):
        raise OSError("No space left on device")

    write_graph(clinic(), tmp_path / "graph")
    monkeypatch.setattr(folder_module, "_write_parquet", disk_full)

    with pytest.raises(InputError, match="No space left"):
        write_graph(make_graph({"A": 1}, {}), tmp_path / "graph")

    assert contents(read_graph(tmp_path / "graph")) == contents(clinic())
    assert [path.name for path in tmp_path.iterdir()] == ["graph"]


def test_set_of_small_graphs_survives(tmp_path):
    graph = public_graph("mutag")
    write_graph(graph, tmp_path / "graph")

    assert len(graph.graphs) == 188
    assert contents(read_graph(tmp_path / "graph")) == contents(graph)
