"""Changes: the pairs that are new, risen or vanished in a period's records."""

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
from hetvec.ui.views import diagram
from hetvec.ui.views.html import action, address, aside, chips, link, notice, show, table, tag
from hetvec.ui.views.widgets import Visit, export, option

_LISTED = 25
_KEPT = ("from", "with", "dated", "since", "until")


def changes(visit: Visit) -> None:
    atlas = visit.scene.atlas
    joins = {label: own for label in atlas.labels if (own := _dated_joins(atlas, label))}
    node = next((each for each in visit.nodes[:1] if each.label in joins), None)
    show(tag("h1", "What changed", *((" for ", link(node)) if node else ())))
    if not joins:
        return show(notice("No records with a date join two labels in this graph."))
    source = node.label if node else option("from", joins) or next(iter(joins))
    join = joins[source][option("with", joins[source]) or next(iter(joins[source]))]
    columns = atlas.graph.nodes[join.through].properties
    usual = proposed_date(columns) or ""
    dates = [name for name, column in columns.items() if is_date(column.type) or name == usual]
    dated = option("dated", dates) or usual

    def choices(
        name: str, values: list[str], current: str, *nodes: Node
    ) -> list[tuple[str, str, bool]]:
        kept = {key: st.query_params.get(key) for key in _KEPT} | {"from": source}
        return [(x, address("changes", *nodes, **kept | {name: x}), x == current) for x in values]

    opened = [node] if node else []
    show(
        chips("Of every", choices("from", list(joins), "" if node else source)),
        chips("With", choices("with", list(joins[source]), join.target, *opened)),
        chips("Dated by", choices("dated", dates, dated, *opened)) if dates[1:] else None,
    )
    period = {name: st.query_params.get(name) or None for name in ("since", "until")}
    asked = {"source": source, "target": join.target, "through": join.through}
    spec = ChangeSpec.model_validate({**asked, **period, "time_property": dated})
    try:
        with st.spinner("Comparing the records"):
            result = atlas.records.changes(join, spec)
    except HetvecError as error:
        _period_boxes({})
        return show(notice(str(error)))
    _period_boxes({"since": result.since, "until": result.until})
    show(*map(aside, result.remarks))
    if node:
        result = result.of_node(node.row)
    show(tag("div.columns.three", *(_section(atlas, result, kind) for kind in KINDS)))
    export(visit.scene.run, "changes", result.table)


def _dated_joins(atlas: Atlas, label: str) -> dict[str, Join]:
    joins = atlas.records.joins_from(label).items()
    return {
        x: join for x, join in joins if proposed_date(atlas.graph.nodes[join.through].properties)
    }


def _period_boxes(defaults: dict[str, str]) -> None:
    """The address holds the period, so a box is keyed on it."""

    def remember(name: str, key: str) -> None:
        st.query_params[name] = st.session_state[key].strip()

    for name, column in zip(("since", "until"), st.columns(5), strict=False):
        key = f"{name}-{abs(hash(str(st.query_params)))}"
        column.text_input(
            name.title(),
            st.query_params.get(name, ""),
            key=key,
            placeholder=defaults.get(name),
            on_change=remember,
            args=(name, key),
        )


def _section(atlas: Atlas, result: Comparison, kind: str) -> Markup:
    join, found, places, rows = result.pairing.join, result.found, result.places(kind), []
    for at in places[:_LISTED]:
        first = named(atlas, join, join.source, found.source[at])
        second = named(atlas, join, join.target, found.target[at])
        counts = f"{found.before[at]:,} → {found.after[at]:,}"
        pair = link(first) + tag("span.relation", " with ") + link(second)
        rows.append((pair, action(counts, address("records", first, second))))
    return tag(
        "section.panel",
        tag("h2", kind.title(), tag("span.aside", f"{len(places):,}")),
        table(["Pair", "Before → in the period"], rows) if rows else aside("None."),
        aside(f"Capped at {_LISTED}. The CSV has them all.") if len(places) > _LISTED else None,
        style=f"--colour:{diagram.OTHER_COLOURS[KINDS.index(kind)]}",
        aria_label=kind.title(),
    )
