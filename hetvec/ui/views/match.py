"""From symptoms: the nodes that fit several chosen ones best."""

from collections.abc import Sequence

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
from hetvec.ui.views.start import start_page
from hetvec.ui.views.visit import choose, choose_support, export, least_support, option
from hetvec.ui.views.wording import NO_CAUSE, records_link

_COUNT = 20


def title(scene: Scene | None) -> str:
    return "From symptoms" if scene and scene.symptom_labels else "Best fit"


def match(scene: Scene, chosen: Sequence[Node]) -> None:
    atlas, symptoms = scene.atlas, {label for _, label in scene.symptom_labels}
    what = "symptoms" if symptoms else "nodes"
    if not chosen:
        lead = f"Choose several {what}, to see what is linked to most of them."
        return start_page(atlas, "match", title(scene), lead, symptoms)
    linked = fitting_labels(atlas, chosen)
    labels = _labels(scene, chosen, linked)
    label = option("among", labels) or next(iter(labels), None)
    removals = [
        (f"{short(node.name, 40)}  ✕", address("match", *(x for x in chosen if x != node)), True)
        for node in chosen
    ]
    show(
        tag("h1", title(scene)),
        tag("p", f"Search above to add more {what}."),
        chips("Chosen", removals),
        choose("Rank", "among", labels, label),
    )
    advice = " This is no diagnosis, and not medical advice." * bool(symptoms)
    if label and label not in linked:
        return _through_records(scene, chosen, label, advice)
    if not label or not (fits := best_fits(atlas, chosen, label, _COUNT)):
        return show(notice(f"Nothing of this kind is linked to the chosen {what}. Add others."))
    origins = [_origins(atlas, fit) for fit in fits]
    rows = [
        (
            link_with_id(fit.node),
            meter(fit.score),
            joined(_matched(fit)),
            ", ".join(short(node.name, 40) for node in _missing(fit, chosen)) or None,
            aside(*dict.fromkeys(each.step.relation.type for each in fit.matches), *origin),
        )
        for fit, origin in zip(fits, origins, strict=True)
    ]
    show(
        aside(
            f"A rare match counts for more, and having many other links for a little less.{advice}"
        ),
        table([label, "Fit", "Matched", "Not recorded", "Source"], rows),
    )
    columns = {
        **atlas.columns([fit.node.number for fit in fits]),
        "fit": [fit.score for fit in fits],
        "matched_ids": [[each.chosen.id for each in fit.matches] for fit in fits],
        "matched": ["; ".join(_matched(fit)) for fit in fits],
        "origin": ["; ".join(origin) for origin in origins],
    }
    return export(scene.run, "fits", lambda: pa.table(columns))


def _labels(scene: Scene, chosen: Sequence[Node], linked: list[str]) -> list[str]:
    """Also those that records join to the chosen nodes. Whatever has the symptoms comes first."""
    through = [label for node in chosen for label in scene.atlas.records.joins_from(node.label)]
    having = {label for label, _ in scene.symptom_labels}
    labels = dict.fromkeys([*linked, *through])
    return sorted(labels, key=lambda label: label not in having or label not in through)


def _through_records(scene: Scene, chosen: Sequence[Node], label: str, advice: str) -> None:
    found = best_through_records(scene.atlas, chosen, label, least_support(), _COUNT)
    rows = [
        (
            link_with_id(node),
            joined(joined([link(x), records_link(x, node, count)], " ") for x, count in counts),
        )
        for node, counts in found
    ]
    show(
        choose_support(),
        aside(f"Ranked by how far beyond chance each occurs with the chosen. {NO_CAUSE}{advice}"),
        table([label, "Occurs with"], rows) if rows else notice("Nothing stands out with these."),
    )


def _matched(fit: Fit) -> list[str]:
    texts = [
        each.chosen.name + (f" (as {each.through.name})" if each.through != each.chosen else "")
        for each in fit.matches
    ]
    return list(dict.fromkeys(texts))


def _missing(fit: Fit, chosen: Sequence[Node]) -> list[Node]:
    return [node for node in chosen if all(each.chosen != node for each in fit.matches)]


def _origins(atlas: Atlas, fit: Fit) -> list[str]:
    found = [atlas.origin_of(x.step.back, fit.node.row, [x.through.row]) for x in fit.matches]
    return list(dict.fromkeys(origin for origins in found for origin in origins))
