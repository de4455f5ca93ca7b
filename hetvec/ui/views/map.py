"""Map: the embedding on a plane."""

from itertools import cycle
from typing import Any

import pyarrow as pa
import streamlit as st

from hetvec.ui.data.colouring import MISSING, OTHER, colourable, groups
from hetvec.ui.data.inferred import Map
from hetvec.ui.views import diagram
from hetvec.ui.views.html import address, aside, chips, folded, link, short, show, tag
from hetvec.ui.views.widgets import Visit, chart_key, export, option, vectors_for

_LISTED = 200


def embedding_map(visit: Visit) -> None:
    scene, atlas, marked = visit.scene, visit.scene.atlas, visit.nodes[:1]
    show(tag("h1", "Map"))
    if (vectors := vectors_for(scene)) is None:
        return
    label = option("among", vectors.labels)
    with st.spinner("Laying out the map"):
        sample = vectors.map(label)
    properties = colourable(atlas, sample.nodes)
    by = option("colour", properties)
    show(
        chips(
            "Show",
            [
                (each or "All labels", address("map", *marked, among=each), each == label)
                for each in [None, *vectors.labels]
            ],
        ),
        chips(
            "Colour by",
            [
                (
                    each or "Node label",
                    address("map", *marked, among=label, colour=each),
                    each == by,
                )
                for each in [None, *properties]
            ],
        )
        if properties
        else None,
    )
    grouped = groups(atlas, sample.nodes, by)
    colours = cycle(diagram.COLOURS)
    series = [
        _dots(sample, name, places, diagram.GREY if name in (OTHER, MISSING) else next(colours))
        for name, places in grouped.items()
    ]
    left, right = st.columns([3, 1], gap="medium")
    with right:
        if marked and vectors_for(scene, marked[0]):
            series.append(_pin(marked[0].name, sample.place(vectors.of(marked[0])).tolist()))
    with left:
        key = chart_key(sample.nodes[at] for places in grouped.values() for at in places)
        chosen = st.echarts_chart(
            _spec(series, list(grouped)),
            height=540,
            key=key,
            on_select="rerun",
            alt="A map on which similar nodes lie together",
        )
    members = list(grouped.values())
    places = [
        members[group["series_index"]][at]
        for group in chosen.selection.selected
        if group["series_index"] < len(members)
        for at in group["data_indices"]
    ]
    places.sort(key=lambda place: -atlas.degrees[sample.nodes[place].number])
    rows = [
        tag("li.row", tag("div", link(node), " ", tag("span.aside", node.label)))
        for node in (sample.nodes[place] for place in places[:_LISTED])
    ]
    drawn = f"All {sample.total:,} nodes with a vector."
    if len(sample.nodes) < sample.total:
        drawn = f"A sample of {len(sample.nodes):,} of {sample.total:,}, favouring the well linked."
    with right:
        show(
            tag(
                "section.panel",
                tag("h2", f"{len(places):,} selected" if places else "Selection"),
                folded(rows, 12),
                aside(f"Capped at {_LISTED}. The CSV has them all.") if places[_LISTED:] else None,
                aside(
                    "Click a point, or take a tool above the map and draw round several. "
                    "Scroll to zoom, and search to find a node."
                ),
                aside(f"{drawn} Only nearness means anything here; the axes do not."),
            )
        )
        wanted = places or list(range(len(sample.nodes)))
        columns = atlas.columns([sample.nodes[place].number for place in wanted])
        x, y = sample.points[wanted].T
        export(scene.run, "map", lambda: pa.table({**columns, "x": x, "y": y}))


def _dots(sample: Map, name: str, places: list[int], colour: str) -> dict[str, Any]:
    points = sample.points[places].astype(float).round(2).tolist()
    return {
        "type": "scatter",
        "name": name,
        "data": [
            {"name": short(sample.nodes[place].name, 80), "value": point}
            for place, point in zip(places, points, strict=True)
        ],
        "symbolSize": 5 if len(sample.nodes) > 500 else 9,
        "itemStyle": {"color": colour, "opacity": 0.75},
        "selectedMode": "single",
        "progressive": 0,
    }


def _pin(name: str, point: list[float]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "data": [{"name": short(name, 50), "value": point}],
        "symbolSize": 16,
        "itemStyle": {
            "color": diagram.CENTRE,
            "borderColor": "#fff",
            "borderWidth": 2,
            "opacity": 1,
        },
        "label": {"show": True, "formatter": "{b}", "position": "top", **diagram.PILL},
        "z": 5,
    }


def _spec(series: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
    axis = {"show": False, "min": "dataMin", "max": "dataMax"}
    return {
        "animation": False,
        "grid": {"left": 16, "right": 16, "top": 40, "bottom": 40},
        "xAxis": axis,
        "yAxis": axis,
        "legend": {**diagram.LEGEND, "data": names},
        "tooltip": {"formatter": "{b}", "confine": True},
        "dataZoom": [{"type": "inside", f"{x}AxisIndex": 0, "filterMode": "none"} for x in "xy"],
        "brush": {"xAxisIndex": 0, "yAxisIndex": 0, "toolbox": ["rect", "polygon", "clear"]},
        "toolbox": {"left": 0, "top": 0},
        "series": series,
    }
