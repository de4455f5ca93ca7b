"""Records: what occurs with a node, what has a profile like its own, and the records of a pair."""

import numpy as np
import pyarrow as pa
import streamlit as st

from hetvec.flows.records.changing import proposed_date, record_dates
from hetvec.tasks.records.joins import Join
from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.occurring import Occurring, joins_of, named
from hetvec.ui.views.explore import LISTED, heading
from hetvec.ui.views.html import (
    address,
    aside,
    chips,
    counted,
    joined,
    link,
    meter,
    notice,
    short,
    show,
    table,
    tag,
)
from hetvec.ui.views.support import (
    NO_CAUSE,
    hidden_remark,
    least_support,
    ratio_text,
    support_chips,
)
from hetvec.ui.views.widgets import Visit, export, option, records_link

_ALIKE = 20
_OTHERS_NAMED = 8


def together(visit: Visit) -> None:
    scene, atlas = visit.scene, visit.scene.atlas
    if not visit.nodes:
        return show(tag("h1", "Records"), notice("Search for a node, to see what occurs with it."))
    node = visit.nodes[0]
    show(heading(atlas, node, "In the records of "))
    if not (joins := joins_of(atlas, node.label, scene.roles)):
        return show(notice(f"No records join a {node.label} to anything. Open another node."))
    over, least = option("over", joins) or next(iter(joins)), least_support()
    join = joins[over][1]

    def href(key: str, support: object) -> str:
        return address("together", node, over=key, support=str(support))

    show(
        chips("With", [(x, href(key, least), key == over) for key, (x, _) in joins.items()]),
        support_chips(lambda support: href(over, support)),
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        panel = Occurring(atlas, node, None, None, atlas.records.occurrences(join, node.row, least))
        _occurs_with(panel, over)
        export(scene.run, "occurring", panel.table)
    with right:
        _similar_profiles(visit, node, join)


def _occurs_with(panel: Occurring, over: str) -> None:
    join, total = panel.found.join, len(panel.found.rows)
    rows = [
        (
            link(other),
            records_link(panel.node, other, measures["count"], over),
            f"{measures['expected']:,.2f}",
            tag("span.score", ratio_text(measures)),
        )
        for other, measures in panel.listed(LISTED)
    ]
    show(
        tag(
            "section.panel",
            tag("h2", "Occurs with", tag("span.aside", f"{total:,}")),
            aside(f"Named by the same {join.through} records. {NO_CAUSE}"),
            table([join.target, "Together", "Expected", "Ratio (95% interval)"], rows),
            aside(
                hidden_remark(panel.found.hidden),
                total > LISTED and f"Capped at {LISTED}. The CSV has them all.",
            ),
            aria_label="Occurs with",
        )
    )


def _similar_profiles(visit: Visit, node: Node, join: Join) -> None:
    atlas, title = visit.scene.atlas, f"Has a similar profile over {join.target}"
    cosines, shared = atlas.records.likeness(join, node.row, least_support())
    best, totals = top(cosines, _ALIKE), atlas.records.pairing(join).records.source_totals
    rows = [
        (
            link(named(atlas, join, node.label, row)),
            meter(cosines[row], f"{cosines[row]:.2f}"),
            f"{shared[row]:,}",
            f"{totals[row]:,}",
        )
        for row in best
    ]
    headings = [node.label, "Cosine", f"{join.target} shared", "Its records"]
    show(
        tag(
            "section.panel",
            tag("h2", title),
            aside(f"Stands out with the same {join.target} nodes. The two need never meet."),
            table(headings, rows) if rows else aside("None, at this many records."),
            aria_label=title,
        )
    )
    columns = atlas.columns(atlas.graph.offsets[node.label] + best)
    columns |= {"cosine": cosines[best], "shared": shared[best], "records": totals[best]}
    export(visit.scene.run, "profiles", lambda: pa.table(columns))


def records_of_pair(visit: Visit) -> None:
    if len(visit.nodes) < 2:
        return show(notice("Open a node, and choose the number of records beside another."))
    scene, atlas, (first, second, *_) = visit.scene, visit.scene.atlas, visit.nodes
    joins = joins_of(atlas, first.label, scene.roles)
    joins = {key: each for key, each in joins.items() if each[1].target == second.label}
    show(
        tag(
            "h1",
            tag("span.and", "Records of "),
            link(first),
            tag("span.and", " and "),
            link(second),
        )
    )
    if not joins:
        return show(notice(f"No records join a {first.label} and a {second.label}."))
    join = joins[option("over", joins) or next(iter(joins))][1]
    rows, measures = atlas.records.behind(join, first.row, second.row)
    rows, dates = _newest_first(atlas, join.through, rows)
    listed = [
        (link(record), *(column[at] for column in dates.values()), _others(atlas, record, visit))
        for at, record in enumerate(atlas.at(join.through, row) for row in rows[:LISTED])
    ]
    show(
        tag(
            "p",
            f"Both are named by {counted(len(rows), f'{join.through} record')}, where chance gives "
            f"{measures['expected']:,.2f}. The shrunk ratio and its 95% interval: "
            f"{ratio_text(measures)}.",
        ),
        aside(str(join), NO_CAUSE),
        table([join.through, *dates, "Also names"], listed) if listed else None,
        aside(f"Capped at {LISTED}. The CSV has them all.") if len(rows) > LISTED else None,
    )
    numbers = atlas.graph.offsets[join.through] + rows
    export(scene.run, "records", lambda: pa.table({**atlas.columns(numbers), **dates}))


def _newest_first(
    atlas: Atlas, label: str, rows: np.ndarray
) -> tuple[np.ndarray, dict[str, list[str]]]:
    """The records in order, and under its property's name each one's date."""
    if (name := proposed_date(atlas.graph.nodes[label].properties)) is None:
        return rows, {}
    dates = record_dates(atlas.graph, label, name)
    rows = rows[np.argsort(-dates.values[rows], kind="stable")]
    return rows, {dates.name: ["" if np.isnan(x) else dates.text(x) for x in dates.values[rows]]}


def _others(atlas: Atlas, record: Node, visit: Visit) -> object:
    numbers = np.setdiff1d(atlas.neighbours(record), [node.number for node in visit.nodes[:2]])
    nodes = map(atlas.node, numbers[:_OTHERS_NAMED])
    links = [link(node._replace(name=short(node.name, 40))) for node in nodes]
    more = len(numbers) - len(links)
    return tag("span.aside", joined([*links, more and f"and {more:,} more"], " · "))
