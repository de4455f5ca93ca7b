"""Compare: what two nodes share, and what sets them apart."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.matching import Overlap, overlaps
from hetvec.ui.data.panels import nearest
from hetvec.ui.data.records import MIN_SUPPORT
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import diagram
from hetvec.ui.views.explore import LISTED
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    chips,
    folded,
    link,
    notice,
    short,
    show,
    tag,
)
from hetvec.ui.views.widgets import Visit, export


def compare(visit: Visit) -> None:
    scene, atlas = visit.scene, visit.scene.atlas
    if len(visit.nodes) < 2:
        return _choose(scene, visit.nodes)
    first, second = visit.nodes[:2]
    found = overlaps(atlas, first, second)
    shared = np.intersect1d(atlas.neighbours(first), atlas.neighbours(second))
    cosine = scene.nearness(first)[second.number]
    show(
        tag("h1", link(first), tag("span.and", " and "), link(second)),
        aside(
            f"{len(shared):,} in common",
            "" if np.isnan(cosine) else f"cosine {cosine:.2f} in the embedding",
            action("Paths between them", address("why", first, second)),
            "A link that is not recorded may still be true.",
        ),
        *(_section(atlas, first, second, each) for each in found),
    )
    if found:
        export(scene.run, "comparison", lambda: _table(atlas, first, second, found))


def _choose(scene: Scene, chosen: Sequence[Node]) -> None:
    if not chosen:
        return show(tag("h1", "Compare"), notice("Search for the first of two nodes."))
    [node] = chosen
    nearness = np.where(scene.support(node) < MIN_SUPPORT, np.nan, scene.nearness(node))
    near = nearest(scene.atlas, nearness, node.label, 8)
    offers = [(short(x.node.name, 50), address("compare", node, x.node), False) for x in near]
    show(
        tag("h1", "Compare ", link(node), " with…"),
        notice("Search for the second node."),
        chips("Or take a near one", offers) if offers else None,
    )


def _section(atlas: Atlas, first: Node, second: Node, overlap: Overlap) -> Markup:
    step, columns = overlap.step, []
    for title, numbers, owners, colour in [
        (f"Only {short(first.name, 40)}", overlap.only_first, [first], diagram.GREY),
        ("Both", overlap.shared, [first, second], diagram.CENTRE),
        (f"Only {short(second.name, 40)}", overlap.only_second, [second], diagram.GREY),
    ]:
        nodes = list(map(atlas.node, numbers[:LISTED]))
        rows = [node.row for node in nodes]
        origins = {x for node in owners if rows for x in atlas.origin_of(step, node.row, rows)}
        columns.append(
            tag(
                "section.panel",
                tag("h3", title, " ", tag("span.aside", f"{len(numbers):,}")),
                aside(*sorted(origins)),
                folded([tag("li.row", tag("div", link(node))) for node in nodes], 5),
                aside(f"Capped at {LISTED}. The CSV has them all.")
                if numbers[LISTED:].size
                else None,
                style=f"--colour:{colour}",
            )
        )
    arrow = f"→ {step.end}" if step.forward else f"← {step.end}"
    title = tag("h2.section", step.relation.type, " ", tag("span.aside", arrow))
    return title + tag("div.columns.three", *columns)


def _table(atlas: Atlas, first: Node, second: Node, found: Sequence[Overlap]) -> pa.Table:
    parts = []
    for step, *sets in found:
        for numbers, linked in zip(sets, [(True, False), (True, True), (False, True)], strict=True):
            values = {
                "relation": str(step.relation),
                "first_id": first.id,
                "second_id": second.id,
                "linked_to_first": linked[0],
                "linked_to_second": linked[1],
            }
            same = {name: pa.repeat(value, len(numbers)) for name, value in values.items()}
            parts.append(pa.table({**atlas.columns(numbers), **same}))
    return pa.concat_tables(parts)
