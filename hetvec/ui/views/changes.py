"""Changes: the pairs that are new, risen or vanished in a period's records."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from hetvec.errors import HetvecError
from hetvec.flows.records.changing import Comparison, proposed_date
from hetvec.flows.records.record_specs import ChangeSpec
from hetvec.graph.features.conventions import is_date
from hetvec.tasks.records.changes import KINDS
from hetvec.tasks.records.joins import Join
from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.occurring import named
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import html
from hetvec.ui.views.diagram import OTHER_COLOURS
from hetvec.ui.views.html import action, address, aside, link, notice, show, table, tag
from hetvec.ui.views.visit import choose, export, option

_LISTED = 25


def changes(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas = scene.atlas
    joins = {label: own for label in atlas.labels if (own := _dated_joins(atlas, label))}
    node = next((each for each in nodes[:1] if each.label in joins), None)
    show(html.heading("What changed for ", node) if node else tag("h1", "What changed"))
    if not joins:
        return show(notice("No records with a date join two labels in this graph."))
    source = node.label if node else option("from", joins) or next(iter(joins))
    join = joins[source][option("with", joins[source]) or next(iter(joins[source]))]
    columns = atlas.graph.nodes[join.through].properties
    usual = proposed_date(columns)
    dates = [name for name, column in columns.items() if is_date(column.type) or name == usual]
    dated = option("dated", dates) or usual
    show(
        choose("Of every", "from", joins, None if node else source, forget=("label", "id")),
        choose("With", "with", joins[source], join.target),
        choose("Dated by", "dated", dates, dated),
    )
    period = {name: st.query_params.get(name) or None for name in ("since", "until")}
    asked = {"source": source, "target": join.target, "through": join.through}
    spec = ChangeSpec.model_validate({**asked, **period, "time_property": dated})
    try:
        result = atlas.records.changes(join, spec)
    except HetvecError:
        _period_boxes({})
        raise
    _period_boxes({"since": result.since, "until": result.until})
    show(*map(aside, result.remarks))
    if node:
        result = result.of_node(node.row)
    show(tag("div.columns.three", *(_section(atlas, result, kind) for kind in KINDS)))
    export(scene.run, "changes", result.table)


def _dated_joins(atlas: Atlas, label: str) -> dict[str, Join]:
    joins = atlas.records.joins_from(label).items()
    return {other: join for other, join in joins if join.through in atlas.records.dated}


def _period_boxes(defaults: dict[str, str]) -> None:
    """The address holds the period, so a box is keyed on it."""

    def remember(name: str, key: str) -> None:
        st.query_params[name] = st.session_state[key].strip()

    boxes = st.container(horizontal=True)
    for name in ("since", "until"):
        key = f"{name}-{abs(hash(str(st.query_params)))}"
        boxes.text_input(
            name.title(),
            st.query_params.get(name, ""),
            key=key,
            placeholder=defaults.get(name),
            on_change=remember,
            args=(name, key),
            width=160,
        )


def _section(atlas: Atlas, result: Comparison, kind: str) -> Markup:
    join, found, places, rows = result.pairing.join, result.found, result.places(kind), []
    for at in places[:_LISTED]:
        first = named(atlas, join, join.source, found.source[at])
        second = named(atlas, join, join.target, found.target[at])
        counts = f"{found.before[at]:,} → {found.after[at]:,}"
        pair = link(first) + tag("span.relation", " with ") + link(second)
        rows.append((pair, action(counts, address("records", first, second))))
    return html.section(
        kind.title(),
        f"{len(places):,}",
        table(["Pair", "Records before → since"], rows) if rows else aside("None."),
        html.capped(len(places), _LISTED),
        colour=OTHER_COLOURS[KINDS.index(kind)],
    )
