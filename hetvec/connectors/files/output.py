"""Results as Parquet or CSV files."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from hetvec.errors import InputError

_FORMULA = r"^'*\s*[=+\-@]"
_NUMBER = r"^[+\-]\d+(\.\d+)?$"
# With no bracket, bar or operator, an id such as @ada or -x7_b can call nothing.
_HARMLESS_ID = r"^[+\-@][\pL\pN_.\-]*$"


def check_output(path: str | Path) -> None:
    """Refuse, before any long work, a path that `write_table` could not write."""
    path = Path(path).absolute()
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"Cannot tell the format of {path.name}. End it in .parquet or .csv.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    parent = next(folder for folder in path.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot create a file in {parent}. Choose another place.")


def write_table(table: pa.Table, path: str | Path) -> None:
    """Write Parquet or CSV, by the suffix. The file appears whole or not at all."""
    check_output(path)
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".hetvec-", dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            if path.suffix.lower() == ".csv":
                _write_csv(table, str(draft))
            else:
                pq.write_table(table, draft)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}. Nothing was changed.") from None


def csv_bytes(table: pa.Table) -> bytes:
    """A table as UTF-8 CSV, with lists as JSON.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    sink = pa.BufferOutputStream()
    _write_csv(table, sink)
    return sink.getvalue().to_pybytes()


def _write_csv(table: pa.Table, sink: str | pa.NativeFile) -> None:
    header = _inert(pa.array(table.column_names, pa.string()), _NUMBER).to_pylist()

    def cells(part: pa.Table) -> pa.Table:
        return pa.table(list(map(_cells, part.column_names, part.columns)), names=header)

    # In slices, since vectors as text take several times their own memory.
    step = 10_000
    with pyarrow.csv.CSVWriter(sink, cells(table.slice(0, 0)).schema) as writer:
        for start in range(0, len(table), step):
            writer.write_table(cells(table.slice(start, step)))


def _cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    kind = column.type
    if pa.types.is_nested(kind):
        if pa.types.is_floating(getattr(kind, "value_type", pa.null())):
            digits = column.cast(pa.list_(kind.value_type)).cast(pa.list_(pa.string()))
            return pc.binary_join_element_wise("[", pc.binary_join(digits, ", "), "]", "")
        texts = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in column.to_pylist()
        ]
        return pa.array(texts, pa.string())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    harmless = _HARMLESS_ID if name in ("id", "source", "target") else _NUMBER
    return _inert(column.cast(pa.string()), harmless)


def _inert(text: pa.ChunkedArray | pa.Array, harmless: str) -> pa.ChunkedArray | pa.Array:
    risky = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, harmless)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
