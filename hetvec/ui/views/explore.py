"""Explore: one node, what is recorded about it, and what the models add."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.occurring import Occurring
from hetvec.ui.data.panels import Panel, inferred_table
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import diagram, wording
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    counted,
    identity,
    notice,
    section,
    short,
    show,
    tag,
)
from hetvec.ui.views.overview import draw_overview
from hetvec.ui.views.panels import inferred_rows, occurring_panel, recorded_panel, stand_in_panel
from hetvec.ui.views.start import start_page
from hetvec.ui.views.visit import choose_support, export, least_support


def explore(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas, graph = scene.atlas, scene.atlas.graph
    if not nodes:
        size = f"{counted(graph.num_nodes, 'node')} and {counted(graph.num_edges, 'link')}"
        return start_page(atlas, "explore", "Explore your graph", f"It has {size}.")
    node, least = nodes[0], least_support()
    nearness, support = scene.nearness(node), scene.support(node)
    panels = _coloured(scene, scene.panels(node, nearness, least))
    near, hidden = scene.unlinked_near(node, nearness, support < least)
    main, side = st.columns([3, 1], gap="medium")
    with main:
        title = tag("h1", short(node.name, 200))
        show(title, identity(atlas, node), _facts(scene, node), *_classes(scene, node))
        if not atlas.degrees[node.number]:
            show(notice("The graph records no links for this node."))
        draw_overview(node, panels, near.get(node.label, []))
        if not np.isnan(support).all():
            show(choose_support())
        grid = st.container(key="panels")
        for key, (panel, colour) in enumerate(panels):
            with grid.container():
                if isinstance(panel, Occurring):
                    occurring_panel(scene, panel, colour, key)
                elif panel.stand_in:
                    stand_in_panel(scene, panel, panel.stand_in, support, key)
                else:
                    recorded_panel(scene, panel, colour, support, key)
    with side:
        _nearby(scene, node, near, support, hidden)


def _classes(scene: Scene, node: Node) -> Iterator[Markup]:
    for model in scene.classes:
        if found := model.of(node):
            claim = f"Predicted, not recorded: {model.name} {short(found[0], 200)}"
            tested = wording.tested(next(iter(model.record.scores), None))
            yield tag("p", tag("i", claim), tag("span.aside", f" Chance {found[1]:.0%}. {tested}"))


def _facts(scene: Scene, node: Node) -> Markup:
    facts = [
        f"{name}: {'; '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in scene.atlas.facts(node).items()
    ]
    text = " · ".join(short(fact, 2000) for fact in sorted(facts, key=len))
    if len(text) <= 150:
        return aside(text)
    return tag("details.facts", tag("summary", short(text, 130)), aside(text))


def _coloured(
    scene: Scene, panels: Sequence[Panel | Occurring]
) -> list[tuple[Panel | Occurring, str]]:
    # Where a colour means "treatment" on one page, no other relation may wear it on any.
    others = cycle(diagram.OTHER_COLOURS if scene.is_medical else diagram.COLOURS)
    return [(each, diagram.KIND_COLOURS.get(each.kind or "") or next(others)) for each in panels]


def _nearby(
    scene: Scene, node: Node, near: dict[str, list[Inferred]], support: np.ndarray, hidden: int
) -> None:
    title, missing = "Near, but not linked", wording.missing_vector(scene, node)
    if missing or scene.vectors is None:
        return show(section(title, None, missing))
    lists = [
        tag(
            "div",
            tag("h3", label, " ", action("more", address("similar", node, among=label))),
            tag("ul", *inferred_rows(node, found, support)),
        )
        for label, found in near.items()
    ]
    no_claim = " That makes none a cause, symptom or treatment." * scene.is_medical
    parts = [
        aside(wording.nearness_means(scene.vectors) + no_claim),
        tag("div.columns", *lists)
        if near
        else aside("None stands out.", action("See the nearest", address("similar", node))),
        aside(wording.hidden_remark(hidden, least_support())),
    ]
    show(section(title, None, *parts))
    if every := [each for found in near.values() for each in found]:
        export(scene.run, "near", lambda: inferred_table(scene.atlas, every, "near", support))
