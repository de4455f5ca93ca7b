"""Read a table of nodes or edges, whatever its author called the columns."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pyarrow as pa

from hetvec.connectors.files.cells import typed
from hetvec.connectors.files.delimited import find_header, guess_layout, read_cells, stem_of
from hetvec.connectors.files.headless import name_columns
from hetvec.errors import InputError
from hetvec.graph.folder import read_parquet
from hetvec.graph.tables import ENDS, Sheet, numbered_ids, plain_array

Holds = Literal["nodes", "edges"]

_END_NAMES = [
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("head", "tail"),
    ("subject", "object"),
]
# Beside an id, these are more likely a node's properties.
_LOOSER_END_NAMES = [
    ("from", "to"),
    ("start", "end"),
    ("citing", "cited"),
    ("follower", "followee"),
    ("parent", "child"),
    ("1", "2"),
]
_CONVENTIONAL = {"name", "text", "features", "label", "labels", "split", "graph"}
_CONVENTIONAL |= {"year", "time", "weight", "sign"}


@dataclass(frozen=True)
class Listing:
    """Nodes with `id`, or edges with `source` and `target`.

    `end_names` has the header's own words for the ends where they may be kinds of node.
    """

    holds: Holds
    sheet: Sheet
    end_names: tuple[str, str] | None = None

    def column_among(self, *names: str) -> str | None:
        """The column that has the first of these names, whatever its case and punctuation."""
        own = {_letters(name): name for name in self.sheet.table.column_names}
        return next((own[name] for name in names if name in own), None)


def read_listing(path: Path, holds: Holds | None = None) -> Listing:
    """Read a Parquet or text table. If the caller cannot say what it holds, its header does."""
    end_names = None
    if is_parquet := path.suffix.lower() == ".parquet":
        sheet = read_parquet(path)
        header = sheet.table.column_names
    elif layout := find_header(path, lambda cells: bool(_key_columns(cells, path, holds))):
        sheet, header = read_cells(path, layout), layout.header or []
    elif holds == "nodes":
        sheet, header = read_cells(path, guess_layout(path)), []
    else:
        sheet, header, end_names = name_columns(read_cells(path, guess_layout(path)))
    if not (keys := _key_columns(header, path, holds)):
        raise InputError(
            f"{path} needs a header with a column named id (for nodes), "
            "or columns named source and target (for edges)."
        )
    holds = "nodes" if len(keys) == 1 else "edges"
    sheet = _named(sheet, header, keys)
    if not is_parquet:
        columns = {
            name: sheet.table[name]
            if name in keys.values()
            else typed(sheet, name, must_be_numbers=(holds, name) == ("edges", "weight"))
            for name in sheet.table.column_names
        }
        sheet = replace(sheet, table=pa.table(columns))
    return Listing(holds, sheet, end_names)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _key_columns(header: list[str], path: Path, holds: Holds | None) -> dict[int, str]:
    """Where `id`, or `source` and `target`, stand. Empty if this is no such header."""
    names = [_letters(name) for name in header]
    # `customers.csv` may call its id `customerID`.
    stem = _letters(stem_of(path))
    spellings = ("id", "nodeid", f"{stem}id", re.sub("s$", "", re.sub("ies$", "y", stem)) + "id")
    own = [names.index(name) for name in spellings if name in names and holds != "edges"]
    # `From Node ID` is `from`, and `node1` is `1`, but a row of data such as `1,2` is no header.
    bare = [
        "" if name.isdecimal() else re.sub(r"^(node|id)|(node)?(id)?$", "", name) for name in names
    ]
    pairs = _END_NAMES if own else _END_NAMES + _LOOSER_END_NAMES
    for pair in [] if holds == "nodes" else pairs:
        if set(pair) <= set(bare):
            return dict(zip(map(bare.index, pair), ENDS, strict=True))
    return {own[0]: "id"} if own else {}


def _named(sheet: Sheet, header: list[str], keys: dict[int, str]) -> Sheet:
    columns: dict[str, pa.ChunkedArray] = {}
    for number, (name, column) in enumerate(zip(header, sheet.table.columns, strict=True)):
        if number in keys:
            name = keys[number]
        elif name in keys.values():
            name = f"property_{name}"
        elif name.lower() in _CONVENTIONAL:
            name = name.lower()
        elif not name:
            # Spreadsheets add empty columns, and pandas an index.
            if column.null_count == len(column) or plain_array(column) == numbered_ids(len(column)):
                continue
            name = f"column_{number + 1}"
        if name in columns:
            raise InputError(f"{sheet.path} has two columns named {name!r}. Rename one.")
        columns[name] = column
    return replace(sheet, table=pa.table(columns))
