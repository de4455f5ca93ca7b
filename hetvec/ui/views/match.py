"""From symptoms: the nodes that fit several chosen ones best."""

import pyarrow as pa

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.matching import Fit, best_fits, fitting_labels
from hetvec.ui.data.occurring import best_through_records
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.html import (
    address,
    aside,
    chips,
    joined,
    link,
    link_with_id,
    meter,
    notice,
    short,
    show,
    table,
    tag,
)
from hetvec.ui.views.support import NO_CAUSE, least_support, support_chips
from hetvec.ui.views.widgets import Visit, export, option, records_link

_COUNT = 20


def title(scene: Scene | None) -> str:
    return "From symptoms" if scene and _has_symptoms(scene) else "Best fit"


def match(visit: Visit) -> None:
    scene, chosen, atlas = visit.scene, visit.nodes, visit.scene.atlas
    what = "symptoms" if _has_symptoms(scene) else "nodes"
    linked = fitting_labels(atlas, chosen)
    labels = _labels(scene, chosen, linked)
    picked = option("among", labels)
    removals = [
        (f"{short(node.name, 40)}  ✕", address("match", *(x for x in chosen if x != node)), True)
        for node in chosen
    ]
    show(
        tag("h1", title(scene)),
        tag("p", f"Add {what} with the search above, to see what is linked to most of them."),
        chips("Chosen", removals) if chosen else None,
    )
    if not chosen:
        return None
    label = picked or next(iter(labels), None)
    if len(labels) > 1:
        show(chips("Rank", [(x, address("match", *chosen, among=x), x == label) for x in labels]))
    if label and label not in linked:
        return _through_records(scene, chosen, label)
    fits = best_fits(atlas, chosen, label, _COUNT) if label else []
    if not fits:
        return show(notice(f"Nothing of this kind is linked to the chosen {what}. Add others."))
    origins = [_origins(atlas, fit) for fit in fits]
    rows = [
        (
            link_with_id(fit.node),
            meter(fit.score, f"{fit.score:.2f}"),
            joined(_matched(fit)) + aside(*_relations(fit), *origin),
            tag("span.aside", ", ".join(short(node.name, 40) for node in _missing(fit, chosen))),
            f"{fit.of:,}",
        )
        for fit, origin in zip(fits, origins, strict=True)
    ]
    remark = (
        "Fit counts recorded links, rarer ones for more, and falls a little with each other link."
    )
    show(
        aside(remark + (" This is no diagnosis, and not medical advice." * _has_symptoms(scene))),
        table([label or "", "Fit", "Matched", "Not recorded", "Links"], rows),
    )
    columns = {
        **atlas.columns([fit.node.number for fit in fits]),
        "fit": [fit.score for fit in fits],
        "matched_ids": [[each.chosen.id for each in fit.matches] for fit in fits],
        "matched": ["; ".join(_matched(fit)) for fit in fits],
        "origin": ["; ".join(origin) for origin in origins],
    }
    export(scene.run, "fits", lambda: pa.table(columns))


def _labels(scene: Scene, chosen: list[Node], linked: list[str]) -> list[str]:
    """Also those that records join to the chosen nodes. Whatever has the symptoms comes first."""
    atlas = scene.atlas
    through = [label for node in chosen for label in atlas.records.joins_from(node.label)]
    having = {x[0].start for role in scene.roles if role.kind == "symptom" for x in role.routes}
    labels = dict.fromkeys([*linked, *through])
    return sorted(labels, key=lambda label: label not in having or label not in through)


def _through_records(scene: Scene, chosen: list[Node], label: str) -> None:
    found = best_through_records(scene.atlas, chosen, label, least_support(), _COUNT)
    rows = [
        (
            link_with_id(node),
            joined(joined([link(x), records_link(x, node, count)], " ") for x, count in counts),
        )
        for node, counts in found
    ]
    advice = " This is no diagnosis, and not medical advice." * _has_symptoms(scene)
    show(
        support_chips(lambda x: address("match", *chosen, among=label, support=x)),
        aside(f"Ranked by how far beyond chance each occurs with the chosen. {NO_CAUSE}{advice}"),
        table([label, "Occurs with"], rows) if rows else notice("Nothing stands out with these."),
    )


def _has_symptoms(scene: Scene) -> bool:
    return any(role.kind == "symptom" for role in scene.roles)


def _matched(fit: Fit) -> list[str]:
    texts = [
        each.chosen.name + (f" (as {each.through.name})" if each.through != each.chosen else "")
        for each in fit.matches
    ]
    return list(dict.fromkeys(texts))


def _relations(fit: Fit) -> list[str]:
    return list(dict.fromkeys(each.step.relation.type for each in fit.matches))


def _missing(fit: Fit, chosen: list[Node]) -> list[Node]:
    return [node for node in chosen if all(each.chosen != node for each in fit.matches)]


def _origins(atlas: Atlas, fit: Fit) -> list[str]:
    found = [atlas.origin_of(x.step.back, fit.node.row, [x.through.row]) for x in fit.matches]
    return list(dict.fromkeys(origin for origins in found for origin in origins))
