"""The pages' HTML. Names reach a page only through `tag`, which escapes them, never as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from hetvec.ui.data.atlas import Node

FOLD = 8


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element. `name` may carry classes, as in `p.aside`. Empty attributes are left out."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes)
    written = Markup().join(
        Markup(' {}="{}"').format(key.replace("_", "-"), value)
        for key, value in attributes.items()
        if value
    )
    inside = Markup().join(child for child in children if child is not None)
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, inside)


def show(*children: Any) -> None:
    st.html(str(tag("div.hv", *children)))


def address(view: str, *nodes: Node, **options: str | None) -> str:
    """A link to a view. All that a page shows follows from its address."""
    pairs = [] if view == "explore" else [("view", view)]
    pairs += [pair for node in nodes for pair in (("label", node.label), ("id", node.id))]
    return "?" + urlencode(pairs + [(name, value) for name, value in options.items() if value])


def link(node: Node) -> Markup:
    title = f"{node.label} {node.id}"
    return tag("a", short(node.name, 200), href=address("explore", node), title=title)


def link_with_id(node: Node) -> Markup:
    return link(node) + (" " + tag("span.aside", node.id) if node.id != node.name else "")


def action(text: str, href: str) -> Markup:
    return tag("a.action", text, href=href)


def aside(*parts: Any) -> Markup:
    return tag("p.aside", joined(parts, " · "))


def joined(parts: Iterable[Any], separator: str = ", ") -> Markup:
    return Markup(separator).join(filter(None, parts))


def notice(text: str) -> Markup:
    """A message in a box, with `commands` set as code."""
    parts = text.split("`")
    return tag("div.notice", *(tag("code", x) if i % 2 else x for i, x in enumerate(parts)))


def chips(lead: str, choices: Iterable[tuple[str, str, bool]]) -> Markup:
    """Links to choose from, each as (text, address, whether it is the current choice)."""
    links = [
        tag("a.chip", text, href=href, aria_current=on and "true") for text, href, on in choices
    ]
    return tag("div.chips", tag("span.aside", lead) if lead else None, *links)


def folded(rows: Sequence[Markup], shown: int = FOLD) -> Markup:
    """A list whose tail opens on a click."""
    if len(rows) <= shown + 1:
        return tag("ul", *rows)
    more = tag("summary", f"{len(rows) - shown} more")
    return tag("ul", *rows[:shown]) + tag("details", more, tag("ul", *rows[shown:]))


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup:
    return tag(
        "table",
        tag("tr", *(tag("th", heading) for heading in headings)),
        *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows),
    )


def meter(share: float, text: str) -> Markup:
    return tag("span.score", tag("meter", value=f"{share:.3f}"), text)


def short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
