"""What a page shows before a node is chosen."""

from collections.abc import Collection
from itertools import cycle

from hetvec.ui.data.atlas import Atlas
from hetvec.ui.views.diagram import OTHER_COLOURS
from hetvec.ui.views.html import counted, link, row, section, show, tag


def start_page(
    atlas: Atlas, view: str, title: str, lead: str, labels: Collection[str] = ()
) -> None:
    """The best linked nodes of these labels, or of all, each opening in `view`."""
    sizes = {label: len(atlas.graph.nodes[label]) for label in labels or atlas.labels}
    sections = []
    for label, colour in zip(sorted(sizes, key=lambda x: -sizes[x]), cycle(OTHER_COLOURS)):
        rows = [
            row(link(node, view), tag("span.score", counted(atlas.degrees[node.number], "link")))
            for node in atlas.prominent(label, 5)
        ]
        sections.append(section(label, f"{sizes[label]:,}", tag("ul", *rows), colour=colour))
    show(
        tag("h1", title),
        tag("p.lead", f"{lead} Search above, or start from one of these."),
        tag("div.columns", *sections),
    )
