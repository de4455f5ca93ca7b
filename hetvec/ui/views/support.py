"""How many records stand behind a pair: the least that is shown, and the words for it."""

from collections.abc import Callable, Mapping

from markupsafe import Markup

from hetvec.ui.data.atlas import Node
from hetvec.ui.data.occurring import Occurring, join_key
from hetvec.ui.data.records import MIN_SUPPORT
from hetvec.ui.views.html import action, address, aside, chips, counted, folded, link, show, tag
from hetvec.ui.views.widgets import export, option, records_link

NO_CAUSE = "Occurring together shows no cause and no effect."
_CHOICES = ("0", "1", "2", "5", "20")


def least_support() -> int:
    return int(option("support", _CHOICES) or MIN_SUPPORT)


def support_chips(href: Callable[[str], str]) -> Markup:
    least = str(least_support())
    return chips("Fewest records behind a pair", [(x, href(x), x == least) for x in _CHOICES])


def hidden_remark(count: int) -> str:
    least = least_support()
    return f"{count:,} with under {counted(least, 'record')} hidden." if count else ""


def ratio_text(measures: Mapping[str, float]) -> str:
    return "{ratio:.1f}× ({ratio_low:.1f} to {ratio_high:.1f})".format_map(measures)  # noqa: RUF001


def occurring_panel(panel: Occurring, colour: str, most: int, run: str | None, key: int) -> None:
    join, total = panel.found.join, len(panel.found.rows)
    over = join_key(panel.role, join)

    def rows(listed: list[tuple[Node, dict[str, float]]]) -> list[Markup]:
        return [
            tag(
                "li.row.occurring",
                tag("div", link(node)),
                tag("span.score", ratio_text(measures).split()[0], title=ratio_text(measures)),
                records_link(panel.node, node, measures["count"], over),
            )
            for node, measures in listed
        ]

    shown, doubtful = rows(panel.shown(most)), rows(panel.doubtful(most))
    summary = tag("summary", f"{len(doubtful)} that chance could explain")
    details = action("Details", address("together", panel.node, over=over))
    show(
        tag(
            "section.panel",
            tag("h2", panel.title, tag("span.aside", f"{total:,} by association")),
            aside(f"In the same {join.through} records, against what chance gives."),
            folded(shown) if shown else aside("None stands out."),
            tag("details", summary, tag("ul", *doubtful)) if doubtful else None,
            aside(hidden_remark(panel.found.hidden), details),
            aside(f"Capped at {most} of {total:,}. The CSV has them all.")
            if total > most
            else None,
            aside(NO_CAUSE) if panel.role else None,
            style=f"--colour:{colour}",
            aria_label=panel.title,
        )
    )
    if total:
        export(run, "occurring", panel.table, key)
