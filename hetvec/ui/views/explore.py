"""Explore: one node, what is recorded about it, and what the models add."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.panels import Panel, Recorded, inferred_table, nearest
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import diagram
from hetvec.ui.views.diagram import Group, Spoke
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    counted,
    folded,
    joined,
    link,
    notice,
    short,
    show,
    tag,
)
from hetvec.ui.views.widgets import (
    WEAK,
    Visit,
    caution,
    export,
    inferred_row,
    score_text,
    vectors_for,
)

LISTED = 50
_DRAWN = 26
_NEAR_LABELS = 8
_NEAR_EACH = 5


def explore(visit: Visit) -> None:
    scene = visit.scene
    if not visit.nodes:
        return _welcome(scene.atlas)
    node = visit.nodes[0]
    nearness = scene.nearness(node)
    panels = scene.panels(node, nearness)
    near = _near_by_label(scene, node, nearness)
    colours = _colours(panels)
    main, side = st.columns([3, 1], gap="medium")
    with main:
        show(heading(scene.atlas, node), _facts(scene.atlas, node))
        if panels:
            _diagram(node, panels, colours, near.get(node.label, []))
        else:
            show(notice("The graph records no links for this node."))
        for first in range(0, len(panels), 3):
            for number, column in zip(
                range(first, len(panels)), st.columns(min(len(panels), 3)), strict=False
            ):
                with column:
                    _panel(scene, panels[number], colours[number], number)
    with side:
        _nearby(scene, node, near)


def heading(atlas: Atlas, node: Node, lead: str = "") -> Markup:
    title = tag("h1", lead, link(node) if lead else short(node.name, 200))
    return title + aside(
        node.label, node.id != node.name and node.id, counted(atlas.degrees[node.number], "link")
    )


def _welcome(atlas: Atlas) -> None:
    graph = atlas.graph
    size = f"{counted(graph.num_nodes, 'node')} and {counted(graph.num_edges, 'link')}"
    sections = []
    for label, colour in zip(
        sorted(atlas.labels, key=lambda label: -len(graph.nodes[label])),
        cycle(diagram.OTHER_COLOURS),
    ):
        rows = [
            tag("li.row", tag("div", link(x)), tag("span.score", f"{atlas.degrees[x.number]:,}"))
            for x in atlas.prominent(label, 5)
        ]
        title = tag("h2", label, tag("span.aside", f"{len(graph.nodes[label]):,}"))
        sections.append(tag("section.panel", title, tag("ul", *rows), style=f"--colour:{colour}"))
    show(
        tag("h1", "Explore your graph"),
        tag("p.lead", f"It has {size}. Search above, or start from one of the best linked nodes."),
        tag("div.columns", *sections),
    )


def _facts(atlas: Atlas, node: Node) -> Markup:
    facts = [
        f"{name}: {'; '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in atlas.facts(node).items()
    ]
    text = " · ".join(short(fact, 2000) for fact in sorted(facts, key=len))
    if len(text) <= 150:
        return aside(text)
    return tag("details.facts", tag("summary", short(text, 130)), aside(text))


def _colours(panels: Sequence[Panel]) -> list[str]:
    # Where a colour means "treatment", no other relation may wear it.
    has_kinds = any(panel.kind for panel in panels)
    others = cycle(diagram.OTHER_COLOURS if has_kinds else diagram.COLOURS)
    return [
        diagram.GREY if each.stand_in else diagram.KIND_COLOURS.get(each.kind or "") or next(others)
        for each in panels
    ]


def _near_by_label(scene: Scene, node: Node, nearness: np.ndarray) -> dict[str, list[Inferred]]:
    """The nearest nodes that are not linked to this one: its own label, then the nearest."""
    own, nearness = scene.atlas.graph.span(node.label), nearness.copy()
    # Every label has a nearest node, even one that has nothing to do with this node.
    best = np.nanmax(np.delete(nearness, own), initial=0)
    floor = np.full(len(nearness), best / 2, np.float32)
    floor[own] = 0
    nearness[nearness < floor] = np.nan
    nearness[scene.atlas.neighbours(node)] = np.nan
    found = {
        label: nearest(scene.atlas, nearness, label, _NEAR_EACH) for label in scene.atlas.labels
    }
    labels = sorted(filter(found.get, found), key=lambda x: (x != node.label, -found[x][0].score))
    return {label: found[label] for label in labels[:_NEAR_LABELS]}


def _nearby(scene: Scene, node: Node, near: dict[str, list[Inferred]]) -> None:
    remark = "Not linked to it, but alike to the model."
    if any(role.kind for role in scene.roles):
        remark += " Nearness is no cause, symptom or treatment, and not medical advice."
    lists = [
        tag("h3", label, " ", action("more", address("similar", node, among=label)))
        + tag("ul", *(inferred_row(node, each) for each in found))
        for label, found in near.items()
    ]
    title = tag("h2", "Related in the embedding")
    show(tag("section.panel", title, aside(remark) if near else None, *lists, id="near"))
    if vectors := vectors_for(scene, node):
        found = [each for part in near.values() for each in part]
        export(scene.run, "near", lambda: inferred_table(scene.atlas, found, "near", vectors.run))


def _panel(scene: Scene, panel: Panel, colour: str, number: int) -> None:
    if panel.stand_in:
        return _stand_in(scene, panel, panel.stand_in, number)
    recorded = panel.recorded(LISTED)
    origins = {tuple(each.origins) for each in recorded}
    # What holds for every row is said once, above them.
    common = origins.pop() if len(origins) == 1 else ()
    mixed = len({relation for each in recorded for relation in each.relations}) > 1
    rows = [_recorded_row(each, mixed, not common) for each in recorded]
    parts = [
        tag("h2", panel.title, tag("span.aside", f"{panel.total:,} recorded")),
        aside(_reading(panel), *common),
        folded(rows, 5 if panel.predicted else 8) if rows else aside("None recorded."),
    ]
    if panel.total > LISTED:
        parts.append(aside(f"Capped at {LISTED} of {panel.total:,}. The CSV has them all."))
    for model, found in panel.predicted:
        parts += [
            tag("h3", "Predicted, not recorded"),
            _predicted_rows(panel.node, found[:LISTED]),
            caution(model, panel.node),
        ]
    show(tag("section.panel", *parts, style=f"--colour:{colour}", aria_label=panel.title))
    if rows or panel.predicted:
        export(scene.run, "links", lambda: _about(scene, panel.node, panel.table()), number)


def _predicted_rows(node: Node, found: Sequence[Inferred]) -> Markup:
    strong, weak = ([inferred_row(node, x) for x in found if x.weak == y] for y in (False, True))
    rows = folded(strong, 5) if strong else aside("None stands out.")
    if not weak:
        return rows
    summary = tag("summary", f"{len(weak)} weak")
    return rows + tag("details", summary, aside(WEAK), tag("ul", *weak))


def _stand_in(scene: Scene, panel: Panel, label: str, number: int) -> None:
    found = nearest(scene.atlas, panel.nearness, label, LISTED)
    show(
        tag(
            "section.panel",
            tag("h2", f"Nearest {label}"),
            aside(
                f"In place of {panel.title}: ranked by the embedding alone, which is no evidence."
            ),
            folded([inferred_row(panel.node, each) for each in found]),
        )
    )
    if found:
        table = inferred_table(scene.atlas, found, "near", scene.run or "")
        export(scene.run, "near", lambda: _about(scene, panel.node, table), number)


def _about(scene: Scene, node: Node, table: pa.Table) -> pa.Table:
    centre = scene.atlas.columns([node.number] * len(table), "of_")
    return pa.table({**centre, **dict(zip(table.column_names, table.columns, strict=True))})


def _recorded_row(found: Recorded, with_relation: bool, with_origin: bool) -> Markup:
    remarks = [
        *(found.relations if with_relation else []),
        found.via and joined(["via", link(found.via)], " "),
        *(found.origins if with_origin else []),
    ]
    return tag(
        "li.row", tag("div", link(found.node), " ", tag("span.origin", joined(remarks, " · ")))
    )


def _reading(panel: Panel) -> str:
    """The panel's relations in words, such as `Drug TREATS this`."""
    others: dict[tuple[str, bool], list[str]] = {}
    for route in panel.routes:
        types = ", then ".join(step.relation.type for step in route)
        others.setdefault((types, route[0].forward or len(route) > 1), []).append(route[-1].end)
    return "; ".join(
        f"this {types} {' or '.join(ends)}" if outward else f"{' or '.join(ends)} {types} this"
        for (types, outward), ends in others.items()
    )


def _diagram(node: Node, panels: Sequence[Panel], colours: list[str], near: list[Inferred]) -> None:
    guesses = {
        panel: [x for _, found in panel.predicted for x in found if not x.weak][:3]
        for panel in panels
    }
    filled = [(x, c) for x, c in zip(panels, colours, strict=True) if x.total or guesses[x]][:8]
    room = _DRAWN - len(near[:3]) - sum(map(len, guesses.values()))
    each = max(
        (n for n in range(1, 11) if sum(min(panel.total, n) for panel, _ in filled) <= room),
        default=1,
    )
    groups = []
    for panel, colour in filled:
        direct = {route[0].forward if len(route) == 1 else None for route in panel.routes}
        outward = direct.pop() if len(direct) == 1 else None
        recorded = panel.recorded(each)
        spokes = [Spoke(x.node, " · ".join(x.relations + x.origins), "", outward) for x in recorded]
        spokes += [Spoke(x.node, "predicted", score_text(x.score)) for x in guesses[panel]]
        name = panel.title + (f" ({each} of {panel.total:,})" if panel.total > each else "")
        relation = recorded[0].relations[0] if recorded else "predicted"
        groups.append(Group(name, relation, colour, spokes))
    if near:
        spokes = [Spoke(x.node, "near in the embedding", score_text(x.score)) for x in near[:3]]
        groups.append(Group("Near", "near", diagram.GREY, spokes))
    diagram.draw_star(node, groups)
    show(
        tag("p.aside.key", "Solid links are recorded. Dashed ones are inferred, with their score.")
    )
