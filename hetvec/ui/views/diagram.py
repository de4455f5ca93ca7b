"""Node-link diagrams. ECharts draws names as plain text, and escapes them in its tooltips."""

from collections.abc import Mapping, Sequence
from math import cos
from typing import Any, NamedTuple

import streamlit as st

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.reasons import Reason
from hetvec.ui.views.html import address, short
from hetvec.ui.views.visit import chart_key, go

# Mid tones, which read on the light and the dark background alike.
KIND_COLOURS = {"cause": "#e0812f", "symptom": "#3d8fdc", "treatment": "#22a573"}
OTHER_COLOURS = ["#9b7fe0", "#d8679b", "#b09a2e", "#3aa6b5", "#c9605a", "#7f9c4a"]
COLOURS = [*KIND_COLOURS.values(), *OTHER_COLOURS]
GREY, CENTRE = "#8b93a1", "#6572dd"
PILL = {
    "color": "#fff",
    "fontWeight": 700,
    "backgroundColor": CENTRE,
    "padding": [7, 10],
    "borderRadius": 13,
}
LEGEND = {"bottom": 0, "left": "center", "type": "scroll", "icon": "circle", "itemGap": 16}

Spec = dict[str, Any]


class Spoke(NamedTuple):
    """A node beside the centre. It is inferred if it has a `score`."""

    node: Node
    remark: str
    score: str = ""
    outward: bool | None = None


class Group(NamedTuple):
    name: str
    colour: str
    spokes: list[Spoke]


def draw_star(centre: Node, groups: Sequence[Group]) -> None:
    """The centre, with each group under its name on an arc to the left or right."""
    points = [_dot(centre, [0.5, 0.5], CENTRE, 22, "inside")]
    points[0]["label"] |= PILL
    nodes, names, lines = [centre], [], []
    sides: dict[int, list[Group]] = {-1: [], 1: []}
    for group in groups:
        sides[min(sides, key=lambda side: _slots(sides[side]))].append(group)
    slots = max(*map(_slots, sides.values()), 6)
    for side, members in sides.items():
        slot, position = (slots - _slots(members)) / 2 + 0.7, "left" if side < 0 else "right"
        for name, colour, spokes in members:
            first, *places = (
                [0.5 + side * cos(2 * (slot + at) / slots - 1) / 2, (slot + at) / slots]
                for at in range(len(spokes) + 1)
            )
            label = _label(short(name, 40), position) | {"color": colour, "fontWeight": 700}
            names.append({"name": name, "value": first, "symbolSize": 0, "label": label})
            for spoke, place in zip(spokes, places, strict=True):
                ends = [0, len(nodes)][:: -1 if spoke.outward is False else 1]
                line = _line(ends[0], ends[1], colour, spoke.remark, bool(spoke.score))
                lines.append(line | ({"symbol": "none"} if spoke.outward is None else {}))
                points.append(_dot(spoke.node, place, colour, 12, position, spoke.score))
                nodes.append(spoke.node)
            slot += len(spokes) + 1.4
    _draw(points + names, lines, nodes, {}, int(slots * 18) + 10, 235)


def draw_paths(found: Sequence[Reason]) -> None:
    """The two ends at the sides, and the paths' inner nodes in columns between them."""
    last = max(2, *(len(reason.steps) for reason in found))
    columns = {found[0].nodes[0]: 0, found[0].nodes[-1]: last}
    for reason in sorted(found, key=lambda reason: -len(reason.steps)):
        for column, node in enumerate(reason.nodes[1:-1], 1):
            columns.setdefault(node, column)
    nodes = list(columns)
    labels = list(dict.fromkeys(node.label for node in nodes))
    colours = {x: OTHER_COLOURS[at % len(OTHER_COLOURS)] for at, x in enumerate(labels)}
    # A lone inner node must not sit on the line of a shorter path.
    lone = 0.2 if any(len(reason.steps) < last for reason in found) else 0.5
    points = []
    for node, column in columns.items():
        fellows = [other for other in nodes if columns[other] == column]
        side = {0: "left", last: "right"}.get(column, "top")
        y = (fellows.index(node) + 0.5) / len(fellows) if fellows[1:] or side != "top" else lone
        point = _dot(node, [column / last, y], colours[node.label], 14, side)
        point["label"] |= {"width": 200 if side == "top" else 95, "overflow": "break"}
        points.append({**point, "category": labels.index(node.label)})
    lines = []
    for source, relation, target in dict.fromkeys(x for each in found for x in each.claims()):
        line = _line(nodes.index(source), nodes.index(target), GREY, relation)
        label = _label(short(relation, 24), "middle") | {"color": GREY, "fontSize": 11}
        lines.append({**line, "label": {**label, "distance": 1, "opacity": 1}})
    tallest = max(map(list(columns.values()).count, range(1, last)))
    _draw(points, lines, nodes, colours, 90 + 44 * tallest, 110)


def _draw(
    points: list[Spec],
    lines: list[Spec],
    nodes: Sequence[Node],
    legend: Mapping[str, str],
    height: int,
    margin: int,
) -> None:
    """Stretch the unit square to the page's width. A click on `points[i]` opens `nodes[i]`."""
    key = chart_key(nodes)

    def open_clicked() -> None:
        for group in st.session_state[key].selection.selected:
            if group["data_type"] == "node" and (at := group["data_indices"][0]) < len(nodes):
                go(address("explore", nodes[at]))

    series = {
        "type": "graph",
        "coordinateSystem": "cartesian2d",
        "data": [{**point, "id": str(number)} for number, point in enumerate(points)],
        "links": lines,
        "categories": [{"name": name, "itemStyle": {"color": c}} for name, c in legend.items()],
        "selectedMode": "single",
        "edgeSymbol": ["none", "arrow"],
        "edgeSymbolSize": 6,
        "emphasis": {"focus": "adjacency"},
        "blur": {"itemStyle": {"opacity": 0.4}, "label": {"opacity": 0.4}},
    }
    axis = {"show": False, "min": 0, "max": 1}
    spec = {
        "animation": False,
        "grid": {"left": margin, "right": margin, "top": 6, "bottom": 32 if legend else 4},
        "xAxis": axis,
        "yAxis": {**axis, "inverse": True},
        "tooltip": {"formatter": "{b}", "confine": True},
        "legend": {**LEGEND, "data": list(legend)},
        "series": [series],
    }
    st.container(key="diagram").echarts_chart(
        spec,
        height=height,
        key=key,
        on_select=open_clicked,
        renderer="svg",
        alt="A diagram of the nodes and links that are listed on this page",
    )


def _dot(
    node: Node, place: list[float], colour: str, size: int, side: str, score: str = ""
) -> Spec:
    # Long names often differ only at the end, as in "type 1" and "type 4".
    name, last = short(node.name, 26), node.name.rpartition(" ")[2]
    name += f" {last}" if name != node.name and len(last) <= 4 else ""
    point: Spec = {
        "name": f"{short(node.name, 100)} · {node.label} {node.id}",
        "value": place,
        "symbolSize": size,
        "itemStyle": {"color": colour},
        "label": _label(f"{name} ({score})" if score else name, side),
    }
    if score:
        hollow = {"color": "transparent", "borderColor": colour, "borderWidth": 1.5}
        point |= {"symbol": "diamond", "itemStyle": hollow}
        point["label"]["fontStyle"] = "italic"
    return point


def _line(source: int, target: int, colour: str, remark: str, dashed: bool = False) -> Spec:
    style = {"color": colour, "width": 1.2, "opacity": 0.6, "type": "dashed" if dashed else "solid"}
    ends = {"source": str(source), "target": str(target)}
    return {**ends, "value": remark, "tooltip": {"formatter": "{c}"}, "lineStyle": style}


def _label(text: str, position: str) -> Spec:
    """The text is a template to ECharts, so braces become look-alikes."""
    plain = text.translate(str.maketrans("{}", "\uff5b\uff5d"))
    return {
        "show": True,
        "formatter": plain,
        "position": position,
        "fontSize": 13,
        "lineHeight": 15,
    }


def _slots(groups: Sequence[Group]) -> float:
    return sum(len(group.spokes) + 1.4 for group in groups)
