"""How soon the dashboard answers in Chromium: python -m benchmarks.dashboard [--keep FOLDER]

A time runs from the key or the click until the answer is in the page, diagram included.
"""

import argparse
import os
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np

import hetvec
from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.servers import fill, running
from hetvec.connectors.server.managed import ManagedServer
from hetvec.flows.store.runs import runs, start_run
from hetvec.graph.embedding import Embedding
from tests.ui.browser import LAPTOP, chromium, dashboard

# Starts an action, and leaves a promise of the seconds until the page shows `ready`.
_ACT = """([href, typed, ready]) => {
  const began = performance.now(), before = document.querySelector(ready);
  const old = before?.textContent;
  if (href) {
    const link = Object.assign(document.createElement("a"), {href});
    document.querySelector("nav").append(link);
    link.click();
    link.remove();
  } else {
    const box = document.querySelector(".st-key-search input");
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(box, typed);
    box.dispatchEvent(new Event("input", {bubbles: true}));
  }
  window.answered = new Promise((done, fail) => {
    setTimeout(() => fail(new Error(`No answer to ${href ?? typed}`)), 15000);
    const poll = setInterval(() => {
      const now = document.querySelector(ready);
      const idle = document.querySelector("[data-test-script-state=notRunning]");
      if (idle && now && (now !== before || now.textContent !== old)) {
        clearInterval(poll);
        done((performance.now() - began) / 1000);
      }
    }, 10);
  });
}"""
_DIAGRAM = "[data-testid=stEChartsChart] svg:has(text), .stMain:has(.notice) h1"


def prepare_disease_kg(server):
    with running(server) as database:
        hetvec.load(public_graph("disease_kg"), database)
        hetvec.embed(connection=database)
        hetvec.train(link="TREATS", connection=database)


def prepare_million(server):
    """Three-word names from 100,000 words, and random vectors: their values take no time."""
    graph, rng = power_law_graph(10**6, 10**7), np.random.default_rng(0)
    if not server.folder.exists():
        fill(server, graph)
    syllables = [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
    words = ["".join(rng.choice(syllables, rng.integers(2, 6))) for _ in range(100_000)]
    picks = [(7919, 100_000), (31, 9973), (1, 101)]
    name = " + ' ' + ".join(f"$words[id(n) * {step} % {among}]" for step, among in picks)
    with running(server) as database, database.session() as session:
        query = f"MATCH (n) CALL (n) {{ SET n.name = {name} }} IN TRANSACTIONS OF 50000 ROWS"
        session.run(query, words=words).consume()
    vectors, context = rng.standard_normal((2, graph.num_nodes, 128), np.float32)
    with start_run("embed", method="random") as run:
        run.describe_graph(graph, "a generated graph")
        run.save_embedding(Embedding.of(graph, vectors, np.ones(graph.num_nodes, bool), context))


GRAPHS = {
    "disease_kg": (prepare_disease_kg, "Disease", "Drug"),
    "million": (prepare_million, "Paper", "Field"),
}


def sample(database, label):
    """Five hubs, and five nodes with few links, as (label, id, name)."""
    rows = database.read(
        f"MATCH (n:{label}) WITH n, COUNT {{ (n)--() }} AS links WHERE links > 2 "
        "WITH n ORDER BY links DESC, n.id WITH collect(n) AS ranked, count(*) / 2 AS middle "
        "UNWIND ranked[..5] + ranked[middle..middle + 5] AS n RETURN n.id, n.name"
    )
    nodes = [(label, *row) for row in rows]
    return nodes[:5], nodes[5:]


def link(view, *nodes):
    pairs = [pair for label, id_, _ in nodes for pair in (("label", label), ("id", id_))]
    return "?" + urlencode([("view", view), *pairs])


def at_once(pages, actions):
    for page, action in zip(pages, actions, strict=False):
        page.evaluate(_ACT, action)
    return [page.evaluate("answered") for page in pages[: len(actions)]]


def measure(name, browser, url, firsts, seconds):
    (hubs, others), (far_hubs, far_others) = firsts, seconds
    pages = []

    def arrive():
        pages.append(browser.new_page(viewport=LAPTOP))
        pages[-1].goto(url + link("explore", far_others[-1]))
        pages[-1].locator("svg text").first.wait_for(timeout=600_000)

    def report(what, times):
        print_row(name, what, f"{median(times):.2f}", f"{max(times):.2f}")

    report("first page after start", [timed(arrive)[1]])
    # A swap of two letters in the first word makes every search take the path for typos.
    typos = [x[:2] + x[3] + x[2] + x[4:] for _, _, x in hubs + others]
    views = {
        "search, with a typo": [(None, text, ".results") for text in typos],
        "a node's page": [(link("explore", x), None, _DIAGRAM) for x in others],
        "a hub's page": [(link("explore", x), None, _DIAGRAM) for x in hubs + far_hubs],
        "Why?": [(link("why", *x), None, _DIAGRAM) for x in zip(others, far_hubs, strict=True)],
        "Why?, hub to hub": [
            (link("why", *x), None, _DIAGRAM) for x in zip(hubs, far_hubs, strict=True)
        ],
        "the map, laid out afresh": [(link("map"), None, "canvas")],
    }
    for what, actions in views.items():
        report(what, [at_once(pages, [action])[0] for action in actions])
    for _ in range(4):
        arrive()
    report("a hub's page, five visitors at once", at_once(pages, views["a hub's page"][:5]))
    for page in pages:
        page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(GRAPHS))
    parser.add_argument("--keep", type=Path, help="Prepare the databases here, or reuse them.")
    parser.add_argument("--prepare-only", action="store_true")
    options = parser.parse_args()
    os.environ.pop("NEO4J_URI", None)
    print_row("Graph", "Action", "Median (s)", "Slowest (s)")
    with TemporaryDirectory() as scratch:
        for name in options.graphs:
            prepare, *labels = GRAPHS[name]
            os.environ["HETVEC_HOME"] = str((options.keep or Path(scratch)).absolute() / name)
            server = ManagedServer()
            if not runs():
                prepare(server)
            if options.prepare_only:
                continue
            with running(server) as database, chromium() as browser:
                nodes = [sample(database, label) for label in labels]
                with dashboard(scratch) as (_, url):
                    measure(name, browser, url, *nodes)


if __name__ == "__main__":
    main()
