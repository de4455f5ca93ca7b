"""How soon the dashboard answers: python -m benchmarks.dashboard [GRAPH ...] [--nodes N]

A time runs from the key or the click until the answer is in Chromium's page, diagram included.
"""

import argparse
import os
import time
from collections import defaultdict
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

import hetvec
from benchmarks.common import print_row, public_graph
from benchmarks.servers import running
from benchmarks.shapes import LIKES, SHAPES
from hetvec.connectors.server.managed import ManagedServer
from hetvec.flows.store.runs import start_run
from hetvec.graph.embedding import Embedding
from tests.servers import empty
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
_ROUNDS = 5


def prepare(database, name, size):
    """Fill the database and the run store, and return two labels that are linked."""
    empty(database)
    if name == "disease_kg":
        hetvec.load(public_graph(name), database)
        hetvec.embed(connection=database)
        hetvec.train(link="TREATS", connection=database)
        return "Disease", "Drug"
    rng = np.random.default_rng(0)
    graph = SHAPES[name](size, rng)
    syllables = [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
    words = ["".join(rng.choice(syllables, rng.integers(2, 6))) for _ in range(50_000)]
    for nodes in graph.nodes.values():
        nodes.properties["name"] = pa.array(list(map(" ".join, rng.choice(words, (len(nodes), 3)))))
    users, items = graph.nodes["User"], graph.nodes["Item"]
    # A date makes the users records, and so brings in the pages for those.
    users.properties["year"] = pa.array(rng.integers(2000, 2025, len(users)))
    hetvec.load(graph, database)
    # Random vectors and predictions: their values make no difference to the time.
    vectors, context = rng.standard_normal((2, graph.num_nodes, 128), np.float32)
    targets = items.ids.take(np.arange(10 * len(items)) // 10)
    sources = users.ids.take(rng.integers(len(users), size=len(targets)))
    with start_run("train", reports={"task": {"relation": LIKES, "query_end": "target"}}) as run:
        run.describe_graph(graph, "a generated graph")
        run.save_embedding(Embedding.of(graph, vectors, np.ones(graph.num_nodes, bool), context))
        scores = rng.random(len(targets))
        run.save_table(pa.table({"source": sources, "target": targets, "score": scores}))
    return "Item", "User"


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


def actions(node, hub, other_hub, far_hub):
    # Swapping two letters makes the search take the path for typos.
    name = node[2]
    return {
        "Search": (None, name[:2] + name[3] + name[2] + name[4:], ".results"),
        "A node": (link("explore", node), None, _DIAGRAM),
        "A hub": (link("explore", hub), None, _DIAGRAM),
        "Why?": (link("why", hub, far_hub), None, _DIAGRAM),
        "Similar": (link("similar", hub), None, "h1"),
        "Compare": (link("compare", hub, other_hub), None, "h1"),
        "Best fit": (link("match", hub, other_hub, node), None, "h1"),
        "Records": (link("together", hub), None, "h1"),
        "A pair's records": (link("records", hub, other_hub), None, "h1"),
        "Changes": (link("changes"), None, "h1"),
        "Map": (link("map", node), None, "canvas"),
        "Runs": (link("runs"), None, "h1"),
    }


def at_once(pages, acts):
    for page, act in zip(pages, acts, strict=True):
        page.evaluate(_ACT, act)
    return max(page.evaluate("answered") for page in pages)


def measure(name, database, labels, folder, visitors):
    (hubs, others), (far_hubs, _) = (sample(database, label) for label in labels)
    times = defaultdict(list)
    with chromium() as browser:
        pages = [browser.new_page(viewport=LAPTOP) for _ in range(visitors)]
        began = time.perf_counter()
        with dashboard(folder) as (_, url):
            pages[0].goto(url)
            pages[0].locator("h1").wait_for(timeout=600_000)
            times["From `hetvec ui` to the first page"].append(time.perf_counter() - began)
            pages[0].get_by_role("searchbox").wait_for()
            for at in range(_ROUNDS):
                for what, act in actions(others[at], hubs[at], hubs[at - 1], far_hubs[at]).items():
                    times[what].append(at_once(pages[:1], [act]))
            for page in pages[1:]:
                page.goto(url + link("explore", others[0]))
                page.locator(_DIAGRAM).wait_for()
            if visitors > 1:
                acts = [(link("explore", hub), None, _DIAGRAM) for hub in hubs[:visitors]]
                times[f"A hub, {visitors} visitors at once"].append(at_once(pages, acts))
    for what, (first, *later) in times.items():
        print_row(name, what, f"{first:.2f}", f"{median(later):.2f}" if later else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["disease_kg", *SHAPES])
    parser.add_argument("--nodes", type=int, default=200_000, help="Of a generated graph.")
    parser.add_argument("--visitors", type=int, choices=range(1, 6), default=5)
    options = parser.parse_args()
    os.environ.pop("NEO4J_URI", None)
    print_row("Graph", "Page", "First time (s)", "Later, median (s)")
    with TemporaryDirectory() as scratch:
        os.environ["HETVEC_HOME"] = scratch
        with running(ManagedServer()) as database:
            for name in options.graphs:
                labels = prepare(database, name, options.nodes)
                measure(name, database, labels, scratch, options.visitors)


if __name__ == "__main__":
    main()
