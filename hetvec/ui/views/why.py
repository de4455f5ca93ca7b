"""Why?: the recorded paths between two nodes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.tasks.records.joins import spelt
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.reasons import Reason, cypher, reasons
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import wording
from hetvec.ui.views.diagram import draw_paths
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    counted,
    heading,
    link,
    meter,
    notice,
    show,
    table,
    tag,
)
from hetvec.ui.views.visit import export

_PATHS = 8
_PATTERNS = 6


def why(scene: Scene, nodes: Sequence[Node]) -> None:
    if len(nodes) < 2:
        return show(notice("Open a node, and choose Why? beside one of its inferred neighbours."))
    start, end, *_ = nodes
    found, patterns = reasons(scene.atlas, start, end, _PATHS)
    compare = action("Compare the two", address("compare", start, end))
    show(
        heading("Why? From ", start, " to ", end),
        *_claims(scene, start, end),
        compare if start.label == end.label else None,
    )
    if not found:
        return show(
            notice(
                "No path of up to three steps joins these two. Any score rests on more distant "
                "links or on popularity, so give it little weight."
            )
        )
    draw_paths(found)
    total = sum(pattern.paths for pattern in patterns)
    left, right = st.columns([3, 2], gap="large")
    with left:
        rows = [(_in_words(x), meter(x.share, _percent(x.share))) for x in found]
        show(
            tag("h2", f"The strongest {_PATHS} of " * (total > _PATHS), counted(total, "path")),
            aside("Each step is a recorded link. One to a much-linked node counts for less."),
            table(["Path", "Weight"], rows),
        )
        export(scene.run, "paths", lambda: _table(found))
    with right:
        if total > _PATHS:
            kinds = [(spelt(x.steps), f"{x.paths:,}", _percent(x.share)) for x in patterns]
            show(tag("h2", "By kind"), table(["Steps", "Paths", "Weight"], kinds[:_PATTERNS]))
        show(tag("h2", "Cypher that returns the paths shown"))
        st.code(cypher(scene.atlas, found), "cypher", wrap_lines=True)


def _claims(scene: Scene, start: Node, end: Node) -> Iterator[Markup]:
    """What each model says of the pair."""
    for model in scene.predictions:
        for rank, (node, score, weak) in enumerate(model.of(start), 1):
            if node == end:
                subject, other = (start, end) if model.step.forward else (end, start)
                claim = f"{subject.name} {model.step.relation.type} {other.name}"
                place = f"Rank {rank}, score {wording.score_text(score)}."
                yield tag("p", f"Predicted, not recorded: {claim}. {place} ", wording.WEAK * weak)
                yield wording.caution(scene, model, start)
    if scene.vectors and not np.isnan(cosine := scene.nearness(start)[end.number]):
        meaning = f"{wording.nearness_means(scene.vectors)} That by itself claims no relation."
        yield tag("p", f"Their nearness is {cosine:z.2f} of 1. ", tag("span.aside", meaning))
    if not np.isnan(count := scene.support(start)[end.number]):
        records = wording.records_link(start, end, count)
        yield tag("p", "They are together in ", records, f". {wording.NO_CAUSE}")


def _in_words(reason: Reason) -> Markup:
    steps = [
        tag("div", link(subject), tag("span.relation", f" {relation} "), link(other))
        for subject, relation, other in reason.claims()
    ]
    return tag("div", *steps, aside(*reason.origins))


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
