"""`associate`, `changes`, merged nodes and classes held as edges, as a user runs them."""

from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import HetvecError
from hetvec.flows.config import Config
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.reports import markdown_report
from hetvec.graph.merging import leaders
from tests.flows.pipelines import no_workers, run_once, vectors_in, vectors_of  # noqa: F401
from tests.graphs import make_graph
from tests.visits import named_by, visits, with_pairs

MERGE = {"Drug": "substance"}


@pytest.fixture
def graph():
    graph = visits()
    hetvec.write_graph(graph, "graph")
    return graph


def command(line):
    arguments = [*line.split(), "--graph", "graph"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_associate_writes_exact_counts_best_first(graph):
    printed = command("associate Diagnosis Drug --top-k 3 --out pairs.csv")
    table = pyarrow.csv.read_csv("pairs.csv")
    diagnoses, drugs = named_by(graph, "DIAGNOSED"), named_by(graph, "GIVEN_AT")

    assert table.column_names == [
        *["source_label", "source", "target_label", "target", "score"],
        *["count", "expected", "ratio", "ratio_low", "ratio_high"],
    ]
    assert (np.diff(table["score"].to_numpy().reshape(20, 3)) <= 0).all()
    for place, row in enumerate(table.to_pylist()):
        a, b = int(row["source"][9:]), int(row["target"][4:])
        has_a, has_b = (np.array([x in own for own in y]) for x, y in [(a, diagnoses), (b, drugs)])
        assert row["count"] == np.sum(has_a & has_b)
        assert row["expected"] == pytest.approx(has_a.sum() * has_b.sum() / 1500)
        assert a == 0 or place % 3 == 2 or b // 2 == a
    for words in ("for the count baseline", "for the ratio baseline", "does not show that one"):
        assert words in printed
    assert hetvec.runs()[0].command == "associate"


def test_associate_for_one_node_with_a_minimum_and_a_plain_order(graph):
    result = hetvec.associate("Drug", "Drug", graph, node="Drug 6", order="count", min_count=3)
    counts = Counter(x for own in named_by(graph, "GIVEN_AT") if 6 in own for x in own - {6})
    assert result.pairs["count"].to_pylist() == [n for _, n in counts.most_common(10) if n >= 3]
    assert set(result.strongest["source_name"].to_pylist()) == {"Drug 6"}


@pytest.mark.parametrize("ask", [hetvec.associate, hetvec.changes])
def test_records_that_name_no_pair_give_an_empty_table(ask):
    graph = make_graph({"R": 2, "A": 2, "B": 2}, {"R.X.A": [(0, 0)], "R.Y.B": [(1, 0)]})
    graph.nodes["R"].properties["year"] = pa.array([2000, 2001])
    assert len(ask("A", "B", graph, through="R", out="none.parquet").pairs) == 0
    assert "source" in pq.read_table("none.parquet").column_names


def test_what_associate_wrote_is_evaluated_by_whole_records():
    hetvec.write_graph(visits(400), "graph")
    command("associate Symptom Drug --out graph/edges/Symptom__GOES_WITH__Drug.parquet")
    printed = command("train --link GOES_WITH --set embedding=none --set epochs=2")
    assert "whole Visit records were held out" in printed
    assert "held-out pairs are still joined by another relation" in printed


def test_a_class_held_as_an_edge_is_scored_with_and_without_what_gives_it_away():
    graph = visits(600)
    ends = [(row, int(0 in own)) for row, own in enumerate(named_by(graph, "NOTED")[:550])]
    hetvec.write_graph(with_pairs(graph, "Visit.ENDED.Outcome", ends), "graph")
    printed = command("train --classify Visit.ENDED --set embedding=none --out ends.csv")
    accuracy = {x.subset: x.value for x in hetvec.runs()[0].scores if x.metric == "accuracy"}

    assert "NOTED Symptom 'Symptom 0' gives 'outcome1'" in printed
    assert "50 Visit nodes have no edge of Visit.ENDED.Outcome" in printed
    assert accuracy["test"] > 0.95 > accuracy["no_giveaways"]
    table = pyarrow.csv.read_csv("ends.csv")
    assert len(table) == 600 and set(table["prediction"].to_pylist()) == {"outcome0", "outcome1"}


@pytest.mark.parametrize(
    "period", ["--since 2023-04-15", "--days 300", "--since 2023-04 --until 2024"]
)
def test_changes_names_the_date_property_and_finds_the_planted_pairs(graph, period):
    printed = command(f"changes Diagnosis Symptom {period} --out changes.csv")
    rows = pyarrow.csv.read_csv("changes.csv").to_pylist()
    clearest = {row["change"]: row for row in reversed(rows)}
    pairs = Counter(
        pair
        for both in zip(named_by(graph, "DIAGNOSED"), named_by(graph, "NOTED"), strict=True)
        for pair in product(*both)
    )
    assert "By Visit.day" in printed and "new: Diagnosis 0 with Symptom 30" in printed
    assert (clearest["new"]["before"], clearest["new"]["after"]) == (0, pairs[0, 30])
    if "until" not in period:
        assert (clearest["vanished"]["target"], clearest["vanished"]["before"]) == (
            "symptom31",
            pairs[1, 31],
        )


def test_the_flow_reports_changes_and_skips_an_unchanged_graph():
    graph = visits()
    graph.nodes["Symptom"].properties["name"] = pa.array([f"*{row}|" for row in range(32)])
    days = graph.nodes["Visit"].properties
    days["day"] = pa.array([f"{day}T23:30:00.5-05:00" for day in days["day"].to_pylist()])
    hetvec.write_graph(graph, "graph")
    config = Config(graph="graph", changes=[{"source": "Diagnosis", "target": "Symptom"}])
    report = markdown_report(Pipeline(config).run())
    assert "By Visit.day" in report and r"| new | Diagnosis 0 | \*30\| | 0 |" in report
    assert Pipeline(config).run()[0].status == "skipped"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("associate Drug Symtom", "Did you mean 'Symptom'"),
        ("associate Drug Symptom --through Diagnosis", "Drug -GIVEN_AT-> Visit -NOTED-> Symptom"),
        ("associate Drug Symptom --via GIVEN", "Did you mean 'GIVEN_AT'"),
        ("associate Drug Symptom --order lift", "'learned', 'count' or 'ratio'"),
        ("associate Drug Symptom --for symptom1", "No node"),
        ("changes Drug Symptom --since yesterday", "Visit.day holds dates"),
        ("changes Drug Symptom --since 2023 --until 2021", "ends before it starts"),
        ("changes Drug Symptom --time-property name", "text that is no date"),
    ],
)
def test_a_mistake_is_named(graph, line, words):
    with pytest.raises(HetvecError, match=words):
        command(line)


def test_nodes_without_a_value_are_merged_with_nothing():
    graph = make_graph({"A": 6}, {})
    graph.nodes["A"].properties["kind"] = pa.array(["x", None, " ", "x", None, " "])
    assert leaders(graph, {"A": "kind"})["A"].tolist() == [0, 1, 2, 0, 4, 5]
    with pytest.raises(HetvecError, match="Did you mean 'kind'"):
        leaders(graph, {"A": "kin"})


def test_the_config_merges_for_commands_too_and_a_record_counts_once(graph):
    Path("hetvec.toml").write_text('[merge]\nDrug = "substance"\n')
    embedded = hetvec.embed("fastrp", "graph", settings={"dim": 16})
    vectors = vectors_of(embedded.embedding)
    assert all(vectors[f"drug{row}"] == vectors[f"drug{row ^ 1}"] for row in range(60))
    assert len({vectors[f"drug{row}"] for row in range(60)}) == 30

    [row] = hetvec.associate("Drug", "Diagnosis", "graph", node="drug7", top_k=1).pairs.to_pylist()
    both = zip(named_by(graph, "GIVEN_AT"), named_by(graph, "DIAGNOSED"), strict=True)
    assert (row["source_merged"], row["target"]) == ("substance 3", "diagnosis3")
    assert row["count"] == sum(bool(drugs & {6, 7}) and 3 in own for drugs, own in both)


def twins():
    """Pairs of brands. Each pair's class and diseases are random, and only a twin can tell them."""
    rng, rows = np.random.default_rng(0), np.arange(400)
    treated = rng.integers(100, size=(200, 3))[rows // 2]
    edges = {"Drug.TREATS.Disease": np.column_stack([rows.repeat(3), treated.ravel()])}
    graph = make_graph({"Drug": 400, "Disease": 100}, edges)
    graph.nodes["Drug"].properties.update(
        substance=pa.array([f"s{row // 2}" for row in rows]),
        label=pa.array(rng.choice(list("abcd"), 200)[rows // 2].tolist()),
    )
    return graph


@pytest.mark.parametrize(
    "task",
    [
        {"classify": "Drug.label"},
        {"link": "TREATS", "for_label": "Drug"},
        {"link": "TREATS", "for_label": "Drug", "split": "cold"},
    ],
    ids=["classes", "links", "cold"],
)
def test_no_twin_gives_a_held_out_answer_away(task):
    hetvec.write_graph(twins(), "twins")
    leaky = hetvec.train(graph="twins", **task).record.scores[0]
    Path("hetvec.toml").write_text('[merge]\nDrug = "substance"\n')
    honest = hetvec.train(graph="twins", **task).record.scores[0]
    assert leaky.value > leaky.baseline + 0.3
    assert honest.value < honest.baseline + 0.15


@pytest.mark.usefixtures("no_workers")
def test_a_pipelines_tasks_follow_its_merge():
    hetvec.write_graph(twins(), "twins")
    config = Config(graph="twins", merge=MERGE, tasks=[{"classify": "Drug.label"}])
    with pytest.raises(HetvecError, match="majority"):
        Pipeline(config).run()


def test_train_refuses_a_mistyped_weight():
    with pytest.raises(HetvecError, match="Unknown edge property 'wieght'"):
        hetvec.train("fastrp", twins(), link="TREATS", settings={"weight": "wieght"})


@pytest.mark.usefixtures("no_workers")
def test_a_new_brand_gets_its_substances_published_vector(database):
    hetvec.load(visits(200), database)
    run_once(write="embedding", merge=MERGE, gate={"evaluate": False})
    before = vectors_in(database)
    assert before["drug4"] == before["drug5"] != before["drug6"]
    database.write("CREATE (:Drug {id: 'a brand', substance: 'substance 2'})")
    hetvec.refresh()
    after = vectors_in(database)
    assert after["a brand"] == after["drug4"] == after["drug5"]
    assert after["drug6"] == before["drug6"]
