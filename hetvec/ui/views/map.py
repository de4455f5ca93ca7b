"""Map: the embedding on a plane."""

from collections.abc import Iterable, Sequence
from itertools import cycle

import numpy as np
import pyarrow as pa
import streamlit as st

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.colouring import MISSING, OTHER, colourable, groups
from hetvec.ui.data.inferred import Map
from hetvec.ui.data.layout import landmarks
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.diagram import CENTRE, COLOURS, GREY, LEGEND, PILL, Spec
from hetvec.ui.views.html import aside, capped, folded, link, row, section, short, show, tag
from hetvec.ui.views.visit import chart_key, choose, export, option
from hetvec.ui.views.wording import missing_vector, nearness_means

_LISTED = 200


def embedding_map(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas, vectors = scene.atlas, scene.vectors
    show(tag("h1", "Map"), missing_vector(scene, *nodes[:1]))
    if vectors is None:
        return
    label = option("among", vectors.labels)
    sample = vectors.map(label)
    numbers = np.array([node.number for node in sample.nodes])
    properties = colourable(atlas, sample.nodes)
    by = option("colour", properties)
    show(
        choose("Show", "among", vectors.labels, label, "All labels"),
        choose("Colour by", "colour", properties, by, "Node label"),
    )
    grouped, colours = groups(atlas, sample.nodes, by), cycle(COLOURS)
    series = [
        _dots(sample, name, places, GREY if name in (OTHER, MISSING) else next(colours))
        for name, places in grouped.items()
    ]
    named = landmarks(sample.points, atlas.prominence[numbers])
    series.append(_names(sample, named))
    if nodes and vectors.has(nodes[0]):
        series.append(_pin(nodes[0].name, sample.place(vectors.of(nodes[0])).tolist()))
    left, right = st.columns([3, 1], gap="medium")
    members = list(grouped.values())
    chosen = left.echarts_chart(
        _spec(series, list(grouped), sample.points),
        height=540,
        key=chart_key(sample.nodes[at] for places in members for at in places),
        on_select="rerun",
        alt="A map on which similar nodes lie together",
    )
    places = [
        members[group["series_index"]][at]
        for group in chosen.selection.selected
        if group["series_index"] < len(members)
        for at in group["data_indices"]
    ]
    places.sort(key=lambda place: -atlas.degrees[numbers[place]])
    rows = [
        row(link(node), tag("span.aside", node.label))
        for node in (sample.nodes[place] for place in places[:_LISTED])
    ]
    drawn = f"All {sample.total:,} that the model has placed are drawn."
    if len(sample.nodes) < sample.total:
        drawn = f"{len(sample.nodes):,} of {sample.total:,} are drawn, favouring the well linked."
    parts = [
        folded(rows, 12),
        capped(len(places), _LISTED),
        aside(f"Each dot is a node. {nearness_means(vectors)} The axes mean nothing. {drawn}"),
        aside(
            "Click a dot, or take a tool above the map and draw round several. "
            "Scroll to zoom, and search to find a node."
        ),
    ]
    with right:
        show(section(f"{len(places):,} selected" if places else "Selection", None, *parts))
        wanted = places or slice(None)
        x, y = sample.points[wanted].T
        export(
            scene.run, "map", lambda: pa.table({**atlas.columns(numbers[wanted]), "x": x, "y": y})
        )


def _scatter(sample: Map, places: Iterable[int], letters: int) -> Spec:
    points = sample.points.astype(float).round(2)
    data = [
        {"name": short(sample.nodes[place].name, letters), "value": points[place].tolist()}
        for place in places
    ]
    return {"type": "scatter", "data": data, "progressive": 0}


def _dots(sample: Map, name: str, places: list[int], colour: str) -> Spec:
    return _scatter(sample, places, 80) | {
        "name": name,
        "symbolSize": 5 if len(sample.nodes) > 500 else 9,
        "itemStyle": {"color": colour, "opacity": 0.75},
        "selectedMode": "single",
    }


def _names(sample: Map, places: Iterable[int]) -> Spec:
    label = {"show": True, "formatter": "{b}", "position": "top", "fontSize": 11, "opacity": 1}
    label |= {"color": "#fff", "backgroundColor": "#414857d0", "padding": [3, 4], "borderRadius": 3}
    hidden = {"symbolSize": 1, "silent": True, "labelLayout": {"hideOverlap": True}}
    return _scatter(sample, places, 24) | hidden | {"label": label, "z": 4}


def _pin(name: str, point: list[float]) -> Spec:
    return {
        "type": "scatter",
        "data": [{"name": short(name, 50), "value": point}],
        "symbolSize": 16,
        "itemStyle": {"color": CENTRE, "borderColor": "#fff", "borderWidth": 2, "opacity": 1},
        "label": {"show": True, "formatter": "{b}", "position": "top", **PILL},
        "z": 5,
    }


def _spec(series: list[Spec], names: list[str], points: np.ndarray) -> Spec:
    margins = np.ptp(points, axis=0) * [0.06, 0.03] + 0.01
    low, high = (points.min(axis=0) - margins).tolist(), (points.max(axis=0) + margins).tolist()
    return {
        "animation": False,
        "grid": {"left": 8, "right": 8, "top": 40, "bottom": 36},
        "xAxis": {"show": False, "min": low[0], "max": high[0]},
        "yAxis": {"show": False, "min": low[1], "max": high[1]},
        "legend": {**LEGEND, "data": names},
        "tooltip": {"formatter": "{b}", "confine": True},
        "dataZoom": [{"type": "inside", f"{x}AxisIndex": 0, "filterMode": "none"} for x in "xy"],
        "brush": {"xAxisIndex": 0, "yAxisIndex": 0, "toolbox": ["rect", "polygon", "clear"]},
        "toolbox": {"left": 0, "top": 0},
        "series": series,
    }
