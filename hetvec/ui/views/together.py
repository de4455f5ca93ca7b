"""Records: what occurs with a node, what has a profile like its own, and the records of a pair."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.flows.records.changing import proposed_date, record_dates
from hetvec.tasks.records.joins import Join
from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.occurring import Occurring, joins_of, named
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.html import (
    LISTED,
    aside,
    capped,
    counted,
    heading,
    identity,
    joined,
    link,
    meter,
    notice,
    section,
    short,
    show,
    table,
    tag,
)
from hetvec.ui.views.start import start_page
from hetvec.ui.views.visit import choose, choose_support, export, least_support, option
from hetvec.ui.views.wording import NO_CAUSE, hidden_remark, records_link, times_within

_ALIKE = 20
_OTHERS_NAMED = 8


def together(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas, book = scene.atlas, scene.atlas.records
    if not nodes or not (joins := joins_of(atlas, nodes[0].label, scene.roles)):
        lead = f"No records join {nodes[0].label} nodes to others. " if nodes else ""
        lead += f"See what occurs with a node in {' or '.join(book.labels) or 'any'} records."
        labels = list(filter(book.joins_from, atlas.labels))
        return start_page(atlas, "together", "Records", lead, labels)
    node, over = nodes[0], option("over", joins) or next(iter(joins))
    show(
        heading("In the records of ", node),
        identity(atlas, node),
        choose("With", "over", joins, over),
        choose_support(),
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        found = book.occurrences(joins[over], node.row, least_support())
        _occurs_with(scene, Occurring(atlas, node, None, None, found), over)
    with right:
        _similar_profiles(scene, node, joins[over])


def _occurs_with(scene: Scene, panel: Occurring, over: str) -> None:
    join = panel.found.join
    rows = [
        (
            link(other),
            records_link(panel.node, other, measures["count"], over),
            f"{measures['expected']:,.2f}",
            tag("span.score", times_within(measures)),
        )
        for other, measures in panel.listed(LISTED)
    ]
    parts = [
        aside(
            f"In the same {join.through} records. A range that holds 1 may be chance. {NO_CAUSE}"
        ),
        table([join.target, "Together", "By chance", "Ratio (95% range)"], rows),
        aside(hidden_remark(panel.found.hidden, least_support())),
    ]
    show(section("Occurs with", f"{panel.total:,}", *parts, capped(panel.total)))
    export(scene.run, "occurring", panel.table)


def _similar_profiles(scene: Scene, node: Node, join: Join) -> None:
    atlas = scene.atlas
    cosines, shared = atlas.records.likeness(join, node.row, least_support())
    best, totals = top(cosines, _ALIKE), atlas.records.pairing(join).records.source_totals
    rows = [
        (link(named(atlas, join, node.label, x)), meter(cosines[x]), shared[x], f"{totals[x]:,}")
        for x in best
    ]
    headings = [node.label, "Likeness", f"{join.target} shared", "Its records"]
    parts = [
        aside(
            f"Occurs unusually often with the same {join.target} nodes. The two need never meet."
        ),
        table(headings, rows) if rows else aside("None, at this many records."),
    ]
    show(section(f"Has a similar profile over {join.target}", None, *parts))
    columns = atlas.columns(atlas.graph.offsets[node.label] + best)
    columns |= {"cosine": cosines[best], "shared": shared[best], "records": totals[best]}
    export(scene.run, "profiles", lambda: pa.table(columns))


def records_of_pair(scene: Scene, nodes: Sequence[Node]) -> None:
    if len(nodes) < 2:
        return show(notice("Open a node, and choose the number of records beside another."))
    atlas, (first, second, *_) = scene.atlas, nodes
    joins = joins_of(atlas, first.label, scene.roles)
    joins = {key: join for key, join in joins.items() if join.target == second.label}
    show(heading("Records of ", first, " and ", second))
    if not joins:
        return show(notice(f"No records join {first.label} and {second.label} nodes."))
    join = joins[option("over", joins) or next(iter(joins))]
    rows, measures = atlas.records.behind(join, first.row, second.row)
    rows, dates = _newest_first(atlas, join.through, rows)
    listed = [
        (link(record), *(column[at] for column in dates.values()), _others(atlas, record, nodes))
        for at, record in enumerate(atlas.at(join.through, row) for row in rows[:LISTED])
    ]
    show(
        tag(
            "p",
            f"They are together in {counted(len(rows), f'{join.through} record')}, where chance "
            f"gives {measures['expected']:,.2f}. A cautious ratio of the two, with its 95% range, "
            f"is {times_within(measures)}.",
        ),
        aside(str(join), NO_CAUSE),
        table([join.through, *dates, "Also in it"], listed),
        capped(len(rows)),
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


def _others(atlas: Atlas, record: Node, pair: Sequence[Node]) -> Markup:
    numbers = np.setdiff1d(atlas.neighbours(record), [node.number for node in pair[:2]])
    nodes = map(atlas.node, numbers[:_OTHERS_NAMED])
    links = [link(node._replace(name=short(node.name, 40))) for node in nodes]
    more = len(numbers) - len(links)
    return tag("span.aside", joined([*links, more and f"and {more:,} more"], " · "))
