import csv
import io
from datetime import UTC, date, datetime
from unicodedata import normalize

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.connectors.files.opening import open_graph
from hetvec.errors import InputError
from tests.connectors.files.samples import open_file, triples, values, write

CLEAN = "source,target,weight\n007,NA,1.5\nNA,Zoë,1200\n"
LINKED = ("Node", "LINKED", "Node")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("1200", '"1,200.0"'),
        "My network, 2024\n\n" + CLEAN,
        "sep=,\n" + CLEAN,
        'WEIGHT,To,From\n1.5,"NA","007"\n1.2e3,Zoë,NA',
        ",Source ID,Target ID,weight\n0,007,NA,1.5\n1,NA,Zoë,1200\n",
        "\ufeff007,NA,1.5\nNA,Zoë,1200\n",
        "# A graph, directed\n# FromNodeId\tToNodeId\tweight\n007\tNA\t1.5\nNA\tZoë\t1200",
    ],
)
def test_edge_list_as_people_save_it(text):
    graph = open_file(text)

    assert triples(graph) == ["Node:007 LINKED Node:NA", "Node:NA LINKED Node:Zoë"]
    assert values(graph.edges[LINKED]) == {"weight": [1.5, 1200]}


ids = st.text(
    st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n",;'), min_size=1
)


@given(
    st.lists(st.tuples(*[ids.map(lambda text: normalize("NFC", f"[{text}]"))] * 2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_ids_that_the_csv_module_writes_come_back(tmp_path_factory, pairs, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("source", "target"), *pairs])

    graph = open_graph(write({"e.csv": text.getvalue()}, tmp_path_factory.mktemp("ids")) / "e.csv")

    assert triples(graph) == sorted(f"Node:{a} LINKED Node:{b}" for a, b in pairs)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("g.edgelist", "% sym\n1  2\n\n 2 3\n", ["1 LINKED 2", "2 LINKED 3"]),
        ("g.txt.gz", "1 2 5 1300\n3 4 1 1400\n", ["1 LINKED 2", "3 LINKED 4"]),
        ("g.csv", "#ai,#ml\n#ml,#go\n", ["#ai LINKED #ml", "#ml LINKED #go"]),
        ("g.csv", "n1,n2\nn3,n4\n", ["n1 LINKED n2", "n3 LINKED n4"]),
        ("g.csv", "gene1,gene2\nTP53,MDM2\n", ["TP53 LINKED MDM2"]),
        ("g.csv", "é,a,\nb,e\u0301,\n", ["b LINKED é", "é LINKED a"]),
        ("g.csv", "u,v\n1,2\n", ["1 LINKED 2"]),
        ("g.tsv", "a b\tlikes\tc\nd\tlikes\te\n", ["a b likes c", "d likes e"]),
        ("g.txt", "01\t_is\t02\n02\t_is\t03\n", ["01 _is 02", "02 _is 03"]),
        ("g.csv", "a,b,likes\nb,c,hates\n", ["a likes b", "b hates c"]),
        ("g.csv", "Subject,Predicate,Object\na,likes,b\n", ["a likes b"]),
        ("g.csv", "head,tail,relation\na,b,likes\n", ["a likes b"]),
    ],
)
def test_lists_and_triples(name, text, expected):
    assert [each.replace("Node:", "") for each in triples(open_file(text, name))] == expected


def test_labels_from_the_header_the_name_or_columns():
    assert triples(open_file("user_id,item_id\nu1,i1\nu1,i2\n"))[0] == "user:u1 LINKED item:i1"
    assert triples(open_file("user,item\n1,1\n", "U__RATED__I.csv")) == ["U:1 RATED I:1"]
    assert triples(open_file("source_label,source,target_label,target\nA,1,B,1\n")) == [
        "A:1 LINKED B:1"
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "-3"], [1, None, -3]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["NA", "ZA", ""], ["NA", "ZA", None]),
        (["1,234", "5"], ["1,234", "5"]),
        (["1.234,5", "2,25"], [1234.5, 2.25]),
        (["TRUE", "false"], [True, False]),
        (["2024-01-31"], [date(2024, 1, 31)]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["01/02/2024"], ["01/02/2024"]),
        (["2024-01-31T10:00:00+01:00"], [datetime(2024, 1, 31, 9, tzinfo=UTC)]),
        (["['a', 'b']", '["c"]', "[]"], [["a", "b"], ["c"], []]),
        (["[draft]"], ["[draft]"]),
    ],
)
def test_columns_get_a_type_only_when_it_is_certain(cells, expected):
    rows = "".join(f"n{number}\t{cell}\n" for number, cell in enumerate(cells))

    assert values(open_file("id\tx\n" + rows, "A.tsv").nodes["A"]) == {"x": expected}


def test_graph_folder_of_text_tables():
    files = {
        "nodes/Paper.csv": 'ID,Name,Features,Labels,graph\n01,1984,"[1, 2]",a;b,7\n1,X,3 4.5,c,7\n',
        "nodes/Author.TSV": "id\tgraph\nSmith, J\t7\n",
        "edges/Author__WROTE__Paper.csv.gz": "Source;Target;type\nSmith, J;1;first\n",
    }
    graph = open_graph(write(files))

    assert triples(graph) == ["Author:Smith, J WROTE Paper:1"]
    assert values(graph.edges["Author", "WROTE", "Paper"]) == {"type": ["first"]}
    assert values(graph.nodes["Paper"]) == {
        "name": ["1984", "X"],
        "features": [[1, 2], [3, 4.5]],
        "labels": [["a", "b"], ["c"]],
        "graph": ["7", "7"],
    }
    assert len(open_graph(write({"graphs.csv": "id,label\n7,x\n"})).graphs) == 1


def test_flat_folder_finds_the_labels_of_ends():
    folder = write(
        {
            "nodes.csv": "id,kind,dose\nd,Drug,5\nf,Disease,\n",
            "Event.csv": "eventID,start,end\ne,1,2\n",
            "edges.csv": "source,relation,target\nd,TREATS,f\ne,ABOUT,f\ne,ABOUT,d\n",
            "README.txt": "Read me",
        }
    )
    pq.write_table(pa.table({"src": ["f"], "dst": ["f"]}), folder / "LIKE.parquet")

    graph = open_graph(folder)

    assert triples(graph) == [
        "Disease:f LIKE Disease:f",
        "Drug:d TREATS Disease:f",
        "Event:e ABOUT Disease:f",
        "Event:e ABOUT Drug:d",
    ]
    assert (values(graph.nodes["Drug"]), values(graph.nodes["Disease"])) == ({"dose": [5]}, {})
    assert graph.dropped == {"README.txt, which was taken for notes": 1}


def test_split_files_of_triples_make_one_graph():
    graph = open_graph(write({"train.txt": "a\tr\tb\nb\tr\tc\n", "valid.txt": "c\tr\ta\n"}))

    assert values(graph.edges["Node", "r", "Node"]) == {"split": ["train", "train", "val"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"A.csv": "id\na\n\nb\na\n"}, r"A.csv, row 5: duplicate id 'a'.*A.csv, row 2"),
        (
            {"A.csv": "id\na\n", "e.csv": 'Title\nfrom,to,type\na,a,"x\ny"\n,,\n\na,a,z\na,b,z\n'},
            r"e.csv, row 7: target 'b' is not the id of any node",
        ),
        (
            {"nodes/A.csv": "id\na\n", "edges/A__T__A.csv": "source,target\n\nz,a\n"},
            r"A__T__A.csv, row 3: source 'z'",
        ),
        ({"A.csv": "id\n1\n", "B.csv": "id\n1\n", "e.csv": "from,to\n1,1\n"}, "Source__TYPE"),
        ({"e.csv": "source,target\na,b\nc,d,e\n"}, "row 3: 3 cells where 2"),
        ({"e.csv": "source,target\na,b\nc,\n"}, "row 3: target is empty"),
        ({"A.csv": "id,name,n\na,b,1\nTotal,,1\n"}, "row 3 looks like a row of totals"),
        ({"A.csv": "person,name,age\np1,Ada,36\n"}, "not the two ends of an edge"),
        ({"e.csv": "arm,hand\nhead,tail\n"}, "the row above it looks like data"),
        ({"e.csv": 'source,target\na,"b\nc,d\ne,f\n'}, "row 2: a quote is not closed"),
        ({"e.csv": "source,target,weight\na,b,1\nb,c,#REF!\n"}, "row 3: weight is '#REF!'"),
        ({"e.csv": "source;target;weight\na;b;1,234\n"}, "row 2: weight is '1,234'"),
        ({"e.csv": "source,target,time\na,b,01/02/2024\n"}, "row 2: time is '01/02/2024'"),
        ({"A.csv": "id,features\na,1;2\nb,1;x\nc,3;4\n"}, "row 3: '1;x' does not fit"),
        ({"A.csv": "id,x,x\na,1,2\n"}, "two columns named 'x'"),
        ({"e.csv": "user,item\n1,2\n2,1\n"}, "share ids"),
        ({"e.csv": "disease,drug\nflu,zanamivir\n"}, "may be a header or an edge"),
        ({"e.csv": "source,target\nZoë,b\n".encode("cp1252")}, "not UTF-8"),
        ({"e.csv": b"source,target\n" + b"a,b\n" * 9000 + b"\xe9,b\n"}, "not UTF-8"),
        ({"e.csv": ""}, "is empty"),
        ({"e.csv": "source,target\n"}, "is empty"),
        ({"notes.md": "x"}, "Found no graph"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(files, message):
    with pytest.raises(InputError, match=message):
        open_graph(write(files))


def test_a_path_comes_before_a_data_set_of_that_name():
    assert open_graph(write({"A.csv": "id\na\n"}, "demo")).num_nodes == 1
    with pytest.raises(InputError, match="The data sets are: demo, hetionet"):
        open_graph("hetio")
    with pytest.raises(InputError, match="convert it"):
        open_file(b"PK", "graph.xlsx")
