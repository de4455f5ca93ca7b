"""Explore: one node, what is recorded about it, and what the models add."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.occurring import Occurring, occurring_panels
from hetvec.ui.data.panels import Panel, Recorded, inferred_table, nearest
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import diagram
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
from hetvec.ui.views.overview import draw_overview
from hetvec.ui.views.support import least_support, occurring_panel, support_chips
from hetvec.ui.views.widgets import (
    WEAK,
    Visit,
    against_baseline,
    caution,
    export,
    inferred_row,
    nearness_means,
    vectors_for,
)

LISTED = 50
_NEAR_LABELS = 8
_NEAR_EACH = 5


def explore(visit: Visit) -> None:
    scene = visit.scene
    if not visit.nodes:
        return _welcome(scene.atlas)
    node = visit.nodes[0]
    nearness, support, least = scene.nearness(node), scene.support(node), least_support()
    unsupported = np.count_nonzero((support < least) & (nearness > 0))
    nearness_shown = np.where(support < least, np.nan, nearness)
    panels = _all_panels(scene, node, nearness, least)
    near = _near_by_label(scene, node, nearness_shown)
    colours = _colours(panels)
    main, side = st.columns([3, 1], gap="medium")
    with main:
        show(heading(scene.atlas, node), _facts(scene.atlas, node), *_classes(scene, node))
        if panels:
            draw_overview(node, panels, colours, near.get(node.label, []))
        else:
            show(notice("The graph records no links for this node."))
        if not np.isnan(support).all():
            show(support_chips(lambda x: address("explore", node, support=x)))
        for first in range(0, len(panels), 3):
            for number, column in zip(
                range(first, len(panels)), st.columns(min(len(panels), 3)), strict=False
            ):
                with column:
                    if isinstance(panel := panels[number], Occurring):
                        occurring_panel(panel, colours[number], LISTED, scene.run, number)
                    elif panel.stand_in:
                        _stand_in(scene, panel, panel.stand_in, support, number)
                    else:
                        _panel(scene, panel, colours[number], support, number)
    with side:
        _nearby(scene, node, near, support, bool(unsupported))


def _all_panels(
    scene: Scene, node: Node, nearness: np.ndarray, least: int
) -> list[Panel | Occurring]:
    """Roles in their order, then what records join, then the other relations."""
    places = {role.name: at for at, role in enumerate(scene.roles)}
    occurring = occurring_panels(scene.atlas, node, scene.roles, least)
    panels: list[Panel | Occurring] = [*occurring, *scene.panels(node, nearness)]
    return sorted(panels, key=lambda panel: places.get(panel.title, len(places)))


def _classes(scene: Scene, node: Node) -> Iterator[Markup]:
    for model in scene.classes:
        if found := model.of(node):
            scores = model.record.scores
            yield tag(
                "p",
                tag("i", f"Predicted {model.target}: {short(found[0], 200)}"),
                " ",
                tag(
                    "span.aside",
                    f"Chance {found[1]:.2f}, and no recorded fact.",
                    f" Held-out {against_baseline(scores[0])}." if scores else None,
                ),
            )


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


def _colours(panels: Sequence[Panel | Occurring]) -> list[str]:
    # Where a colour means "treatment", no other relation may wear it.
    has_kinds = any(panel.kind for panel in panels)
    others = cycle(diagram.OTHER_COLOURS if has_kinds else diagram.COLOURS)
    return [
        diagram.GREY
        if isinstance(each, Panel) and each.stand_in
        else diagram.KIND_COLOURS.get(each.kind or "") or next(others)
        for each in panels
    ]


def _near_by_label(scene: Scene, node: Node, nearness: np.ndarray) -> dict[str, list[Inferred]]:
    """The nearest nodes that are not linked to this one: its own label, then the nearest."""
    own, nearness = scene.atlas.graph.span(node.label), nearness.copy()
    # Every label has a nearest node, even one that has nothing to do with this node.
    best = np.nanmax(np.delete(nearness, own), initial=0)
    by_role = scene.vectors and scene.vectors.by_role
    floor = np.full(len(nearness), np.inf if by_role else best / 2, np.float32)
    floor[own] = 0
    nearness[nearness < floor] = np.nan
    nearness[scene.atlas.neighbours(node)] = np.nan
    found = {
        label: nearest(scene.atlas, nearness, label, _NEAR_EACH) for label in scene.atlas.labels
    }
    labels = sorted(filter(found.get, found), key=lambda x: (x != node.label, -found[x][0].score))
    return {label: found[label] for label in labels[:_NEAR_LABELS]}


def _nearby(
    scene: Scene,
    node: Node,
    near: dict[str, list[Inferred]],
    support: np.ndarray,
    some_hidden: bool,
) -> None:
    by_role = scene.vectors and scene.vectors.by_role
    remark = f"Not linked to it, but {'in a like role' if by_role else 'alike'} to the model."
    if any(role.kind for role in scene.roles):
        remark += " Nearness is no cause, symptom or treatment, and not medical advice."
    lists = [
        tag("h3", label, " ", action("more", address("similar", node, among=label)))
        + tag("ul", *(inferred_row(node, x, support[x.node.number]) for x in found))
        for label, found in near.items()
    ]
    title = tag("h2", "Related in the embedding")
    hidden = f"Those with under {counted(least_support(), 'record')} in common are hidden."
    remarks = aside(joined([near and remark, some_hidden and hidden], " "))
    show(tag("section.panel", title, remarks, *lists, id="near"))
    if vectors := vectors_for(scene, node):
        found = [each for part in near.values() for each in part]
        export(
            scene.run,
            "near",
            lambda: inferred_table(scene.atlas, found, "near", vectors.run, support),
        )


def _panel(scene: Scene, panel: Panel, colour: str, support: np.ndarray, number: int) -> None:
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
            _predicted_rows(panel.node, found[:LISTED], support),
            caution(model, panel.node),
        ]
    show(tag("section.panel", *parts, style=f"--colour:{colour}", aria_label=panel.title))
    if rows or panel.predicted:
        export(scene.run, "links", lambda: _about(scene, panel.node, panel.table()), number)


def _predicted_rows(node: Node, found: Sequence[Inferred], support: np.ndarray) -> Markup:
    strong, weak = (
        [inferred_row(node, x, support[x.node.number]) for x in found if x.weak == y]
        for y in (False, True)
    )
    rows = folded(strong, 5) if strong else aside("None stands out.")
    if not weak:
        return rows
    summary = tag("summary", f"{len(weak)} weak")
    return rows + tag("details", summary, aside(WEAK), tag("ul", *weak))


def _stand_in(scene: Scene, panel: Panel, label: str, support: np.ndarray, number: int) -> None:
    nearness = np.where(support < least_support(), np.nan, panel.nearness)
    found = nearest(scene.atlas, nearness, label, LISTED)
    show(
        tag(
            "section.panel",
            tag("h2", f"Nearest {label}"),
            aside(
                f"In place of {panel.title}: ranked by the embedding alone, which is no evidence.",
                scene.vectors and nearness_means(scene.vectors),
            ),
            folded([inferred_row(panel.node, x, support[x.node.number]) for x in found]),
        )
    )
    if found:
        table = inferred_table(scene.atlas, found, "near", scene.run or "", support)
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
