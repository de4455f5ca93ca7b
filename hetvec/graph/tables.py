"""Turn tables of ids into nodes and edges, and say where a table is wrong."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Edges, Nodes, Relation

ENDS = ("source", "target")
OTHER_LABELS, FINGERPRINT = "hetvec_other_labels", "hetvec_fingerprint"


@dataclass(frozen=True)
class Sheet:
    """A table and the file that it came from. `place` says where a row stands, for messages."""

    table: pa.Table
    path: Path
    place: Callable[[int], str]

    @classmethod
    def of(cls, table: pa.Table, path: Path) -> Sheet:
        return cls(table, path, lambda row: f"{path}, row {row + 1}")

    def take(self, rows: np.ndarray) -> Sheet:
        return Sheet(self.table.take(rows), self.path, lambda row: self.place(rows[row]))

    def column(self, name: str) -> pa.ChunkedArray:
        if name not in self.table.column_names:
            found = ", ".join(map(repr, self.table.column_names[:20]))
            raise InputError(f"{self.path} needs a column named {name!r}. It has: {found}.")
        return self.table[name]

    def ids(self, name: str) -> pa.ChunkedArray:
        """A column of ids as text, with none missing. Whole numbers become their digits."""
        column = self.column(name)
        if column.null_count:
            row = pc.index(column.is_null(), True).as_py()
            raise InputError(f"{self.place(row)}: {name} is empty. Fill it in or remove the row.")
        if column.type == pa.dictionary(pa.int32(), pa.string()):
            return column
        kind = _plain_type(column.type)
        if len(column) and kind != pa.string() and not pa.types.is_integer(kind):
            raise InputError(
                f"{self.path}: the column {name!r} holds {kind} values. "
                "Save ids as text or as whole numbers."
            )
        return column.cast(pa.string())

    def properties(self, *reserved: str) -> dict[str, pa.Array]:
        names = (name for name in self.table.column_names if name not in reserved)
        return {name: plain_array(self.table[name]) for name in names}


def plain_array(column: pa.ChunkedArray) -> pa.Array:
    """One array of an everyday type, whichever variant the program that wrote it prefers."""
    if column.nbytes < 2**31:
        column = column.cast(_plain_type(column.type))
    elif pa.types.is_string(column.type):
        column = column.cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_plain_type(kind.value_type))
    return kind


def column_of(values: np.ndarray) -> pa.Array:
    """A vector as a column, or a matrix as a column of lists."""
    if values.ndim == 1:
        return pa.array(values)
    offsets = np.arange(len(values) + 1) * math.prod(values.shape[1:])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values.ravel())


def numbered_ids(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.string())


def unique_ids(sheet: Sheet, advice: str = "Give each node its own id.") -> pa.Array:
    """The `id` column, which must not repeat."""
    ids = plain_array(sheet.ids("id"))
    if len(pc.unique(ids)) < len(ids):
        first = pc.index_in(ids, ids).to_numpy()
        repeats = np.flatnonzero(first != np.arange(len(ids)))
        row = repeats[0]
        raise InputError(
            f"{sheet.place(row)}: duplicate id {ids[row].as_py()!r}, first seen in "
            f"{sheet.place(first[row])}{_and_more(repeats)}. {advice}"
        )
    return ids


def rows_named(sheet: Sheet, column: str, ids: pa.Array, what: str) -> np.ndarray:
    """The position in `ids` of each value of a column. `what` says what the ids belong to."""
    wanted = sheet.ids(column)
    if pa.types.is_dictionary(wanted.type):
        wanted = wanted.unify_dictionaries().combine_chunks()
        rows = _positions(wanted.dictionary, ids)[wanted.indices.to_numpy()]
    else:
        rows = _positions(wanted, ids)
    if len(dangling := np.flatnonzero(rows < 0)):
        row = dangling[0]
        raise InputError(
            f"{sheet.place(row)}: {column} {wanted[row].as_py()!r} is not the id of any {what}"
            f"{_and_more(dangling)}. Add what is missing, or remove the dangling rows."
        )
    return rows


def _positions(wanted: pa.Array | pa.ChunkedArray, ids: pa.Array) -> np.ndarray:
    if isinstance(wanted, pa.Array) and wanted.equals(ids):
        return np.arange(len(ids), dtype=np.int32)
    return np.require(pc.index_in(wanted, ids).fill_null(-1).to_numpy(), requirements="W")


def _and_more(rows: np.ndarray) -> str:
    return f" ({len(rows):,} such rows in all)" if len(rows) > 1 else ""


def nodes_of(sheet: Sheet) -> Nodes:
    """The nodes in a table of `id` and properties."""
    properties = sheet.properties("id")
    other_labels = properties.pop(OTHER_LABELS, None)
    fingerprints = properties.pop(FINGERPRINT, None)
    return Nodes(
        unique_ids(sheet), properties, other_labels=other_labels, fingerprints=fingerprints
    )


def edges_of(sheet: Sheet, relation: Relation, nodes: Mapping[str, Nodes]) -> Edges:
    """The edges in a table of `source`, `target` and properties."""

    def rows(end: str) -> np.ndarray:
        label = getattr(relation, end)
        return rows_named(sheet, end, nodes[label].ids, f"{label} node")

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        source, target = pool.map(rows, ENDS)
    return Edges(source, target, sheet.properties(*ENDS))


def nodes_at_ends(sheets: Iterable[tuple[Relation, Sheet]]) -> dict[str, Nodes]:
    """The nodes of a graph that is given by its edges alone."""
    ends: dict[str, list[pa.Array]] = {}
    for relation, sheet in sheets:
        for end in ENDS:
            chunks = sheet.ids(end).cast(pa.string()).chunks
            ends.setdefault(getattr(relation, end), []).extend(chunks)
    return {
        label: Nodes(pc.unique(pa.chunked_array(chunks, pa.string())))
        for label, chunks in ends.items()
    }


def relation_named(path: Path, stem: str, labels: Collection[str]) -> Relation:
    """Read `Source__TYPE__Target`. The known labels settle names that hold `__` themselves."""
    parts = stem.split("__")
    readings = [
        Relation("__".join(parts[:first]), "__".join(parts[first:last]), "__".join(parts[last:]))
        for first in range(1, len(parts))
        for last in range(first + 1, len(parts))
    ]
    fitting = [each for each in readings if not labels or {each.source, each.target} <= {*labels}]
    if len(fitting) == 1 and all(fitting[0]):
        return fitting[0]
    if len(readings) == 1 and not fitting:
        label = readings[0].target if readings[0].source in labels else readings[0].source
        raise InputError(f"{path}: no node file for this label. {unknown('label', label, labels)}")
    raise InputError(
        f"{path}: the name does not say which labels these edges join. "
        "Name the file Source__TYPE__Target, with two underscores each time."
    )
