"""Why?: the recorded paths between two nodes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.models.paths.steps import Step
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.reasons import Reason, cypher, reasons
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import diagram
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    counted,
    joined,
    link,
    meter,
    notice,
    show,
    table,
    tag,
)
from hetvec.ui.views.support import NO_CAUSE
from hetvec.ui.views.widgets import WEAK, Visit, caution, export, records_link, score_text

_PATHS = 8
_PATTERNS = 6


def why(visit: Visit) -> None:
    if len(visit.nodes) < 2:
        return show(notice("Open a node, and choose Why? beside one of its inferred neighbours."))
    scene, (start, end, *_) = visit.scene, visit.nodes
    found, patterns = reasons(scene.atlas, start, end, _PATHS)
    show(
        tag("h1", tag("span.and", "Why? From "), link(start), tag("span.and", " to "), link(end)),
        *_claims(scene, start, end),
        action("Compare the two", address("compare", start, end)),
    )
    if not found:
        return show(
            notice(
                "No path of up to three steps joins these two. Any score rests on more distant "
                "links or on popularity, so give it little weight."
            )
        )
    _diagram(found)
    left, right = st.columns([3, 2], gap="large")
    with left:
        rows = [(_in_words(x), meter(x.share, _percent(x.share))) for x in found]
        total = sum(pattern.paths for pattern in patterns)
        show(
            tag(
                "h2",
                f"The strongest {len(found)} of {total:,} paths"
                if total > len(found)
                else counted(total, "path"),
            ),
            aside("Each step is a recorded link. A path through a hub counts for less."),
            table(["Path", "Share of the weight"], rows),
        )
        export(scene.run, "paths", lambda: _table(found))
    with right:
        kinds = [(_spelt(x.steps), f"{x.paths:,}", _percent(x.share)) for x in patterns[:_PATTERNS]]
        show(tag("h2", "By kind of path"), table(["Steps", "Paths", "Weight"], kinds))
        show(tag("h2", "Cypher that returns the paths shown"))
        st.code(cypher(scene.atlas, found), "cypher", height=260)


def _claims(scene: Scene, start: Node, end: Node) -> list[Markup]:
    """What each model says of the pair."""
    said = []
    for model in scene.predictions:
        ranked = model.of(start) if model.step.start == start.label else []
        for rank, (node, score, weak) in enumerate(ranked, 1):
            if node == end:
                subject, other = (start, end) if model.step.forward else (end, start)
                claim = f"{subject.name} {model.step.relation.type} {other.name}"
                text = f"Predicted, not recorded: {claim}. Rank {rank}, score {score_text(score)}."
                said += [tag("p", text, f" {WEAK}" * weak), caution(model, start)]
    if not np.isnan(cosine := scene.nearness(start)[end.number]):
        text = (
            f"Nearness in the embedding: cosine {cosine:.2f}, which by itself claims no relation."
        )
        said.append(tag("p", text))
    if not np.isnan(count := scene.support(start)[end.number]):
        said.append(
            tag("p", "Both are named by ", records_link(start, end, count), f". {NO_CAUSE}")
        )
    return said


def _in_words(reason: Reason) -> Markup:
    sentences = [
        joined([link(subject), tag("span.relation", relation), link(other)], " ")
        for subject, relation, other in reason.claims()
    ]
    return joined(sentences, "; ") + aside(joined(reason.origins, "; "))


def _spelt(steps: Sequence[Step]) -> Markup:
    parts = [steps[0].start]
    for step in steps:
        arrow = f"{step.relation.type} →" if step.forward else f"← {step.relation.type}"
        parts += [tag("span.relation", arrow), step.end]
    return joined(parts, " ")


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _table(found: Sequence[Reason]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "path": number,
                "share": reason.share,
                **{f"source_{field}": getattr(source, field) for field in ("label", "id", "name")},
                "relation": relation,
                **{f"target_{field}": getattr(target, field) for field in ("label", "id", "name")},
                "origins_of_path": "; ".join(reason.origins),
            }
            for number, reason in enumerate(found, 1)
            for source, relation, target in reason.claims()
        ]
    )


def _diagram(found: Sequence[Reason]) -> None:
    """The two nodes at the sides, and the paths' inner nodes in two columns between them."""
    start, end = found[0].nodes[0], found[0].nodes[-1]
    columns: dict[Node, int] = {start: 0, end: 3}
    for reason in sorted(found, key=lambda reason: -len(reason.steps)):
        for column, node in enumerate(reason.nodes[1:-1], 1):
            columns.setdefault(node, column)
    nodes = list(columns)
    labels = list(dict.fromkeys(node.label for node in nodes))
    colours = [diagram.OTHER_COLOURS[at % len(diagram.OTHER_COLOURS)] for at in range(len(labels))]
    points = []
    for node, column in columns.items():
        fellows = [other for other in nodes if columns[other] == column]
        inner, at = column in (1, 2), labels.index(node.label)
        # A lone inner node would sit on the line between the ends.
        y = (fellows.index(node) + (0.5 if fellows[1:] or not inner else 0.25)) / len(fellows)
        side = "top" if inner else "left" if column == 0 else "right"
        point = diagram.dot(node, column / 3, y, colours[at], 12 if inner else 22, side, not inner)
        points.append({**point, "category": at})
    lines = []
    for source, relation, target in dict.fromkeys(x for each in found for x in each.claims()):
        line = diagram.line(nodes.index(source), nodes.index(target), diagram.GREY, relation)
        lines.append({**line, "label": diagram.caption(relation, diagram.GREY)})
    tallest = max(list(columns.values()).count(column) for column in (1, 2))
    legend = dict(zip(labels, colours, strict=True))
    height = max(180, 70 + 40 * tallest)
    diagram.draw(points, lines, nodes, legend, 860, height)
