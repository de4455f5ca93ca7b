"""Similar: a node's nearest neighbours in the embedding, of any label."""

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
from hetvec.ui.views.widgets import Visit, export, option, vectors_for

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
    found = nearest(atlas, vectors.nearness(node), label, _COUNT)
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
                tag("span.aside", recorded[-1] or "none"),
                joined(actions, " · "),
            )
        )
    show(
        chips(
            "Among", [(x, address("similar", node, among=x), x == label) for x in vectors.labels]
        ),
        aside(
            "Nodes are near when they stand in like company. Nearness by itself claims no relation."
        ),
        table([label, "Cosine", "Recorded link", ""], rows),
    )
    result = inferred_table(atlas, found, "near", vectors.run)
    export(
        scene.run,
        "similar",
        lambda: result.append_column("recorded", pa.array(recorded, pa.string())),
    )
