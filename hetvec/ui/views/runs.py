"""Runs: what is published, and the history with each run's scores and training."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.connectors.publishing.record import Publication
from hetvec.flows.reports import findings
from hetvec.flows.store.record import RunRecord, Score
from hetvec.flows.store.runs import runs
from hetvec.ui.data.scene import Scene
from hetvec.ui.data.source import Status
from hetvec.ui.views import diagram, html, wording
from hetvec.ui.views.html import address, aside, joined, meter, notice, show, table, tag
from hetvec.ui.views.visit import export, option
from hetvec.ui.views.wording import ago

_LISTED = 30
_SUBSETS = {
    "cold": "nodes with none recorded",
    "unjoined": "nothing else joins them",
    "no_giveaways": "without give-aways",
    "all": "not held out",
}


def run_history(status: Status | None, scene: Scene | None) -> None:
    """The history comes from the run store, so it shows even while the database is down."""
    records = status.records if status else runs()
    by_id = {record.id: record for record in records}
    show(tag("h1", "Runs"))
    if status and status.published:
        rows = [_published(each, by_id, scene) for each in status.published]
        headings = ["Name", "Holds", "State", "Run", "Published", "The graph since"]
        show(tag("h2", "Published now"), table(headings, rows))
    elif status:
        show(aside("Nothing is published in this database."))
    if not records:
        return show(notice(f"No runs yet. {wording.FIRST_RUN} makes one."))
    chosen = by_id[option("run", by_id) or records[0].id]
    left, right = st.columns([4, 3], gap="large")
    with left:
        _details(chosen, scene)
    with right:
        rows = [_listed(record, record is chosen) for record in records[:_LISTED]]
        show(
            tag("h2", "History"),
            table(["Run", "What", "Status"], rows),
            html.capped(len(records), _LISTED),
        )
        export(None, "runs", lambda: _table(records))


def _published(live: Publication, by_id: Mapping[str, RunRecord], scene: Scene | None) -> list[Any]:
    state = (
        "complete" if live.state == "complete" else "being written" if live.busy else "broke off"
    )
    record, change = by_id.get(live.run or ""), "unknown"
    if record and scene and "nodes" in record.counts:
        graph = scene.atlas.graph
        nodes = graph.num_nodes - sum(record.counts["nodes"].values())
        edges = graph.num_edges - sum(record.counts["edges"].values())
        change = f"{nodes:+,} nodes, {edges:+,} links" if nodes or edges else "same size"
    run = _link(record) if record else live.run
    return [live.name, live.kind, state, run, live.published_at and ago(live.published_at), change]


def _link(record: RunRecord) -> Markup:
    return html.action(record.id, address("runs", run=record.id))


def _what(record: RunRecord) -> str:
    words = [record.command, record.method, record.name and f"({record.name})"]
    return " ".join(filter(None, dict.fromkeys(words)))


def _listed(record: RunRecord, chosen: bool) -> list[Markup]:
    scores = map(wording.against_baseline, record.scores[:1])
    return [
        _link(record) + aside(ago(record.started)),
        tag("b" if chosen else "span", _what(record)) + aside(*scores),
        tag(f"span.status.{record.status}", record.status),
    ]


def _details(record: RunRecord, scene: Scene | None) -> None:
    times = [f"{step} {seconds:,.1f} s" for step, seconds in record.timings.items()]
    main = [score for score in record.scores if score.metric == record.scores[0].metric]
    others = [score for score in record.scores if score not in main]
    models = [x for x in (scene.predictions if scene else ()) if x.record.id == record.id]
    lines = [*findings(record.model_copy(update={"scores": []})), *map(wording.learned_on, models)]
    show(
        tag("h2", _what(record)),
        aside(record.id, f"seed {record.seed}", joined(times)),
        notice(record.message) if record.message else None,
        _scores(main),
        html.fold("Other measures", _scores(others)) if others else None,
        *(notice(line, "p.aside") for line in lines),
    )
    if curves := dict(_reported(record.reports, "losses")):
        show(tag("h3", "Loss in training"), aside("The model's error, which falls as it learns."))
        st.echarts_chart(_loss_chart(curves), height=240, alt="The loss as training went on")
    for _, paths in list(_reported(record.reports, "meta_paths"))[-1:]:
        paths = sorted(paths, key=lambda each: -abs(each["weight"]))[:10]
        most = abs(paths[0]["weight"]) or 1
        rows = [(x["path"], meter(abs(x["weight"]) / most, f"{x['weight']:.3f}")) for x in paths]
        show(tag("h3", "The kinds of path that it relies on"), table(["Meta-path", "Weight"], rows))
    with st.expander("The whole record"):
        st.code(record.model_dump_json(indent=1), "json", height=400)


def _scores(scores: Sequence[Score]) -> Markup:
    rows = [
        (
            wording.metric_name(score),
            meter(score.value, f"{score.value:z.3f}"),
            meter(score.baseline, f"{score.baseline:z.3f}") + aside(wording.baseline_name(score)),
            joined([f"{score.count:,}", aside(_SUBSETS.get(score.subset))], ""),
        )
        for score in scores
    ]
    return table(["Measure", "Score", "Baseline", "Cases tested"], rows)


def _reported(report: Mapping[str, Any], key: str, at: str = "") -> Iterator[tuple[str, Any]]:
    """Every value under `key`, however deep, with the name of the step that reported it."""
    for name, value in report.items():
        if name == key and value:
            yield at.strip(), value
        elif isinstance(value, Mapping):
            yield from _reported(value, key, f"{at} {name}")


def _loss_chart(curves: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    return {
        "color": diagram.COLOURS[1:],
        "grid": {"left": 8, "right": 16, "top": 10, "bottom": 30},
        "legend": diagram.LEGEND,
        "tooltip": {"trigger": "axis"},
        "xAxis": {"type": "value", "min": 1, "max": "dataMax", "minInterval": 1},
        "yAxis": {"type": "value", "scale": True},
        "series": [
            {"type": "line", "name": name, "showSymbol": False, "data": list(enumerate(losses, 1))}
            for name, losses in curves.items()
        ],
    }


def _table(records: Sequence[RunRecord]) -> pa.Table:
    fields = ("metric", "subset", "value", "baseline", "baseline_name", "count")
    return pa.Table.from_pylist(
        [
            {
                "run": record.id,
                **record.model_dump(include={"started", "command", "method", "name", "status"}),
                **{field: getattr(score, field, None) for field in fields},
            }
            for record in records
            for score in record.scores or (None,)
        ]
    )
