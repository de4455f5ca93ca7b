"""Relations that records gave rise to, and classes that are held as edges."""

from collections import Counter
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from hetvec.errors import InputError
from hetvec.graph.graph import Relation
from hetvec.models import registry
from hetvec.models.base import Fit, Ranker
from hetvec.tasks.giveaways import find_giveaways
from hetvec.tasks.prepare import prepare, shuffled
from hetvec.tasks.records.counts import Records
from hetvec.tasks.records.holding import untangled
from hetvec.tasks.records.joins import find_join
from hetvec.tasks.targets import find_target
from hetvec.tasks.task import Task
from tests.graphs import clinic, make_graph, public_graph
from tests.visits import named_by, visits, with_pairs

SEEN = "Symptom.SEEN_WITH.Drug"


def together(graph, first="NOTED", second="GIVEN_AT"):
    named = zip(named_by(graph, first), named_by(graph, second), strict=True)
    return Counter(pair for both in named for pair in product(*both))


def derived(least=1):
    graph = visits(400)
    return with_pairs(graph, SEEN, [pair for pair, n in together(graph).items() if n >= least])


def pairs_of(graph, name):
    edges = graph.edges[Relation(*name.split("."))]
    return set(zip(edges.source.tolist(), edges.target.tolist(), strict=True))


def by_records(trial):
    """A ranker that only counts the records that are left."""
    records = Records.of(trial.graph, find_join(trial.graph, "Symptom", "Drug", "Visit"))
    scores = (records.sources.T @ records.targets).toarray().astype(np.float32)
    return trial.score(Fit(lambda rows: scores[rows]))


@pytest.mark.parametrize("split", ["auto", "time", "cold"])
def test_a_derived_pair_leaves_with_every_record_that_joins_it(split):
    task = Task(link=SEEN, for_label="Symptom", split=split, time_property="day")
    trial = prepare(derived(), task)
    left = together(trial.graph)
    held = {*map(tuple, trial._test.tolist()), *map(tuple, trial.problem.validation.tolist())}

    assert len(held) > 50 and held.isdisjoint(left)
    assert split == "cold" or pairs_of(trial.graph, SEEN) == set(left)
    # A record goes whole, its diagnosis too.
    emptied = [row for row, own in enumerate(named_by(trial.graph, "DIAGNOSED")) if not own]
    assert len(emptied) == trial.describe()["records"]["held_out"]
    assert split != "time" or emptied == list(range(280, 400))
    assert by_records(trial).scores["auroc"] == pytest.approx(0.5)


def test_the_ranker_learns_from_held_out_records_and_so_finds_pairs_that_none_joins_yet():
    """Each paper has two authors and two keywords of its own group, of 20."""
    rng, papers = np.random.default_rng(0), np.arange(900)
    authors, keywords = (20 * rng.integers(30, size=(2, 900)) + papers % 20 for _ in range(2))
    edges = {
        "Paper.BY.Author": np.vstack([np.column_stack([papers, x]) for x in authors]),
        "Paper.ON.Keyword": np.vstack([np.column_stack([papers, x]) for x in keywords]),
        "Author.USES.Keyword": np.vstack([np.column_stack(x) for x in product(authors, keywords)]),
    }
    graph = make_graph({"Paper": 900, "Author": 600, "Keyword": 600}, edges)
    trial = prepare(graph, Task(link="USES", for_label="Author"))
    method = registry.create("paths", Ranker)
    fit = trial.fit(method)
    assert trial.score(fit).scores["auroc"] > 0.8
    best = trial.refit(method, fit.chosen).predict(np.unique(authors)).argmax(axis=1)
    assert np.mean(best % 20 == np.unique(authors) % 20) > 0.95


def test_pair_by_pair_the_same_relation_scores_a_false_one():
    trial = prepare(derived(), Task(link=SEEN, for_label="Symptom", records="none"))
    assert by_records(trial).scores["mrr"] == 1


def test_a_threshold_is_kept_and_pairs_still_below_it_are_scored_apart():
    trial = prepare(derived(least=3), Task(link=SEEN, for_label="Symptom"))
    left = together(trial.graph)
    assert pairs_of(trial.graph, SEEN) == {pair for pair, count in left.items() if count >= 3}
    joined = sum(tuple(pair) in left for pair in trial._test.tolist())
    assert trial.describe()["still_joined_by"] == {"Visit records": joined}
    assert len(by_records(trial).unjoined.keys) == len(trial._test) - joined


def test_other_relations_from_the_same_records_lose_what_the_held_ones_gave():
    graph = derived()
    graph = with_pairs(graph, "Diagnosis.GETS.Drug", list(together(graph, "DIAGNOSED")))
    trial = prepare(graph, Task(link=SEEN))
    assert pairs_of(trial.graph, "Diagnosis.GETS.Drug") == set(together(trial.graph, "DIAGNOSED"))


def test_a_relation_that_was_derived_from_the_ranked_one_is_dropped():
    trial = prepare(derived(), Task(link="NOTED"))
    assert trial.dropped == [SEEN] and "records" not in trial.describe()


def test_one_way_pairs_within_a_label_and_paths_of_three_steps_are_detected():
    graph = visits(300)
    graph = with_pairs(
        graph, "Drug.WITH.Drug", [x for x in together(graph, "GIVEN_AT") if x[0] < x[1]]
    )
    assert untangled(graph, Relation("Drug", "WITH", "Drug"))[0].join.through == "Visit"

    graph = visits(300)
    graph.nodes["Kind"] = make_graph({"Kind": 30}, {}).nodes["Kind"]
    graph = with_pairs(graph, "Drug.IS.Kind", [(row, row // 2) for row in range(60)])
    graph = with_pairs(graph, "Symptom.GETS.Kind", [(a, b // 2) for a, b in together(graph)])
    assert untangled(graph, Relation("Symptom", "GETS", "Kind"))[0].join.through == "Visit"


@pytest.mark.parametrize("name", ["hetionet_core", "ieee_vis"])
def test_no_relation_of_a_real_graph_is_taken_for_derived(name):
    graph = public_graph(name)
    assert all(untangled(graph, relation) == (None, []) for relation in graph.edges)


def test_friends_who_all_share_a_school_are_not_derived_from_it():
    rng = np.random.default_rng(0)
    friends = [(row, row % 4 + 4 * rng.integers(50)) for row in range(200) for _ in range(3)]
    schools = [(row, row % 4) for row in range(200)]
    graph = make_graph({"P": 200, "S": 4}, {"P.KNOWS.P": friends, "P.AT.S": schools})
    assert "records" not in prepare(graph, Task(link="KNOWS")).describe()


def test_pairs_that_another_relation_joins_are_counted_and_the_rest_scored_apart():
    graph = clinic()
    treats = sorted(pairs_of(graph, "Drug.TREATS.Disease"))
    others = [(disease, (drug + step) % 60) for drug, disease in treats[::3] for step in (0, 1, 2)]
    trial = prepare(with_pairs(graph, "Disease.TRIED.Drug", others), Task(link="TREATS"))
    joined = sum(tuple(pair) in others for pair in trial._test.tolist())
    tried = trial.graph.matrix(Relation("Disease", "TRIED", "Drug")).toarray()
    evaluation = trial.score(Fit(lambda rows: tried[rows]))

    assert trial.describe()["still_joined"] == joined > 10
    assert len(evaluation.unjoined.keys) == len(evaluation.keys) - joined
    assert evaluation.scores["auroc"] > 0.6 > evaluation.unjoined.scores["auroc"]


def outcomes():
    """Visits from 500 on have no outcome. Symptom 19 means outcome 2, which is otherwise rare."""
    graph, rng = visits(600), np.random.default_rng(0)
    fatal = [19 in own or rng.random() < 0.05 for own in named_by(graph, "NOTED")]
    ends = [2 if each else rng.integers(2) for each in fatal[:500]]
    return with_pairs(graph, "Outcome.OF.Visit", [(end, row) for row, end in enumerate(ends)]), ends


@pytest.mark.parametrize("name", ["OF", "Visit.OF", "Visit.Outcome", "Outcome.OF.Visit"])
def test_a_relation_to_a_small_label_is_a_class_and_no_input(name):
    graph, ends = outcomes()
    trial = prepare(graph, Task(classify=name))
    problem = trial.problem
    assert (problem.label, problem.multilabel) == ("Visit", False)
    assert problem.classes == ("outcome0", "outcome1", "outcome2")
    assert problem.train_targets.argmax(axis=1).tolist() == [ends[row] for row in problem.train]
    assert trial.describe()["without_class"] == 100
    assert all(relation.type != "OF" for relation in trial.whole.edges)


def test_nodes_without_an_edge_can_be_a_class_and_several_edges_make_a_list():
    graph, _ = outcomes()
    problem = prepare(graph, Task(classify="OF", absent_as="well")).problem
    assert (problem.train_targets[:, problem.classes.index("well")] == (problem.train >= 500)).all()
    assert prepare(graph, Task(classify="Visit.NOTED")).problem.multilabel
    assert find_target(clinic(), "Drug.TREATS").label == "Drug"
    with pytest.raises(InputError, match="goes with classes held as edges"):
        prepare(graph, Task(classify="Drug.substance", absent_as="none"))


def test_what_nearly_gives_a_class_away_is_found_and_can_be_hidden():
    graph, ends = outcomes()
    unit = ["intensive" if end == 2 and row % 2 else "usual" for row, end in enumerate(ends)]
    graph.nodes["Visit"].properties["unit"] = pa.array(unit + ["usual"] * 100)
    trial = prepare(graph, Task(classify="OF"))
    found = find_giveaways(trial.graph, trial.problem)
    blind = trial.lacking(found)

    assert {"NOTED Symptom 'Symptom 19'", "unit = 'intensive'"} <= {each.text for each in found}
    assert {each.of for each in found} == {"outcome2"}
    assert "unit" not in blind.graph.nodes["Visit"].properties
    assert named_by(blind.graph, "NOTED") == [own - {19} for own in named_by(graph, "NOTED")]
    control = prepare(shuffled(graph, Task(classify="OF")), Task(classify="OF"))
    assert find_giveaways(control.graph, control.problem) == []


def test_classes_can_be_taken_from_a_time_on_and_unseen_ones_are_counted():
    graph = clinic()
    columns = graph.nodes["Disease"].properties
    years = columns["year"].to_numpy()
    trial = prepare(graph, Task(classify="Disease.label", since="2010"))
    assert trial._known.tolist() == np.flatnonzero(years >= 2010).tolist()
    columns["label"] = pa.array(np.where(years == 2019, "late", np.arange(120) % 2))
    unseen = prepare(graph, Task(classify="Disease.label", split="time")).describe()["unseen"]
    assert unseen == {"nodes": np.sum(years == 2019), "such_as": "late"}
