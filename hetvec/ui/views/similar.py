"""Similar: a node's nearest neighbours in the embedding, of any label."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.panels import inferred_table, nearest
from hetvec.ui.data.scene import Scene
from hetvec.ui.views import wording
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    heading,
    identity,
    joined,
    link_with_id,
    meter,
    show,
    table,
    tag,
)
from hetvec.ui.views.start import start_page
from hetvec.ui.views.visit import choose, choose_support, export, least_support, option

_COUNT = 30


def similar(scene: Scene, nodes: Sequence[Node]) -> None:
    atlas, vectors = scene.atlas, scene.vectors
    if not nodes:
        return start_page(
            atlas, "similar", "Similar", "See what the model finds nearest to a node."
        )
    node, missing = nodes[0], wording.missing_vector(scene, nodes[0])
    show(heading("Nearest to ", node), identity(atlas, node), missing)
    if missing or vectors is None:
        return None
    label = option("among", vectors.labels) or node.label
    nearness, support, least = vectors.nearness(node), scene.support(node), least_support()
    has_records = label in atlas.records.joins_from(node.label)
    hidden = sum(support[x.node.number] < least for x in nearest(atlas, nearness, label, _COUNT))
    found = nearest(
        atlas, np.where((support < least) | (nearness <= 0), np.nan, nearness), label, _COUNT
    )
    linked = {x: atlas.neighbours(node, x) for x in atlas.steps_from(node.label) if x.end == label}
    recorded = [
        "; ".join(
            " · ".join([step.relation.type, *atlas.origin_of(step, node.row, [other.row])])
            for step, numbers in linked.items()
            if other.number in numbers
        )
        for other, _, _ in found
    ]
    views = {"Why?": "why", "Compare": "compare"} if label == node.label else {"Why?": "why"}
    rows = [
        (
            link_with_id(other),
            meter(cosine),
            wording.records_link(node, other, support[other.number]) if has_records else None,
            tag("span.aside", links or "none"),
            joined((action(x, address(view, node, other)) for x, view in views.items()), " · "),
        )
        for (other, cosine, _), links in zip(found, recorded, strict=True)
    ]
    show(
        choose("Among", "among", vectors.labels, label),
        choose_support() if has_records else None,
        aside(
            f"{wording.nearness_means(vectors)} 1 is the nearest, and 0 unrelated. "
            f"Nearness by itself claims no relation. {wording.hidden_remark(hidden, least)}"
        ),
        table([label, "Nearness", "Together", "Recorded link", ""], rows)
        if rows
        else aside("None."),
    )
    result = inferred_table(atlas, found, "near", support)
    result = result.append_column("recorded", pa.array(recorded, pa.string()))
    return export(scene.run, "similar", lambda: result)
