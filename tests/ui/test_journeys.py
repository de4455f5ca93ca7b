"""What an analyst does, in headless Chromium, on real runs in a real database."""

import re
import socket
from contextlib import closing
from http.client import HTTPConnection
from itertools import combinations
from types import SimpleNamespace
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import hetvec
from hetvec.connectors.server.jars import CURRENT
from tests.graphs import clinic
from tests.servers import contents, empty, open_server
from tests.ui.browser import dashboard, download, near, title

# The address is on this machine, so a failure to escape would show up and go nowhere.
MARKUP = '<img src=/probe onerror=alert(1)> **bold** ![x](/probe) :red[it\'s] "$x$" {b}'
FORMULA = "=1+1"


def hospital():
    graph = clinic()
    renamed = {
        "Disease": {0: "Type 2 diabetes", 1: MARKUP},
        "Drug": {row: f"{FORMULA} drug {row}" for row in range(1, 60, 4)},
    }
    for label, new in renamed.items():
        columns = graph.nodes[label].properties
        names = enumerate(columns["name"].to_pylist())
        columns["name"] = pa.array([new.get(row, name) for row, name in names])
    for edges in graph.edges.values():
        edges.properties["origin"] = pa.repeat("a planted list", len(edges))
    return graph


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("dashboard"), servers(CURRENT)
    with open_server(server) as database, pytest.MonkeyPatch.context() as patch:
        status = server.status()
        patch.chdir(folder)
        patch.setenv("HETVEC_HOME", str(folder))
        for name in ("uri", "username", "password"):
            patch.setenv(f"NEO4J_{name.upper()}", getattr(status, name))
        empty(database)
        hetvec.load(hospital())
        embedded = hetvec.embed(settings={"dim": 16}, write="embedding").record
        trained = hetvec.train(link="TREATS").record
        database.write("CREATE (:Disease {id: 'late', name: 'Latecomer'})")
        before = contents(database)
        with dashboard(folder) as (process, url):
            yield SimpleNamespace(
                url=url, process=process, database=database, embedded=embedded, trained=trained
            )
        assert contents(database) == before, "the dashboard wrote to the database"


def choose(page, query, name):
    page.get_by_role("searchbox").fill(query)
    page.locator(".results a", has_text=name).first.click()
    expect(page.locator(".results")).to_have_count(0)


def names_in_database(site, pattern):
    return {name for (name,) in site.database.read(f"MATCH {pattern} RETURN n.name")}


def test_from_a_misspelt_search_to_a_treatment_its_reasons_and_back(site, visit):
    page = visit(site.url)
    page.get_by_role("searchbox").fill("DIABETIS")
    expect(page.locator(".results")).to_be_visible()
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("Type 2 diabetes")
    expect(page).to_have_url(f"{site.url}?label=Disease&id=disease0")

    panel = page.get_by_role("region", name="Treatments")
    recorded = names_in_database(site, "({id: 'disease0'})<-[:TREATS]-(n)")
    assert set(panel.locator("li:not(.inferred) a").all_text_contents()) == recorded
    predicted = panel.locator("li.inferred div").all_text_contents()
    assert predicted and recorded.isdisjoint(predicted)
    score = site.trained.scores[0]
    for text in ("a planted list", "medical advice", f"{score.value:.2f}", f"{score.baseline:.2f}"):
        expect(panel).to_contain_text(text)
    alike = near(page).locator("li", has_text=re.compile(r"^Disease \d")).locator("div")
    assert {int(name.split()[1]) % 4 for name in alike.all_text_contents()} == {0}
    expect(near(page)).not_to_contain_text("Drug")

    panel.get_by_role("link", name="Why?").first.click()
    expect(title(page)).to_contain_text(predicted[0])
    expect(page.get_by_text("Predicted, not recorded:")).to_be_visible()
    paths = site.database.read(page.get_by_test_id("stCode").locator("code").inner_text())
    assert len(paths) == len({row["path"] for row in download(page, "paths")}) > 1
    assert {path.end_node["name"] for (path,) in paths} == {predicted[0]}

    page.go_back()
    expect(title(page)).to_have_text("Type 2 diabetes")
    drawn = page.locator("svg text", has_text=re.compile(r"^Symptom \d+$")).first
    name = drawn.text_content()
    drawn.click(force=True)
    expect(title(page)).to_have_text(name)
    expect(page).to_have_url(f"{site.url}?label=Symptom&id=symptom{name.split()[1]}")


def test_in_a_narrow_window_no_names_overlap_and_nothing_runs_off_the_page(site, visit):
    page = visit(site.url, ("Disease", "disease0"), viewport={"width": 800, "height": 800})
    expect(page.locator("svg text", has_text="Treatments, predicted")).to_be_visible()
    boxes = page.locator("svg text").evaluate_all("all => all.map(x => x.getBoundingClientRect())")
    for a, b in combinations(boxes, 2):
        wide = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(wide, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 2

    page.set_viewport_size({"width": 420, "height": 800})
    expect(page.get_by_text("chart error")).to_have_count(0)
    page.get_by_role("link", name="Runs").click()
    expect(title(page)).to_have_text("Runs")
    assert page.locator(".stMain").evaluate("x => x.scrollWidth") <= 420


def test_from_symptoms_to_a_disease_and_a_comparison(site, visit):
    symptoms = sorted(names_in_database(site, "({id: 'disease0'})-[:HAS_SYMPTOM]->(n)"))
    page = visit(site.url, view="match")
    for name in symptoms[:4]:
        choose(page, name, re.compile(f"^{name}Symptom"))
    best = page.get_by_role("row").nth(1)
    expect(best).to_contain_text(", ".join(symptoms[:4]))
    best.get_by_role("link", name="Type 2 diabetes").click()
    expect(title(page)).to_have_text("Type 2 diabetes")

    page.get_by_role("link", name="Compare").click()
    expect(title(page)).to_contain_text("with…")
    choose(page, "disease4", "Disease 4")
    shared = names_in_database(site, "({id: 'disease0'})--(n)--({id: 'disease4'})")
    expect(page.get_by_text(f"{len(shared)} in common")).to_be_visible()
    rows = download(page, "comparison")
    assert {x["name"] for x in rows if x["linked_to_first"] == x["linked_to_second"]} == shared


def test_similar_nodes_the_map_and_the_runs(site, visit):
    page = visit(site.url, ("Disease", "disease0"), view="similar")
    page.get_by_role("link", name="Symptom", exact=True).click()
    expect(page.get_by_role("columnheader", name="Symptom")).to_be_visible()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HETVEC_HOME", site.process.environ()["HETVEC_HOME"])
        expected = hetvec.similar("disease0", "Symptom", run=site.embedded.id)["id"].to_pylist()
    rows = download(page, "similar")
    assert [row["id"] for row in rows[:10]] == expected
    assert {row["run"] for row in rows} == {site.embedded.id}

    page.get_by_role("link", name="Map").click()
    page.get_by_role("link", name="label", exact=True).click()
    page.wait_for_url(re.compile("colour=label"))
    page.reload()
    expect(page.locator("a[aria-current]", has_text=re.compile("^label$"))).to_be_visible()
    box = page.locator("canvas").first.bounding_box()
    page.mouse.click(box["x"] + 24, box["y"] + 24)
    page.mouse.move(box["x"] + 20, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 20, box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    count = int(page.get_by_role("heading", name=re.compile("selected")).inner_text().split()[0])
    assert 0 < count == len(download(page, "map")) < 300

    page.get_by_role("link", name="Runs").click()
    live = page.get_by_role("row").filter(has_text="vectors")
    expect(live).to_contain_text(site.embedded.id)
    expect(live).to_contain_text("+1 nodes")
    expect(page.get_by_role("row", name=re.compile("^MRR")).first).to_contain_text(
        f"{site.trained.scores[0].baseline:.3f}popularity"
    )


def test_names_stay_text_and_visitors_do_not_disturb_each_other(site, visit):
    page, other = visit(site.url, ("Disease", "disease1")), visit(site.url, ("Drug", MARKUP))
    expect(title(page)).to_have_text(MARKUP)
    expect(other.get_by_text(f"There is no Drug with the id “{MARKUP}”")).to_be_visible()
    other.get_by_role("searchbox").fill("onerror")
    expect(other.locator(".results")).to_contain_text(MARKUP)
    page.locator("svg text", has_text="<img").hover(force=True)
    expect(page.get_by_test_id("stEChartsChart").get_by_text("Disease disease1")).to_be_visible()
    names = [row["name"] for row in download(page, "links-1")]
    assert any(name.startswith(f"'{FORMULA}") for name in names)
    assert not any(name.startswith("=") for name in names)

    choose(other, "latecomer", "Latecomer")
    expect(other.get_by_text("has not placed this node")).to_be_visible()
    other.get_by_role("searchbox").fill("zebra")
    expect(other.get_by_text("Nothing matches")).to_be_visible()
    expect(title(page)).to_have_text(MARKUP)
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_a_publication_being_written_is_announced_until_it_ends(site, visit):
    change = "MATCH (p:HetvecPublication) SET p.state = $state, p.lease_until = $until"
    [(until,)] = site.database.read("MATCH (p:HetvecPublication) RETURN p.lease_until")
    site.database.write(change, state="writing", until=2**60)
    try:
        page = visit(site.url, ("Disease", "disease0"))
        expect(page.get_by_text("is being written")).to_be_visible()
        expect(near(page).locator("li").first).to_be_visible()
    finally:
        site.database.write(change, state="complete", until=until)
    expect(page.get_by_text("is being written")).to_have_count(0)


def test_it_listens_on_loopback_only_and_refuses_other_sites(site):
    sockets = site.process.net_connections()
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}
    here = urlsplit(site.url).netloc
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }

    def answer(host, origin):
        client = HTTPConnection(here)
        client.request(
            "GET", "/_stcore/stream", headers={**upgrade, "Host": host, "Origin": origin}
        )
        with closing(client):
            return client.getresponse().status

    assert answer(here, f"http://{here}") == 101
    assert answer(here, "http://127.0.0.1:1") == 403
    assert answer("other.invalid", "http://other.invalid") == 403


def test_without_a_database_it_says_so_and_still_stops_cleanly(visit, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"bolt://127.0.0.1:{closed.getsockname()[1]}"
        with dashboard(tmp_path, NEO4J_URI=uri, NEO4J_PASSWORD="unused") as (process, url):
            page = visit(url)
            expect(page.get_by_text(f"Cannot reach Neo4j at {uri}")).to_be_visible()
            page.get_by_role("link", name="Runs").click()
            expect(page.get_by_text("No runs yet")).to_be_visible()
    assert process.returncode == 0
