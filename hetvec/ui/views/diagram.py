"""Node-link diagrams. ECharts draws names as plain text, and escapes them in its tooltips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import cos
from typing import Any, NamedTuple

import streamlit as st

from hetvec.ui.data.atlas import Node
from hetvec.ui.views.html import address, short
from hetvec.ui.views.widgets import chart_key, go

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


class Spoke(NamedTuple):
    """A node beside the centre. It is inferred if it has a `score`."""

    node: Node
    remark: str
    score: str = ""
    outward: bool | None = None


@dataclass(frozen=True)
class Group:
    name: str
    relation: str
    colour: str
    spokes: list[Spoke]


def draw_star(centre: Node, groups: Sequence[Group]) -> None:
    """The centre with each group's nodes together, on an arc to its left or right."""
    points = [dot(centre, 0.5, 0.5, CENTRE, 22, "inside")]
    points[0]["label"] |= PILL
    lines, nodes = [], [centre]
    legend = {group.name: group.colour for group in groups}
    sides: dict[int, list[Group]] = {-1: [], 1: []}
    for group in groups:
        sides[min(sides, key=lambda side: _slots(sides[side]))].append(group)
    slots = max(*map(_slots, sides.values()), 8)
    for side, members in sides.items():
        slot = (slots - _slots(members)) / 2 + 0.75
        for group in members:
            for place, spoke in enumerate(group.spokes):
                height = 2 * slot / slots - 1
                x, y = 0.5 + side * cos(height) / 2, slot / slots
                point = dot(spoke.node, x, y, group.colour, 12, "left" if side < 0 else "right")
                ends = [0, len(points)][:: -1 if spoke.outward is False else 1]
                edge = line(ends[0], ends[1], group.colour, spoke.remark, bool(spoke.score))
                if spoke.score:
                    point["name"] += f"  {spoke.score}"
                    point["label"]["fontStyle"] = "italic"
                    hollow = {
                        "color": "transparent",
                        "borderColor": group.colour,
                        "borderWidth": 1.5,
                    }
                    point |= {"symbol": "diamond", "itemStyle": hollow}
                if place == (len(group.spokes) - 1) // 2:
                    edge["label"] = caption(group.relation, group.colour)
                if spoke.outward is None:
                    edge["symbol"] = ["none", "none"]
                point["category"] = list(legend).index(group.name)
                points.append(point)
                lines.append(edge)
                nodes.append(spoke.node)
                slot += 1
            slot += 0.5
    draw(points, lines, nodes, legend, 540, int(slots * 19) + 60)


def draw(
    points: list[dict[str, Any]],
    lines: list[dict[str, Any]],
    nodes: Sequence[Node],
    legend: Mapping[str, str],
    width: int,
    height: int,
) -> None:
    """Draw the unit square, with pan and zoom. A click on `points[i]` opens `nodes[i]`."""
    key = chart_key(nodes)

    def open_clicked() -> None:
        for group in st.session_state[key].selection.selected:
            if group["data_type"] == "node":
                go(address("explore", nodes[group["data_indices"][0]]))

    unseen = [{"x": x, "y": y, "symbol": "none", "name": ""} for x, y in [(0, 0), (1, 1)]]
    # ECharts snaps lines to whole units and stretches symbols, so give it about the real pixels.
    placed = [
        {**point, "id": str(number), "x": point["x"] * width, "y": point["y"] * (height - 44)}
        for number, point in enumerate(points + unseen)
    ]
    series = {
        "type": "graph",
        "data": placed,
        "links": lines,
        "categories": [{"name": name, "itemStyle": {"color": c}} for name, c in legend.items()],
        "left": 170,
        "right": 170,
        "top": 8,
        "bottom": 36,
        "preserveAspect": "contain",
        "roam": True,
        "draggable": True,
        "scaleLimit": {"min": 0.5, "max": 4},
        "selectedMode": "single",
        "edgeSymbol": ["none", "arrow"],
        "edgeSymbolSize": 6,
        "emphasis": {"focus": "adjacency"},
        "blur": {"itemStyle": {"opacity": 0.4}, "label": {"opacity": 0.4}},
    }
    st.echarts_chart(
        {
            "animation": False,
            "tooltip": {"confine": True},
            "legend": {**LEGEND, "data": list(legend)},
            "series": [series],
        },
        height=height,
        key=key,
        on_select=open_clicked,
        renderer="svg",
        alt="A diagram of the nodes and links that are listed on this page",
    )


def dot(
    node: Node, x: float, y: float, colour: str, size: int, side: str, bold: bool = False
) -> dict[str, Any]:
    return {
        "name": short(node.name, 30),
        "value": f"{node.label} {node.id}",
        "x": x,
        "y": y,
        "symbolSize": size,
        "itemStyle": {"color": colour},
        "label": {
            "show": True,
            "position": side,
            "fontSize": 13,
            "fontWeight": 700 if bold else 400,
        },
    }


def line(
    source: int, target: int, colour: str, remark: str, dashed: bool = False
) -> dict[str, Any]:
    style = {"color": colour, "width": 1.2, "opacity": 0.6, "type": "dashed" if dashed else "solid"}
    return {"source": str(source), "target": str(target), "value": remark, "lineStyle": style}


def caption(text: str, colour: str) -> dict[str, Any]:
    """A label on a line. It is a template to ECharts, so braces become look-alikes."""
    plain = short(text, 24).translate(str.maketrans("{}", "\uff5b\uff5d"))
    return {"show": True, "formatter": plain, "color": colour, "fontSize": 11, "opacity": 1}


def _slots(groups: Sequence[Group]) -> float:
    return sum(len(group.spokes) + 0.5 for group in groups)
