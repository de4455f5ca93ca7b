import pytest

from hetvec.ui.data.matching import best_fits, fitting_labels, overlaps
from hetvec.ui.data.reasons import reasons
from tests.ui.ward import ATLAS, named


def fits(*symptoms):
    return {x.node.name: x for x in best_fits(ATLAS, list(map(named, symptoms)), "Disease", 9)}


def test_the_disease_with_all_the_symptoms_fits_best_and_a_narrower_one_counts():
    found = fits("Fever", "Cough", "Anosmia")
    assert list(found) == ["COVID-19", "Influenza"]
    assert [x.through.name for x in found["COVID-19"].matches] == ["Fever", "Dry cough", "Anosmia"]
    assert fitting_labels(ATLAS, [named("Cough")]) == ["Disease"]


def test_a_broader_symptom_does_not_count_as_a_narrower_one():
    assert list(fits("Dry cough")) == ["COVID-19"]


def test_among_equal_matches_fewer_other_links_fit_better():
    found = fits("Fatigue")
    assert [fit.of for fit in found.values()] == [1, 2, 3, 4]
    assert found["Sjögren's syndrome"].score == 1


def test_two_nodes_are_split_into_shared_and_own_with_the_rarer_shared_first():
    first, *_ = overlaps(ATLAS, named("Influenza"), named("COVID-19"))
    assert [[ATLAS.node(number).name for number in part] for part in first[1:]] == [
        ["Cough"],
        ["Fever", "Fatigue"],
        ["Dry cough", "Anosmia"],
    ]


def test_paths_read_the_way_their_edges_point_and_a_hub_counts_for_less():
    found, patterns = reasons(ATLAS, named("COVID-19"), named("Oseltamivir"), 9)
    shares = {reason.nodes[1].name: reason for reason in found}
    assert shares["Fever"].share == pytest.approx(2 * shares["Fatigue"].share)
    assert [(a.name, relation, b.name) for a, relation, b in shares["Fever"].claims()] == [
        ("COVID-19", "HAS_SYMPTOM", "Fever"),
        ("Influenza", "HAS_SYMPTOM", "Fever"),
        ("Oseltamivir", "TREATS", "Influenza"),
    ]
    assert shares["Fever"].origins == ["has_symptom list", "treats list"]
    assert sum(pattern.share for pattern in patterns) == pytest.approx(1)
