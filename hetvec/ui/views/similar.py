"""Similar: a node's nearest neighbours in the embedding, of any label."""

import numpy as np
import pyarrow as pa

from hetvec.ui.data.panels import inferred_table, nearest
from hetvec.ui.views.explore import heading
from hetvec.ui.views.html import (
    action,
    address,
    aside,
    chips,
    joined,
    link_with_id,
    meter,
    notice,
    show,
    table,
    tag,
)
from hetvec.ui.views.support import hidden_remark, least_support, support_chips
from hetvec.ui.views.widgets import Visit, export, nearness_means, option, records_link, vectors_for

_COUNT = 30


def similar(visit: Visit) -> None:
    scene, atlas = visit.scene, visit.scene.atlas
    if not visit.nodes:
        return show(
            tag("h1", "Similar"), notice("Search for a node, to see what is nearest to it.")
        )
    node = visit.nodes[0]
    show(heading(atlas, node, "Nearest to "))
    if (vectors := vectors_for(scene, node)) is None:
        return None
    label = option("among", vectors.labels) or node.label
    nearness, support, least = vectors.nearness(node), scene.support(node), least_support()
    has_records = label in atlas.records.joins_from(node.label)
    hidden = sum(support[x.node.number] < least for x in nearest(atlas, nearness, label, _COUNT))
    found = nearest(atlas, np.where(support < least, np.nan, nearness), label, _COUNT)
    steps = [step for step in atlas.steps_from(node.label) if step.end == label]
    linked = {step: atlas.neighbours(node, step) for step in steps}
    recorded, rows = [], []
    for other, cosine, _ in found:
        links = [
            " · ".join([step.relation.type, *atlas.origin_of(step, node.row, [other.row])])
            for step in steps
            if other.number in linked[step]
        ]
        recorded.append("; ".join(links))
        actions = [action("Why?", address("why", node, other))]
        actions.append(action("Compare", address("compare", node, other)))
        rows.append(
            (
                link_with_id(other),
                meter(max(cosine, 0), f"{cosine:.2f}"),
                *([records_link(node, other, support[other.number])] if has_records else []),
                tag("span.aside", recorded[-1] or "none"),
                joined(actions, " · "),
            )
        )
    show(
        chips(
            "Among", [(x, address("similar", node, among=x), x == label) for x in vectors.labels]
        ),
        support_chips(lambda x: address("similar", node, among=label, support=x))
        if has_records
        else None,
        aside(
            f"{nearness_means(vectors)} Nearness by itself claims no relation."
            + (f" Of the nearest {_COUNT}: {hidden_remark(hidden)}" if hidden else "")
        ),
        table([label, "Cosine", *["Together"] * has_records, "Recorded link", ""], rows),
    )
    result = inferred_table(atlas, found, "near", vectors.run, support)
    export(
        scene.run,
        "similar",
        lambda: result.append_column("recorded", pa.array(recorded, pa.string())),
    )
