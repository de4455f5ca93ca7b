"""The pages' HTML. Names reach a page only through `tag`, which escapes them, never as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup, escape

from hetvec.ui.data.atlas import Atlas, Node

LISTED = 50


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element. `name` may carry classes, as in `p.aside`. Empty attributes are left out."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes)
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items() if value
    )
    inside = "".join(escape(child) for child in children if child is not None)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def show(*children: Any) -> None:
    st.html(str(tag("div.hv", *children)))


def address(view: str, *nodes: Node, **options: str | None) -> str:
    """A link to a view. All that a page shows follows from its address."""
    pairs = [] if view == "explore" else [("view", view)]
    pairs += [pair for node in nodes for pair in (("label", node.label), ("id", node.id))]
    return "?" + urlencode(pairs + [(name, value) for name, value in options.items() if value])


def link(node: Node, view: str = "explore") -> Markup:
    title = f"{node.label} {node.id}"
    return tag("a", short(node.name, 200), href=address(view, node), title=title)


def link_with_id(node: Node) -> Markup:
    return joined([link(node), node.id != node.name and tag("span.aside", node.id)], " ")


def action(text: str, href: str) -> Markup:
    return tag("a.action", text, href=href)


def heading(*parts: str | Node) -> Markup:
    """A page's title, in which the nodes stand out from the words between them."""
    return tag("h1", *(link(x) if isinstance(x, Node) else tag("span.and", x) for x in parts))


def identity(atlas: Atlas, node: Node, *more: str | None) -> Markup:
    links = counted(atlas.degrees[node.number], "link")
    return aside(node.label, node.id != node.name and node.id, links, *more)


def aside(*parts: Any) -> Markup:
    return tag("p.aside", joined(parts, " · "))


def joined(parts: Iterable[Any], separator: str = ", ") -> Markup:
    return Markup(separator).join(filter(None, parts))


def notice(text: str, element: str = "div.notice") -> Markup:
    """A message in a box, with `commands` set as code."""
    parts = text.split("`")
    return tag(element, *(tag("code", x) if i % 2 else x for i, x in enumerate(parts)))


def chips(lead: str, choices: Iterable[tuple[str, str, bool]]) -> Markup | None:
    """Links to choose from, each as (text, address, whether it is the current choice)."""
    links = [
        tag("a.chip", text, href=href, aria_current=on and "true") for text, href, on in choices
    ]
    return tag("div.chips", tag("span.aside", lead), *links) if links else None


def section(title: str, count: str | None, *parts: Any, colour: str | None = None) -> Markup:
    top = tag("h2", title, " ", tag("span.aside", count))
    style = colour and f"--colour:{colour}"
    return tag("section.panel", top, *parts, style=style, aria_label=title)


def row(first: Markup, *rest: Any, kind: str = "recorded") -> Markup:
    return tag(f"li.row.{kind}", tag("div", first), *rest)


def folded(rows: Sequence[Markup], shown: int = 8) -> Markup:
    """A list whose tail opens on a click."""
    if len(rows) <= shown + 1:
        return tag("ul", *rows)
    return tag("ul", *rows[:shown]) + fold(f"{len(rows) - shown} more", tag("ul", *rows[shown:]))


def fold(summary: str, *parts: Markup) -> Markup:
    return tag("details", tag("summary", summary), *parts)


def capped(total: int, shown: int = LISTED) -> Markup | None:
    return (
        aside(f"Capped at {shown} of {total:,}. The CSV has them all.") if total > shown else None
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup:
    """A column in which every cell is None is left out."""
    columns = [x for x in zip(headings, *rows, strict=True) if any(y is not None for y in x[1:])]
    lines = (
        tag("tr", *(tag("td" if number else "th", cell) for cell in cells))
        for number, cells in enumerate(zip(*columns, strict=True))
    )
    return tag("div.table", tag("table", *lines))


def meter(share: float, text: str | None = None) -> Markup:
    return tag("span.score", tag("meter", value=f"{share:.3f}"), text or f"{share:z.2f}")


def short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
