from datetime import UTC, date, datetime

import pytest

from hetvec.connectors.files.opening import open_graph
from hetvec.errors import InputError
from tests.connectors.files.samples import open_file, triples, values, write


def test_header_files_parts_id_spaces_and_several_labels():
    files = {
        "books_header.csv": "isbn:ID(Book-ID),title,year:int,:LABEL,note:IGNORE\n",
        "books-part1.csv": '1,"Emma, a novel",1815,Item;Book,x\n',
        "books-part2.csv.gz": "02,Ulysses,,Banned;Book;Item,y\n",
        "people.csv": ":ID(People){label:Person};name;:LABEL\n1;Jane;Item\n",
        "rels/w.csv": ":START_ID(People),source,:END_ID(Book-ID),:TYPE\n1,a,1,WROTE\n1,,02,READ\n",
        "rels/KNOWS.csv": ":START_ID(People),:END_ID(People)\n1,1\n",
    }

    graph = open_graph(write(files))

    assert triples(graph) == [
        "Person:1 KNOWS Person:1",
        "Person:1 READ Book:02",
        "Person:1 WROTE Book:1",
    ]
    books = graph.nodes["Book"]
    assert books.other_labels.to_pylist() == [["Item"], ["Banned", "Item"]]
    assert values(books) == {
        "isbn": ["1", "02"],
        "title": ["Emma, a novel", "Ulysses"],
        "year": [1815, None],
    }
    assert values(graph.edges["Person", "WROTE", "Book"]) == {"property_source": ["a"]}


def test_declared_types():
    header = (
        "id:ID,code,on:boolean,xs:float[],tags:string[],day:date,"
        'at:datetime{timezone:Europe/Stockholm},"v:vector{coordinateType:int,dimensions:2}"\n'
    )
    rows = "a,5,true,1;2.5,x;y,2018-05-10,2018-05-10T10:30,1;2\n"
    rows += "b,6,false,,z,,2018-05-10T10:30[Asia/Tokyo],3;4\n"

    assert values(open_file(header + rows, "Thing.csv").nodes["Thing"]) == {
        "code": ["5", "6"],
        "on": [True, False],
        "xs": [[1, 2.5], None],
        "tags": [["x", "y"], ["z"]],
        "day": [date(2018, 5, 10), None],
        "at": [datetime(2018, 5, 10, 8, 30, tzinfo=UTC), datetime(2018, 5, 10, 1, 30, tzinfo=UTC)],
        "v": [[1, 2], [3, 4]],
    }


def test_ids_of_several_columns():
    files = {
        "P.csv": ":ID,:ID\naa,11\nbb,22\n",
        "X.csv": ":START_ID,:START_ID,:END_ID,:END_ID\naa,11,bb,22\n",
        "Y.csv": ":START_ID,:END_ID\nbb22,aa11\n",
    }

    assert triples(open_graph(write(files))) == ["P:aa11 X P:bb22", "P:bb22 Y P:aa11"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.csv": ":ID,n:int\nx,1\ny,2\nz,many\n"}, r"b.csv, row 4: 'many' does not fit"),
        ({"b.csv": ":ID,n:integer\nx,1\n"}, "Unknown type 'integer'"),
        ({"b.csv": ":ID,:LABEL\nx,B\n1,A\n"}, r"b.csv, row 3: duplicate id '1'.*a.csv, row 2"),
        ({"r.csv": ":START_ID,:END_ID\n1,1\n1,9\n"}, r"r.csv, row 3: target '9'"),
        ({"r.csv": ":START_ID(S),:END_ID\n1,1\n"}, "Unknown label or id space 'S'"),
        ({"stray.csv": "1,2\n"}, "stray.csv has no neo4j-admin header"),
    ],
)
def test_faults_are_named(files, message):
    with pytest.raises(InputError, match=message):
        open_graph(write({"a.csv": ":ID,:LABEL\n1,A\n", **files}))
