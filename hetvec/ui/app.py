"""One pass over the page: read the address, get the scene, and draw the view that it names."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from hetvec.errors import HetvecError
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.scene import Scene
from hetvec.ui.data.source import Source, Status
from hetvec.ui.views import match
from hetvec.ui.views.changes import changes
from hetvec.ui.views.compare import compare
from hetvec.ui.views.explore import explore
from hetvec.ui.views.html import address, aside, notice, short, show, tag
from hetvec.ui.views.map import embedding_map
from hetvec.ui.views.runs import run_history
from hetvec.ui.views.searching import search_box
from hetvec.ui.views.similar import similar
from hetvec.ui.views.together import records_of_pair, together
from hetvec.ui.views.visit import go, option
from hetvec.ui.views.why import why
from hetvec.ui.views.wording import ago

_ASSETS = Path(__file__).parent / "views"
_VIEWS = {
    "explore": explore,
    "why": why,
    "similar": similar,
    "compare": compare,
    "match": match.match,
    "together": together,
    "records": records_of_pair,
    "changes": changes,
    "map": embedding_map,
}
_MOST_NODES = 30
_PATIENCE_SECONDS = 0.3


def draw(source: Source) -> None:
    st.set_page_config("hetvec", layout="wide")
    st.html(_ASSETS / "style.css")
    links = st.components.v2.component("links", js=(_ASSETS / "links.js").read_text("utf-8"))
    links(key="links", on_followed_change=lambda: go(st.session_state["links"]["followed"]))
    view = option("view", [*_VIEWS, "runs"]) or "explore"
    menu, box = st.columns([3, 2], vertical_alignment="top")
    remarks, body, foot = (st.container(key=key) for key in ("remarks", "body", "foot"))

    status, scene, nodes, due = None, None, [], True
    with remarks:
        try:
            with foot.spinner("Connecting to Neo4j"):
                status = source.status()
            scene, due = source.scene(status, _PATIENCE_SECONDS)
        except HetvecError as error:
            status = None
            show(tag("h2", "The graph cannot be read"), notice(str(error)))
        else:
            nodes = _named_nodes(scene) if scene else []
            _state_of_things(status, scene, due)
    with menu:
        _menu(view, scene, nodes)
    if scene:
        with box:
            search_box(scene, view, nodes)
    with body:
        if view == "runs":
            run_history(status, scene)
        elif scene:
            try:
                _VIEWS[view](scene, nodes)
            except HetvecError as error:
                show(notice(str(error)))
    with foot:
        if scene:
            run = scene.run and f"nearness from run {scene.run}"
            show(tag("footer", aside(f"Read from Neo4j {ago(scene.read_at)}", run)))
        if due or (status and any(each.busy for each in status.published)):
            _redraw_on_change(source, status, scene)


def _named_nodes(scene: Scene) -> list[Node]:
    nodes = []
    pairs = zip(st.query_params.get_all("label"), st.query_params.get_all("id"), strict=False)
    for label, id_ in list(dict.fromkeys(pairs))[:_MOST_NODES]:
        if node := scene.atlas.find(label, id_):
            nodes.append(node)
        else:
            missing = f"There is no {short(label, 80)} with the id “{short(id_, 200)}”."
            show(tag("div.notice", f"{missing} Try searching for its name."))
    if nodes:
        st.set_page_config(f"{short(nodes[0].name, 60)} · hetvec")
    return nodes


def _menu(view: str, scene: Scene | None, nodes: Sequence[Node]) -> None:
    """The open node goes along to each page that can show it."""
    titles = {"explore": "Explore", "similar": "Similar", "compare": "Compare"}
    if scene and scene.atlas.records.labels:
        titles |= {"together": "Records"}
    if scene and scene.atlas.records.dated:
        titles |= {"changes": "Changes"}
    titles |= {"match": match.title(scene), "map": "Map", "runs": "Runs"}
    current = {"why": "explore", "records": "together"}.get(view, view)
    links = [
        tag(
            "a",
            title,
            href=address(name, *([] if name == "match" else nodes[:1])),
            aria_current=name == current and "page",
        )
        for name, title in titles.items()
    ]
    show(tag("nav", tag("a.brand", "hetvec", href="?"), *links))


def _state_of_things(status: Status, scene: Scene | None, due: bool) -> None:
    texts = list(scene.warnings) if scene else []
    for each in status.published:
        if each.state == "writing":
            texts.append(
                f"“{each.name}” is being written. Until that ends, only whole runs are shown."
                if each.busy
                else f"Writing “{each.name}” broke off, and only whole runs are shown. "
                "Publish again, or use `hetvec rollback`."
            )
    if scene is None:
        texts.append(f"Reading {status.nodes:,} nodes from Neo4j. This page follows by itself.")
    elif due:
        texts.append("The graph or a run has changed. This page follows in a moment.")
    for text in texts:
        show(notice(text))


@st.fragment(run_every=1)
def _redraw_on_change(source: Source, status: Status | None, scene: Scene | None) -> None:
    """While something is awaited, look each second, and redraw once it has come."""
    try:
        now = source.status()
        # Before the first scene there is no search to hold up, so wait and see it at once.
        changed = source.scene(now, 0 if scene else 1)[0] is not scene
        changed = changed or status is None or now.published != status.published
    except HetvecError:
        changed = status is not None
    if changed:
        st.rerun()
