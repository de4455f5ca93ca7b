"""The search box, which every page shares."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.panels import role_routes
from hetvec.ui.data.scene import Scene
from hetvec.ui.data.search import Hit
from hetvec.ui.views.html import address, aside, counted, short, show, tag
from hetvec.ui.views.widgets import SEARCH_KEY

_RESULTS = 10


@st.fragment
def search_box(scene: Scene, view: str, nodes: Sequence[Node]) -> None:
    query = st.text_input(
        "Search",
        key=SEARCH_KEY,
        type="search",
        live="80ms",
        placeholder="Search by name, synonym or id",
        label_visibility="collapsed",
    )
    if not query.strip():
        return
    atlas = scene.atlas
    hits = atlas.search.find(query, _RESULTS, _favoured(scene, view))
    found = [(atlas.node(hit.node), hit) for hit in hits]
    names = [node.name.casefold() for node, _ in found]
    results = [
        tag(
            "a",
            short(node.name, 120),
            _remarks(atlas, node, hit, names.count(node.name.casefold()) > 1),
            href=_destination(view, nodes, node),
        )
        for node, hit in found
    ]
    nothing = tag(
        "p", f"Nothing matches “{short(query, 80)}”. Try fewer words, a synonym or an id."
    )
    with st.container(key="results"):
        show(tag("div.results", *results or [nothing]))


def _favoured(scene: Scene, view: str) -> list[slice]:
    """A disease and a symptom may share a name. Which is meant depends on the page."""
    routes = [
        x for role in scene.roles if role.kind == "symptom" for x in role_routes(scene.atlas, role)
    ]
    labels = {route[-1].end if view == "match" else route[0].start for route in routes}
    return list(map(scene.atlas.graph.span, labels))


def _remarks(atlas: Atlas, node: Node, hit: Hit, has_namesake: bool) -> Markup:
    remarks = [node.label, node.id if node.id != node.name else ""]
    remarks.append(counted(atlas.degrees[node.number], "link"))
    if hit.text not in (node.name, node.id):
        remarks.append(f"also “{hit.text}”")
    if has_namesake:
        around = atlas.neighbours(node)
        known = [atlas.node(number).name for number in around[top(atlas.degrees[around], 2)]]
        remarks.append(", ".join(short(name, 40) for name in known))
    return aside(*remarks)


def _destination(view: str, nodes: Sequence[Node], found: Node) -> str:
    """A result joins the chosen nodes on pages that take several, and else replaces them."""
    if view == "match":
        return address(view, *dict.fromkeys([*nodes, found]))
    if view == "compare":
        return address(view, *nodes[:1], found)
    if view == "map":
        return address(view, found, **{x: st.query_params.get(x) for x in ("among", "colour")})
    return address(view if view in ("similar", "together", "changes") else "explore", found)
