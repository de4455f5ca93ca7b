"""Give columns of text their types, where that loses nothing and takes no guess."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError
from hetvec.graph.tables import Sheet, plain_array

_MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "\\n"])
# No leading zeros and no more digits than a float holds: those are codes.
_INTEGER = r"[+-]?(0|[1-9][0-9]{0,17})"
_DECIMAL = r"[+-]?(0|[1-9][0-9]{0,14}|(0|[1-9][0-9]*)?\.[0-9]+|inf|infinity)\.?(e[+-]?[0-9]+)?"
_GROUPED = r"[+-]?(0|[1-9][0-9]{0,2}([%s][0-9]{3})+|[1-9][0-9]*)(\%s[0-9]+)?"
_SPACES = " \u00a0\u202f"
_DATE = r"[0-9]{1,4}[./ -]([0-9]{1,2}|[a-z]{3})[./ -]([0-9]{4}|[0-9]{1,2})"
_DATE_FORMATS = ("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d-%b-%Y")
_ALWAYS_TEXT = ("name", "text", "split", "graph")


def typed(sheet: Sheet, name: str, must_be_numbers: bool = False) -> pa.Array:
    """A column as numbers, booleans, dates or lists if all of it reads so, or else as it is."""
    text = plain_array(sheet.table[name])
    if name in _ALWAYS_TEXT:
        return text
    known = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING), None, text)
    if known.null_count == len(known):
        return known.cast(pa.float64()) if must_be_numbers else text
    if name == "features" and not _all(known, r".*[a-z]{4}.*"):
        return declared(sheet, name, _vectors, known)
    for read in (_numbers,) if must_be_numbers else (_numbers, _booleans, _dates, _lists):
        with suppress(ValueError):
            if (values := read(known)) is not None:
                return values
    if name == "labels":
        return pc.split_pattern_regex(known, r"\s*[;|,]\s*")

    is_number = _matches(known, _DECIMAL)
    meant = pc.or_(_matches(known, r"[+-]?[0-9][0-9.,]*"), _matches(known, _DATE))
    if must_be_numbers or (name in ("year", "time", "sign") and pc.mean(meant).as_py() > 0.5):
        row = max(pc.index(is_number, False).as_py(), 0)
        raise InputError(
            f"{sheet.place(row)}: {name} is {text[row].as_py()!r}, which is not a number or date "
            "that reads one way only. Write them like 1234.5 and 2024-01-31, or rename the column."
        )
    return text


def declared(
    sheet: Sheet, name: str, convert: Callable[[pa.Array], pa.Array], text: pa.Array | None = None
) -> pa.Array:
    """Convert a column whose type is stated, naming the first cell that does not fit."""
    text = plain_array(sheet.table[name]) if text is None else text
    try:
        return convert(text)
    except ValueError:
        start, stop = 0, len(text)
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                convert(text[start:middle])
                start = middle
            except ValueError:
                stop = middle
        raise InputError(
            f"{sheet.place(start)}: {text[start].as_py()[:80]!r} does not fit the type of "
            f"the column {name!r}. Correct the cell, or leave it empty."
        ) from None


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^({pattern})$", ignore_case=True)


def _all(text: pa.Array, pattern: str) -> bool:
    # The first rows rule out most patterns, at no cost.
    return all(pc.all(_matches(part, pattern), min_count=0).as_py() for part in (text[:100], text))


def _numbers(text: pa.Array) -> pa.Array | None:
    if _all(text, _INTEGER):
        return pc.utf8_ltrim(text, "+").cast(pa.int64())
    if _all(text, _DECIMAL):
        return text.cast(pa.float64())
    readings = [
        pc.replace_substring(pc.replace_substring_regex(text, f"[{group}]", ""), point, ".")
        for group, point in (("," + _SPACES, "."), ("." + _SPACES, ","))
        if _all(text, _GROUPED % (group, point))
    ]
    # Digits alone that came this far are too long to be a quantity.
    if not _all(text, "[+-]?[0-9]+") and readings and readings[0] == readings[-1]:
        return _numbers(readings[0]) if readings[0] != text else None
    return None


def _booleans(text: pa.Array) -> pa.Array | None:
    return text.cast(pa.bool_()) if _all(text, "true|false") else None


def _dates(text: pa.Array) -> pa.Array | None:
    day, clock, zone = r"[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[T ][0-9:.]+", r"(Z|[+-][0-9:]+)"
    if _all(text, day):
        return text.cast(pa.date32())
    if _all(text, f"{day}({clock})?"):
        return text.cast(pa.timestamp("us"))
    if _all(text, f"{day}{clock}{zone}"):
        return text.cast(pa.timestamp("us", "UTC"))
    if not _all(text, _DATE) or not _all(text, r".*[0-9]{4}.*"):
        return None
    distinct = pc.unique(text).drop_null()
    readings = []
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            readings.append([datetime.strptime(cell, form).date() for cell in distinct.to_pylist()])
    if readings and readings[0] == readings[-1]:
        return pa.array(readings[0]).take(pc.index_in(text, distinct))
    return None


def _lists(text: pa.Array) -> pa.Array | None:
    if not _all(text, r"\[.*\]"):
        return None
    # Python's own spelling, as pandas saves a list.
    cells = (
        cell if cell is None or '"' in cell else re.sub(r"(?<=[\[ ,])'|'(?=[,\]])", '"', cell)
        for cell in text.to_pylist()
    )
    try:
        lists = pa.array([cell and json.loads(cell) for cell in cells])
    except (pa.ArrowException, OverflowError):
        return None
    return None if pa.types.is_nested(lists.type.value_type) else lists


def _vectors(text: pa.Array) -> pa.Array:
    bare = pc.utf8_trim(text, "[]() ")
    parts = pc.split_pattern_regex(pc.if_else(pc.equal(bare, ""), None, bare), r"[\s,;|]+")
    return parts.cast(pa.list_(pa.float32()))
