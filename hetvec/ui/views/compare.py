"""Compare: what two nodes share, and what sets them apart."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from markupsafe import Markup

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.matching import Overlap, overlaps
from hetvec.ui.data.panels import nearest
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.diagram import CENTRE
from hetvec.ui.views.html import (
    LISTED,
    action,
    address,
    aside,
    capped,
    chips,
    folded,
    heading,
    link,
    row,
    section,
    short,
    show,
    tag,
)
from hetvec.ui.views.start import start_page
from hetvec.ui.views.visit import export


def compare(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas = scene.atlas
    if not nodes:
        return start_page(atlas, "compare", "Compare", "See what two nodes have in common.")
    if len(nodes) == 1:
        return _choose_second(scene, nodes[0])
    first, second, *_ = nodes
    found = overlaps(atlas, first, second)
    shared = np.intersect1d(atlas.neighbours(first), atlas.neighbours(second))
    cosine = scene.nearness(first)[second.number]
    show(
        heading(first, " and ", second),
        aside(
            f"{len(shared):,} in common",
            "" if np.isnan(cosine) else f"nearness {cosine:z.2f}",
            action("Paths between them", address("why", first, second)),
            "A link that is not recorded may still be true.",
        ),
        *(_sections(atlas, first, second, each) for each in found),
    )
    if found:
        export(scene.run, "comparison", lambda: _table(atlas, first, second, found))


def _choose_second(scene: Scene, node: Node) -> None:
    near = nearest(scene.atlas, scene.nearness(node), node.label, 8)
    offers = [(short(x.node.name, 50), address("compare", node, x.node), False) for x in near]
    show(
        heading("Compare ", node, " with…"),
        tag("p", "Search above for the second node."),
        chips("Or take a near one", offers),
    )


def _sections(atlas: Atlas, first: Node, second: Node, overlap: Overlap) -> Markup:
    step, columns = overlap.step, []
    for title, numbers, owners, colour in [
        (f"Only {short(first.name, 40)}", overlap.only_first, [first], None),
        ("Both", overlap.shared, [first, second], CENTRE),
        (f"Only {short(second.name, 40)}", overlap.only_second, [second], None),
    ]:
        nodes = list(map(atlas.node, numbers[:LISTED]))
        rows = [node.row for node in nodes]
        origins = {x for node in owners if rows for x in atlas.origin_of(step, node.row, rows)}
        parts = aside(*sorted(origins)), folded([row(link(x)) for x in nodes], 5)
        count = f"({len(numbers):,})"
        columns.append(section(title, count, *parts, capped(len(numbers)), colour=colour))
    way = f" links {'to' if step.forward else 'from'} {step.end}"
    top = tag("h2.section", step.relation.type, tag("span.aside", way))
    return top + tag("div.columns.three", *columns)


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
