"""The lists on a node's page, each with its export."""

from collections.abc import Sequence
from math import isnan

import numpy as np
import pyarrow as pa
from markupsafe import Markup

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.occurring import Occurring, join_key
from hetvec.ui.data.panels import Panel, Recorded, inferred_table, nearest
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import wording
from hetvec.ui.views.html import (
    LISTED,
    action,
    address,
    aside,
    capped,
    fold,
    folded,
    joined,
    link,
    row,
    section,
    show,
    tag,
)
from hetvec.ui.views.visit import export, least_support


def recorded_panel(scene: Scene, panel: Panel, colour: str, support: np.ndarray, key: int) -> None:
    recorded = panel.recorded(LISTED)
    origins = {tuple(each.origins) for each in recorded}
    # What holds for every row is said once, above them.
    common = origins.pop() if len(origins) == 1 else ()
    mixed = len({relation for each in recorded for relation in each.relations}) > 1
    rows = [_recorded_row(each, mixed, not common) for each in recorded]
    parts = [
        aside(_reading(panel), *common),
        folded(rows, 5 if panel.predicted else 8) if rows else aside("None recorded."),
        capped(panel.total),
    ]
    for model, found in panel.predicted:
        strong, weak = (
            inferred_rows(panel.node, [x for x in found[:LISTED] if x.weak == y], support)
            for y in (False, True)
        )
        parts += [
            tag("h3", "Predicted, not recorded"),
            folded(strong, 5) if strong else aside("None stands out."),
            fold(f"{len(weak)} weak", aside(wording.WEAK), tag("ul", *weak)) if weak else None,
            wording.caution(scene, model, panel.node),
        ]
    show(section(panel.title, f"{panel.total:,} recorded", *parts, colour=colour))
    if rows or panel.predicted:
        export(scene.run, "links", lambda: _about(scene, panel.node, panel.table()), key)


def stand_in_panel(scene: Scene, panel: Panel, label: str, support: np.ndarray, key: int) -> None:
    nearness = np.where(support < least_support(), np.nan, panel.nearness)
    found = nearest(scene.atlas, nearness, label, LISTED)
    remark = aside(f"In place of {panel.title}: ranked by nearness alone, which is no evidence.")
    show(
        section(f"Nearest {label}", None, remark, folded(inferred_rows(panel.node, found, support)))
    )
    if found:
        table = inferred_table(scene.atlas, found, "near", support)
        export(scene.run, "near", lambda: _about(scene, panel.node, table), key)


def occurring_panel(scene: Scene, panel: Occurring, colour: str, key: int) -> None:
    over = join_key(panel.role, panel.found.join)
    shown, doubtful = (
        [
            row(
                link(node),
                tag("span.score", wording.times(own), title=wording.times_within(own)),
                wording.records_link(panel.node, node, own["count"], over),
                kind="occurring",
            )
            for node, own in listed
        ]
        for listed in (panel.shown(LISTED), panel.doubtful(LISTED))
    )
    through, details = panel.found.join.through, address("together", panel.node, over=over)
    parts = [
        aside(f"In the same {through} records. {wording.TWICE}"),
        folded(shown) if shown else aside("None stands out."),
        fold(f"{len(doubtful)} that chance could explain", tag("ul", *doubtful))
        if doubtful
        else None,
        capped(panel.total),
        aside(
            wording.hidden_remark(panel.found.hidden, least_support()), action("Details", details)
        ),
        aside(wording.NO_CAUSE) if panel.role else None,
    ]
    show(section(panel.title, f"{panel.total:,} by association", *parts, colour=colour))
    if panel.total:
        export(scene.run, "occurring", panel.table, key)


def inferred_rows(centre: Node, found: Sequence[Inferred], support: np.ndarray) -> list[Markup]:
    return [
        row(
            link(node),
            tag("span.score", wording.score_text(score)),
            None if isnan(n := support[node.number]) else wording.records_link(centre, node, n),
            action("Why?", address("why", centre, node)),
            kind="inferred",
        )
        for node, score, _ in found
    ]


def _recorded_row(found: Recorded, with_relation: bool, with_origin: bool) -> Markup:
    remarks = " · ".join(found.relations * with_relation + found.origins * with_origin)
    via = found.via and tag("span.aside", "via ", link(found.via))
    return row(joined([link(found.node), via], " "), tag("span.origin", remarks, title=remarks))


def _reading(panel: Panel) -> str:
    """The panel's relations in words, such as `TREATS links from Drug`."""
    others: dict[str, list[str]] = {}
    for route in panel.routes:
        types = ", then ".join(step.relation.type for step in route)
        way = "to" if route[0].forward or route[1:] else "from"
        others.setdefault(f"{types} links {way}", []).append(route[-1].end)
    return "; ".join(f"{links} {' or '.join(ends)}" for links, ends in others.items())


def _about(scene: Scene, node: Node, table: pa.Table) -> pa.Table:
    centre = scene.atlas.columns([node.number] * len(table), "of_")
    return pa.table({**centre, **dict(zip(table.column_names, table.columns, strict=True))})
