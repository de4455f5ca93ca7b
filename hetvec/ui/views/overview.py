"""The diagram at the top of a node's page: a few nodes from each of its panels."""

from collections.abc import Sequence

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.occurring import Occurring
from hetvec.ui.data.panels import Panel
from hetvec.ui.views.diagram import GREY, Group, Spoke, draw_star
from hetvec.ui.views.html import counted
from hetvec.ui.views.wording import score_text

_DRAWN, _GROUPS, _INFERRED = 24, 8, 3


def draw_overview(
    node: Node, panels: Sequence[tuple[Panel | Occurring, str]], near: list[Inferred]
) -> None:
    """`panels` come with their colours. What is inferred never shares a group with the recorded."""
    filled = [(panel, colour) for panel, colour in panels if panel.total][:_GROUPS]
    inferred = [
        _inferred(f"{panel.title}, predicted", colour, [x for x in found if not x.weak])
        for panel, colour in panels
        if isinstance(panel, Panel)
        for _, found in panel.predicted
    ]
    inferred.append(_inferred("Near, but not linked", GREY, near))
    room = _DRAWN - sum(len(group.spokes) for group in inferred)
    each = max(
        (n for n in range(1, 11) if sum(min(panel.total, n) for panel, _ in filled) <= room),
        default=1,
    )
    groups = []
    for panel, colour in filled:
        spokes = _linked(panel, each) if isinstance(panel, Panel) else _joined(panel, each)
        name = panel.title + f" ({len(spokes)} of {panel.total:,})" * (panel.total > len(spokes))
        if isinstance(panel, Occurring) and panel.role:
            name = f"{panel.title}, by association"
        groups.append(Group(name, colour, spokes))
    if groups := [group for group in groups + inferred if group.spokes]:
        draw_star(node, groups)


def _inferred(name: str, colour: str, found: Sequence[Inferred]) -> Group:
    return Group(
        name, colour, [Spoke(x.node, name, score_text(x.score)) for x in found[:_INFERRED]]
    )


def _linked(panel: Panel, count: int) -> list[Spoke]:
    direct = {route[0].forward if len(route) == 1 else None for route in panel.routes}
    outward = direct.pop() if len(direct) == 1 else None
    recorded = panel.recorded(count)
    return [Spoke(x.node, " · ".join(x.relations + x.origins), "", outward) for x in recorded]


def _joined(panel: Occurring, count: int) -> list[Spoke]:
    remark = f"In the same {panel.found.join.through} records"
    return [Spoke(x, remark, counted(int(own["count"]), "record")) for x, own in panel.shown(count)]
