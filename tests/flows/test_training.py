"""`train`, `compare` and `explain`, as a user runs them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import HetvecError
from hetvec.graph.graph import Relation
from tests.graphs import clinic, make_graph
from tests.servers import contents

TREATS = Relation("Drug", "TREATS", "Disease")
QUICK = {"embedding": "none"}


@pytest.fixture
def graph():
    graph = clinic()
    hetvec.write_graph(graph, "graph")
    return graph


def command(line):
    arguments = [*line.split(), "--graph", "graph"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def number(node_id):
    return int("".join(filter(str.isdigit, node_id)))


def test_links_are_new_best_first_and_scored_beside_the_baseline(graph):
    printed = command("train --link Drug.TREATS --top-k 3 --out links.csv")
    table = pyarrow.csv.read_csv("links.csv")
    drugs, diseases = (np.array([*map(number, table[x].to_pylist())]) for x in ("source", "target"))

    assert table.column_names == ["source_label", "source", "target_label", "target", "score"]
    assert diseases.tolist() == np.repeat(np.arange(120), 3).tolist()
    assert not graph.matrix(TREATS)[drugs, diseases].any()
    assert (np.diff(table["score"].to_numpy().reshape(-1, 3)) <= 0).all()
    assert np.mean(drugs % 4 == diseases % 4) > 0.9
    score = hetvec.runs()[0].scores[0]
    assert score.metric == "mrr" and f"against {score.baseline:.3f} for the degree" in printed


def test_every_node_gets_a_class_and_what_restates_it_is_reported():
    graph = clinic()
    columns, groups = graph.nodes["Disease"].properties, np.arange(120) % 4
    columns.update(kind=pa.array(groups, mask=np.arange(120) >= 80))
    hetvec.write_graph(graph, "graph")
    printed = command("train --classify Disease.kind --out classes.parquet")
    table = pq.read_table("classes.parquet")

    assert table.column_names == ["id", "prediction", "score"]
    assert np.mean(table["prediction"].to_numpy()[80:] == groups[80:]) > 0.9
    assert "restating the target: Disease.label" in printed


def test_a_score_that_may_be_chance_says_so():
    graph = clinic()
    graph.nodes["Disease"].properties["rare"] = pa.array(np.arange(120) == 0)
    for name, is_doubted in [("label", False), ("rare", True)]:
        printed = str(hetvec.train(graph=graph, classify=f"Disease.{name}", settings=QUICK))
        assert ("do not show that this is any better" in printed) == is_doubted


def test_a_seed_gives_the_same_links_again(graph):
    first, second = (hetvec.train(graph=graph, link="TREATS", settings=QUICK) for _ in range(2))
    assert first.predictions.equals(second.predictions)


@pytest.mark.parametrize("method", ["paths", "metapath2vec"])
def test_only_the_given_candidates_are_ranked(graph, method):
    offered = {(drug, disease) for disease in range(100) for drug in range(disease % 7, 60, 7)}
    rows = [{"source": f"drug{a}", "target": f"disease{b}"} for a, b in offered]
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), "offered.csv")
    command(f"train {method} --link TREATS --candidates offered.csv --top-k 60 --out links.csv")

    ranked = pyarrow.csv.read_csv("links.csv").to_pylist()
    pairs = [(number(row["source"]), number(row["target"])) for row in ranked]
    assert sorted(pairs) == sorted(pair for pair in offered if not graph.matrix(TREATS)[pair])
    assert hetvec.runs()[0].scores[0].value > 0.5


def test_namesakes_are_told_apart_by_their_neighbours(graph):
    # Each surname has one drug of each group.
    graph.nodes["Drug"].properties["surname"] = pa.array(np.arange(60) // 4)
    result = hetvec.train(graph=graph, link="TREATS", namesakes="surname", settings=QUICK)
    assert result.record.scores[0].value > 0.85 > 0.65 > result.record.scores[0].baseline


def test_nodes_with_no_edges_at_all_are_ranked_by_their_text():
    topic = np.arange(200) % 10
    graph = make_graph({"Paper": 200, "Field": 10}, {"Paper.IN.Field": [*enumerate(topic)]})
    texts = [f"on topic{x} number{row}" for row, x in enumerate(topic)]
    graph.nodes["Paper"].properties["text"] = pa.array(texts)
    result = hetvec.train(graph=graph, link="IN", for_label="Paper", split="cold")
    assert result.record.scores[0].value > 0.95


def test_compare_gives_each_method_the_same_splits(graph):
    line = "compare paths metapath2vec --link TREATS --seeds 2 --set paths.embedding=none"
    rows = json.loads(command(f"{line} --set dim=16 --json"))
    mrr = {row["method"]: row for row in rows if row["metric"] == "mrr"}
    alone = [
        hetvec.train(graph=graph, link="TREATS", seed=seed, settings=QUICK).record.scores[0]
        for seed in (0, 1)
    ]

    assert list(mrr) == ["paths", "metapath2vec", "degree baseline"]
    assert mrr["paths"]["mean"] == pytest.approx(np.mean([x.value for x in alone]))
    assert mrr["paths"]["spread"] == pytest.approx(np.std([x.value for x in alone], ddof=1))
    assert mrr["degree baseline"]["mean"] == pytest.approx(np.mean([x.baseline for x in alone]))
    assert "majority baseline" in command("compare --classify Disease.label --seeds 1")


def test_explain_lists_real_paths():
    edges = {"Drug.BINDS.Gene": [(0, 0), (1, 0)], "Disease.NEEDS.Gene": [(0, 0)]}
    hetvec.write_graph(make_graph({"Drug": 3, "Gene": 1, "Disease": 1}, edges), "graph")
    assert "0.707   drug0 -BINDS-> gene0 <-NEEDS- disease0" in command("explain drug0 disease0")
    assert "No path" in command("explain Drug:drug2 disease0")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train", "either classify"),
        ("train paths --classify Disease.label", "paths cannot classify"),
        ("train --link TREATS --set dimm=3", "Did you mean 'dim'"),
        ("train --link TREATS --set embedding=word2vec", "Unknown method 'word2vec'"),
        ("train --link TREATS --candidates nowhere.csv", "no file nowhere.csv"),
        ("train metapath2vec --link TREATS --pretrained x", "cannot be fine-tuned"),
        ("train grale --classify Disease.label --pretrained x", "cannot be fine-tuned"),
        ("train --classify Disease.label --split cold", "link only"),
        ("compare --link TREATS --set walks=3", "Unknown setting 'walks'"),
        ("explain drug0 Drug:drug0", "same node"),
    ],
)
def test_a_mistake_is_named(graph, line, words):
    with pytest.raises(HetvecError, match=words):
        command(line)


def test_predictions_are_published_apart_from_facts_and_never_become_inputs(database):
    graph = clinic()
    hetvec.load(graph, database)
    before = contents(database)
    tasks = [{"link": "TREATS", "write": "TREATS"}, {"classify": "Disease.label", "write": "label"}]
    first = [hetvec.train(settings=QUICK, top_k=2, **task).record for task in tasks]

    assert database.read("MATCH ()-[r:PREDICTED_TREATS]->() RETURN count(r)")[0][0] == 240
    agree = "MATCH (n:Disease) WHERE n.predicted_label = n.label RETURN count(n)"
    assert database.read(agree)[0][0] > 110
    again = hetvec.train(settings=QUICK, top_k=1, **tasks[0]).record
    assert again.fingerprint == first[0].fingerprint
    assert hetvec.rollback("PREDICTED_TREATS").written == 240
    hetvec.unpublish()
    assert contents(database) == before
