"""From symptoms: the nodes that fit several chosen ones best."""

import pyarrow as pa

from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.matching import Fit, best_fits, fitting_labels
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.html import (
    address,
    aside,
    chips,
    joined,
    link_with_id,
    meter,
    notice,
    short,
    show,
    table,
    tag,
)
from hetvec.ui.views.widgets import Visit, export, option

_COUNT = 20


def title(scene: Scene | None) -> str:
    return "From symptoms" if scene and _has_symptoms(scene) else "Best fit"


def match(visit: Visit) -> None:
    scene, chosen, atlas = visit.scene, visit.nodes, visit.scene.atlas
    what = "symptoms" if _has_symptoms(scene) else "nodes"
    labels = fitting_labels(atlas, chosen)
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
    fits = best_fits(atlas, chosen, label, _COUNT) if label else []
    if len(labels) > 1:
        show(chips("Rank", [(x, address("match", *chosen, among=x), x == label) for x in labels]))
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
