"""One visitor's state: what the address says, moving to another, and downloads."""

from collections.abc import Callable, Collection, Iterable
from urllib.parse import parse_qs, urlencode

import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.connectors.files.output import csv_bytes
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.records import MIN_SUPPORT
from hetvec.ui.views.html import chips

SEARCH_KEY = "search"
_SUPPORTS = ("0", "1", "2", "5", "20")


def go(href: str) -> None:
    """From a callback, move to an address without reloading the page."""
    st.query_params.from_dict(parse_qs(href.removeprefix("?"), keep_blank_values=True))
    st.session_state[SEARCH_KEY] = ""
    # A chart keeps its selection by key, so every visit gets fresh keys.
    st.session_state["moves"] = st.session_state.get("moves", 0) + 1


def option(name: str, choices: Collection[str]) -> str | None:
    """What the address says for `name`, if that is one of the choices."""
    value = st.query_params.get(name)
    return value if value in choices else None


def choose(
    lead: str,
    name: str,
    choices: Iterable[str],
    current: str | None,
    unset: str | None = None,
    forget: Collection[str] = (),
) -> Markup | None:
    """Chips that each change `name` in this address. `unset` is the text of one that removes it."""
    kept = {x: st.query_params.get_all(x) for x in st.query_params if x not in (name, *forget)}
    texts: dict[str | None, str] = {None: unset} if unset else {}
    texts |= {choice: choice for choice in choices}
    offers = (
        (text, "?" + urlencode({**kept, name: value or []}, doseq=True), value == current)
        for value, text in texts.items()
    )
    return None if list(texts) == [current] else chips(lead, offers)


def least_support() -> int:
    return int(option("support", _SUPPORTS) or MIN_SUPPORT)


def choose_support() -> Markup | None:
    return choose("Fewest records in common", "support", _SUPPORTS, str(least_support()))


def chart_key(nodes: Iterable[Node]) -> str:
    """A selection is a list of places, so it must last only while the same nodes are drawn."""
    shown = *nodes, str(st.query_params), st.session_state.get("moves")
    return f"chart-{abs(hash(shown))}"


def export(run: str | None, name: str, table: Callable[[], pa.Table], key: object = "") -> None:
    """A button that makes the table when it is pressed. A row that names no run gets `run`."""

    def content() -> bytes:
        rows = table()
        runs = pa.repeat(run or "", len(rows))
        if "run" in rows.column_names:
            rows, runs = rows.drop_columns("run"), rows["run"].fill_null(run or "")
        return csv_bytes(rows.append_column("run", runs))

    st.download_button(
        "CSV",
        content,
        f"hetvec-{name}.csv",
        "text/csv",
        key=f"export-{name}-{key}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
