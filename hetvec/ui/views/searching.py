"""The search box, which every page shares."""

from collections.abc import Sequence

import numpy as np
import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.scene import Scene
from hetvec.ui.data.search import Hit
from hetvec.ui.views.html import address, identity, short, show, tag
from hetvec.ui.views.visit import SEARCH_KEY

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
    # A disease and a symptom may share a name. Which is meant depends on the page.
    favoured = {labels[view == "match"] for labels in scene.symptom_labels}
    hits = atlas.search.find(query, _RESULTS, list(map(atlas.graph.span, favoured)))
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
        show(tag("div.results", *results or [nothing], data_query=query))


def _remarks(atlas: Atlas, node: Node, hit: Hit, has_namesake: bool) -> Markup:
    is_evident = hit.text == node.id or hit.text.casefold() in node.name.casefold()
    around = atlas.neighbours(node) if has_namesake else np.zeros(0, int)
    known = [short(atlas.node(x).name, 40) for x in around[top(atlas.degrees[around], 2)]]
    return identity(atlas, node, None if is_evident else f"also “{hit.text}”", ", ".join(known))


def _destination(view: str, nodes: Sequence[Node], found: Node) -> str:
    """A result joins the chosen nodes on pages that take several, and else replaces them."""
    if view == "match":
        return address(view, *dict.fromkeys([*nodes, found]))
    if view == "compare":
        return address(view, *nodes[:1], found)
    if view == "map":
        return address(view, found, **{x: st.query_params.get(x) for x in ("among", "colour")})
    return address(view if view in ("similar", "together", "changes") else "explore", found)
