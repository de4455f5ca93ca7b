import json

import pytest

from hetvec.connectors.files.opening import open_graph
from hetvec.errors import InputError
from tests.connectors.files.samples import open_file, triples, values, write

MAG = {
    "raw/num-node-dict.csv.gz": "author,paper\n2,3\n",
    "raw/triplet-type-list.csv.gz": "author,writes,paper\n",
    "raw/nodetype-has-label.csv.gz": "author,paper\nFalse,True\n",
    "raw/relations/author___writes___paper/edge.csv.gz": "0,2\n1,0\n",
    "raw/relations/author___writes___paper/num-edge-list.csv.gz": "2\n",
    "raw/relations/author___writes___paper/edge_reltype.csv.gz": "0\n0\n",
    "raw/node-feat/paper/node-feat.csv.gz": "0.5,1\n2,3\n4,5\n",
    "raw/node-feat/paper/node_year.csv.gz": "2017\n2018\n2019\n",
    "raw/node-label/paper/node-label.csv.gz": "246\n0\n246\n",
    "split/time/nodetype-has-split.csv.gz": "author,paper\nFalse,True\n",
    "split/time/paper/train.csv.gz": "0\n",
    "split/time/paper/valid.csv.gz": "1\n",
    "split/time/paper/test.csv.gz": "2\n",
}


@pytest.mark.parametrize("inside", ["", "raw"])
def test_ogbn_mag_layout(inside):
    graph = open_graph(write(MAG) / inside)

    assert triples(graph) == ["author:0 writes paper:2", "author:1 writes paper:0"]
    assert values(graph.edges["author", "writes", "paper"]) == {}
    assert values(graph.nodes["paper"]) == {
        "features": [[0.5, 1], [2, 3], [4, 5]],
        "year": [2017, 2018, 2019],
        "label": ["246", "0", "246"],
        "split": ["train", "val", "test"],
    }


def test_ogbn_arxiv_layout():
    files = {
        "num-node-list": "4",
        "num-edge-list": "1",
        "edge": "1,0",
        "node-label": "7\nnan\n1\n1",
    }
    files = {f"raw/{name}.csv.gz": text + "\n" for name, text in files.items()}
    files |= {
        f"split/time/{name}.csv.gz": f"{n}\n" for n, name in enumerate(["test", "valid", "train"])
    }

    graph = open_graph(write(files))

    assert triples(graph) == ["Node:1 LINKED Node:0"]
    assert values(graph.nodes["Node"]) == {
        "label": ["7", None, "1", "1"],
        "split": ["test", "val", "train", None],
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"raw/relations/author___writes___paper/edge.csv.gz": "0,2\n2,0\n"}, "row 2: 2 is not"),
        ({"raw/node-feat/paper/node_year.csv.gz": "2017\n"}, "has 1 rows, not 3"),
        ({"raw/num-node-dict.csv.gz": "author,paper\n1,1\n1,2\n"}, "a single graph"),
    ],
)
def test_damaged_ogb_folder(change, message):
    with pytest.raises(InputError, match=message):
        open_graph(write(MAG | change))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def entity(key, name=None, **more):
    return {"id": f"https://openalex.org/{key}", "display_name": name, **more}


def test_openalex_snapshot():
    ada = {"author": entity("A1", "Ada"), "institutions": [entity("I1", "UCL"), {"id": None}]}
    first = entity(
        "W1",
        "Graphs",
        publication_year=2020,
        abstract_inverted_index={"be": [1, 3], "to": [0], "or": [2]},
        authorships=[ada, ada, {"author": entity("A9999999999")}, {"author": {"id": None}}],
        primary_location={"source": entity("S1", "Nature")},
        topics=[entity("T1", "GNN", subfield=entity("subfields/17", "AI"), field={"id": 2})],
        referenced_works=["https://openalex.org/W2", "https://openalex.org/W404"],
    )
    second = entity(
        "W2",
        publication_year=2015,
        abstract_inverted_index=None,
        authorships=[ada],
        primary_location=None,
        concepts=[entity("C1", score=0.4), entity("C2", score=0)],
    )
    files = {
        "data/works/manifest": "{}",
        "data/works/updated_date=2024-02-01/part_000.gz": lines(first, second),
        "data/works/updated_date=2023-01-01/part_000.gz": lines(entity("W1", "Old title")),
        "data/authors/updated_date=2024-02-01/part_000.gz": lines(
            entity("A2", "Bo", last_known_institutions=[entity("I1", "UCL")])
        ),
    }

    graph = open_graph(write(files))

    assert triples(graph) == [
        "Author:A1 AFFILIATED_WITH Institution:I1",
        "Author:A1 WROTE Paper:W1",
        "Author:A1 WROTE Paper:W2",
        "Author:A2 AFFILIATED_WITH Institution:I1",
        "Field:T1 PART_OF Field:subfields/17",
        "Field:subfields/17 PART_OF Field:fields/2",
        "Paper:W1 CITES Paper:W2",
        "Paper:W1 IN_FIELD Field:T1",
        "Paper:W1 PUBLISHED_IN Venue:S1",
        "Paper:W2 IN_FIELD Field:C1",
    ]
    assert values(graph.nodes["Paper"]) == {
        "name": ["Graphs", None],
        "text": ["Graphs\nto be or be", None],
        "year": [2020, 2015],
    }
    assert values(graph.edges["Author", "AFFILIATED_WITH", "Institution"]) == {"year": [2015, None]}
    assert graph.dropped == {
        "authorships with no known author": 2,
        "second records of a paper": 1,
        "CITES edges to papers that are not in the files": 1,
    }


def test_open_academic_graph():
    index = json.dumps({"IndexLength": 2, "InvertedIndex": {"world": [1], "Hello": [0]}})
    files = {
        "mag_papers_0.txt": lines(
            {
                "id": 1,
                "title": "One",
                "year": 2001,
                "authors": [{"name": "Ada", "id": 5, "org": "UCL, London", "org_id": 8}],
                "venue": {"id": 3, "raw": "Nat."},
                "fos": [{"name": "Data mining", "w": 0.6}],
                "references": ["2"],
                "indexed_abstract": index,
            },
            {
                "id": "2",
                "title": "Two",
                "year": 0,
                "authors": [{"name": "Bo  Li", "id": "", "org": ""}],
                "venue": "Cell",
                "fos": ["data mining"],
                "keywords": ["graphs"],
            },
        ),
        "mag_venues.txt": lines({"id": 3, "JournalId": 3, "DisplayName": "Nature"}),
        "mag_affiliations.txt": lines({"id": 8, "DisplayName": "UCL"}),
        "mag_authors_0.txt": lines({"id": 6, "name": "Cy", "pubs": [{"i": 2, "r": 1}, {"i": 9}]}),
        "paper_linking_pairs.txt": lines({"mid": "1", "aid": "a"}),
    }

    graph = open_graph(write(files))

    assert triples(graph) == [
        "Author:5 AFFILIATED_WITH Institution:8",
        "Author:5 WROTE Paper:1",
        "Author:6 WROTE Paper:2",
        "Author:name:bo li WROTE Paper:2",
        "Paper:1 CITES Paper:2",
        "Paper:1 IN_FIELD Field:name:data mining",
        "Paper:1 PUBLISHED_IN Venue:3",
        "Paper:2 HAS_KEYWORD Keyword:name:graphs",
        "Paper:2 IN_FIELD Field:name:data mining",
        "Paper:2 PUBLISHED_IN Venue:name:cell",
    ]
    papers = values(graph.nodes["Paper"])
    assert set(zip(papers["text"], papers["year"], strict=True)) == {
        ("One\nHello world", 2001),
        ("Two", None),
    }
    assert values(graph.nodes["Venue"]) == {"name": ["Nature", "Cell"]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "2", "tit', "row 3: not valid JSON"),
        ('{"title": "x"}', r"row 3: .*no field 'id'"),
        ('{"id": "2", "year": "soon"}', "row 3: .*soon"),
        ('{"id": "2", "title": "x", "references": "13"}', "row 3: .*references"),
    ],
)
def test_bad_line_is_named(line, message):
    with pytest.raises(InputError, match=message):
        open_file('{"id": "1", "title": "One"}\n\n' + line, "papers.jsonl")


def test_title_cut_inside_a_character_is_kept():
    graph = open_file('{"id": "1", "title": "Half \\ud83d"}', "papers.txt")

    assert values(graph.nodes["Paper"])["name"] == ["Half \\ud83d"]
