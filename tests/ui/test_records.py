"""The dashboard on a graph of visits."""

import re
from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

import hetvec
from hetvec.flows.schema.roles import Role
from hetvec.tasks.records.joins import find_join
from hetvec.ui.data.atlas import Atlas
from hetvec.ui.data.occurring import best_through_records, occurring_panels
from hetvec.ui.data.records import RecordBook, propose_records
from tests.graphs import public_graph
from tests.ui.browser import dashboard, download, near, title
from tests.ui.ward import ATLAS
from tests.visits import named_by, visits, with_pairs

GRAPH = visits()
CONFIG = """
[[roles]]
name = "Treatments"
kind = "treatment"
paths = ["(:Diagnosis)<-[:DIAGNOSED]-(:Visit)<-[:GIVEN_AT]-(:Drug)"]

[[roles]]
name = "Symptoms"
kind = "symptom"
paths = ["(:Diagnosis)<-[:DIAGNOSED]-(:Visit)-[:NOTED]->(:Symptom)"]
"""


def atlas_of(merge=None):
    return Atlas(GRAPH, RecordBook(GRAPH, ["Visit"], merge or {}))


def visits_with(kind, row):
    return {visit for visit, own in enumerate(named_by(GRAPH, kind)) if row in own}


def test_events_are_proposed_as_records_and_knowledge_is_not():
    assert propose_records(GRAPH, []) == ["Visit"]
    assert propose_records(ATLAS.graph, []) == []
    assert propose_records(public_graph("ieee_vis"), []) == ["Paper"]
    assert propose_records(public_graph("disease_kg"), []) == []


def test_a_role_through_records_ranks_as_associate_does_and_hides_thin_pairs():
    atlas = atlas_of()
    path = "(:Diagnosis)<-[:DIAGNOSED]-(:Visit)<-[:GIVEN_AT]-(:Drug)"
    roles = [Role(name="Treatments", kind="treatment", paths=[path])]
    role, other = occurring_panels(atlas, atlas.at("Diagnosis", 5), roles, 2)
    drugs = named_by(GRAPH, "GIVEN_AT")
    counts = Counter(drug for visit in visits_with("DIAGNOSED", 5) for drug in drugs[visit])
    ranked = hetvec.associate("Diagnosis", "Drug", GRAPH, node="diagnosis5", top_k=2).pairs

    assert (role.title, other.title) == ("Treatments", "Occurs with Symptom")
    assert [node.id for node, _ in role.listed(2)] == ranked["target"].to_pylist()
    assert {x.row: own["count"] for x, own in role.listed(99)} == {
        drug: count for drug, count in counts.items() if count >= 2
    }
    assert {10, 11} <= {node.row for node, _ in role.shown(99)} and len(role.doubtful(99)) > 10
    assert role.found.hidden == list(counts.values()).count(1)


def test_two_brands_seldom_meet_and_have_the_most_similar_profiles():
    book = atlas_of().records
    assert book.support(find_join(GRAPH, "Drug", "Drug"), 20)[21] <= 2
    assert np.nanargmax(book.likeness(find_join(GRAPH, "Drug", "Symptom"), 20, 2).cosines) == 21


def test_merged_nodes_share_their_records_and_their_name():
    atlas = atlas_of({"Drug": "substance"})
    both = visits_with("DIAGNOSED", 5) & (visits_with("GIVEN_AT", 10) | visits_with("GIVEN_AT", 11))
    join = find_join(GRAPH, "Diagnosis", "Drug")
    assert set(atlas.records.behind(join, 5, 11)[0]) == both
    assert atlas.records.support(join, 5)[10:12].tolist() == [len(both)] * 2
    [(best, _)] = best_through_records(atlas, [atlas.at("Symptom", 5)], "Drug", 2, 1)
    assert best.name == "substance 5"


@pytest.fixture
def site(database, tmp_path):
    open_visit = max(visits_with("DIAGNOSED", 5) & visits_with("GIVEN_AT", 10))
    ends = [(row, row % 2) for row in range(1400) if row != open_visit]
    hetvec.load(with_pairs(GRAPH, "Visit.ENDED.Outcome", ends), database)
    hetvec.embed("fastrp", settings={"dim": 16})
    hetvec.train(classify="Visit.ENDED", settings={"embedding": "none"})
    (tmp_path / "hetvec.toml").write_text(CONFIG)
    with dashboard(tmp_path) as (_, url):
        yield url


def test_from_a_diagnosis_to_the_visits_behind_a_drug_and_to_what_changed(site, visit):
    page = visit(site, ("Diagnosis", "diagnosis5"))
    panel = page.get_by_role("region", name="Treatments")
    for words in ("by association", "under 2 records in common hidden", "shows no cause"):
        expect(panel).to_contain_text(words)
    expect(near(page).locator("li", has_text="Drug").first).to_contain_text("records")
    assert not re.search(r"\b[01] record", near(page).inner_text())
    page.locator("a.chip", has_text=re.compile("^1$")).click()
    expect(panel).not_to_contain_text("hidden")
    expect(panel).to_contain_text(re.compile(r"\D1 record(?!s)"))

    both = visits_with("DIAGNOSED", 5) & visits_with("GIVEN_AT", 10)
    panel.locator("li", has_text="Drug 10").get_by_text(f"{len(both)} records").click()
    expect(title(page)).to_have_text("Records of Diagnosis 5 and Drug 10")
    assert [row["id"] for row in download(page, "records")] == [
        f"visit{row}" for row in sorted(both, reverse=True)
    ]
    page.get_by_role("link", name=f"Visit {max(both)}", exact=True).click()
    expect(page.get_by_text("Predicted, not recorded: ENDED Outcome")).to_be_visible()

    page = visit(site, ("Drug", "drug20"), view="together", over="Symptom")
    expect(
        page.get_by_role("region", name="Occurs with").get_by_role("row").nth(1)
    ).to_contain_text("Symptom 10")
    alike = page.get_by_role("region", name="Has a similar profile over Symptom")
    expect(alike.get_by_role("row").nth(1)).to_contain_text("Drug 21")

    page = visit(site, ("Symptom", "symptom7"), view="match")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Diagnosis 7")

    page = visit(site, view="changes", **{"from": "Diagnosis", "with": "Symptom"})
    expect(page.get_by_text("By Visit.day")).to_be_visible()
    expect(page.get_by_role("region", name="New")).to_contain_text("Diagnosis 0 with Symptom 30")
    expect(page.get_by_role("region", name="Vanished")).to_contain_text("Symptom 31")
    page.get_by_label("Since").fill("2021")
    page.keyboard.press("Enter")
    expect(page.get_by_text("records date from 2021-01-01")).to_be_visible()
    expect(page.get_by_role("region", name="Vanished")).not_to_contain_text("Symptom 31")
