"""The diagram at the top of a node's page: a few nodes from each of its panels."""

from collections.abc import Sequence

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Inferred
from hetvec.ui.data.occurring import Occurring
from hetvec.ui.data.panels import Panel
from hetvec.ui.views import diagram
from hetvec.ui.views.diagram import Group, Spoke
from hetvec.ui.views.html import show, tag
from hetvec.ui.views.widgets import score_text

_DRAWN = 26


def draw_overview(
    node: Node, panels: Sequence[Panel | Occurring], colours: list[str], near: list[Inferred]
) -> None:
    filled = [(x, c) for x, c in zip(panels, colours, strict=True) if x.total or _guesses(x)][:8]
    room = _DRAWN - len(near[:3]) - sum(len(_guesses(panel)) for panel, _ in filled)
    each = max(
        (n for n in range(1, 11) if sum(min(panel.total, n) for panel, _ in filled) <= room),
        default=1,
    )
    groups = []
    for panel, colour in filled:
        relation, spokes = (
            _linked(panel, each) if isinstance(panel, Panel) else _joined(panel, each)
        )
        drawn = min(each, len(spokes))
        name = panel.title + (f" ({drawn} of {panel.total:,})" if panel.total > drawn else "")
        groups += [Group(name, relation, colour, spokes)] if spokes else []
    if near:
        spokes = [Spoke(x.node, "near in the embedding", score_text(x.score)) for x in near[:3]]
        groups.append(Group("Near", "near", diagram.GREY, spokes))
    diagram.draw_star(node, groups)
    key = "Solid links are recorded. Dashed ones are inferred, with their score"
    if any(isinstance(panel, Occurring) for panel, _ in filled):
        key += ", or with the number of records that name both in brackets"
    show(tag("p.aside.key", f"{key}."))


def _guesses(panel: Panel | Occurring) -> list[Inferred]:
    predicted = panel.predicted if isinstance(panel, Panel) else []
    return [each for _, found in predicted for each in found if not each.weak][:3]


def _linked(panel: Panel, count: int) -> tuple[str, list[Spoke]]:
    direct = {route[0].forward if len(route) == 1 else None for route in panel.routes}
    outward = direct.pop() if len(direct) == 1 else None
    recorded = panel.recorded(count)
    spokes = [Spoke(x.node, " · ".join(x.relations + x.origins), "", outward) for x in recorded]
    spokes += [Spoke(x.node, "predicted", score_text(x.score)) for x in _guesses(panel)]
    return recorded[0].relations[0] if recorded else "predicted", spokes


def _joined(panel: Occurring, count: int) -> tuple[str, list[Spoke]]:
    remark = f"in the same {panel.found.join.through} records"
    return "occurs with", [Spoke(x, remark, f"({own['count']:,})") for x, own in panel.shown(count)]
