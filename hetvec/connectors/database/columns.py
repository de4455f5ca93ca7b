"""The rules that give a property one type. docs/neo4j.md states them."""

import json
from collections import Counter
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.values import TEXT, UNREADABLE, Values
from hetvec.errors import SettingsError, unknown
from hetvec.graph.features.conventions import TIME_NAMES, is_date, is_list, is_number
from hetvec.graph.words import words

# No plus sign, leading zero or 16th digit: phone numbers, postcodes and card numbers stay text.
_INTEGER = r"-?(0|[1-9]\d{0,14})"
_READINGS = [
    (rf"^{_INTEGER}$", [pa.int64()]),
    (rf"^{_INTEGER}(\.\d+)?([eE][+-]?\d+)?$", [pa.float64()]),
    (r"^\d{4}-\d\d-\d\d", [pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")]),
]
_MISSING_AMONG_NUMBERS = ["", "NULL", "null", "NaN", "NA", "N/A", "None", "\\N"]
IDENTIFIER_WORDS = {"id", "identifier", "uid", "uuid", "guid", "key", "code", "uri", "iri", "doi"}
_TEXT_WORDS = IDENTIFIER_WORDS | {"label", "name", "title", "text", "zip", "postcode", "phone"}


def settle_columns(
    values: Mapping[str, Values], dropped: Counter[str], verbatim: Collection[str] = ()
) -> dict[str, pa.Array]:
    """One array for each property that has a value, in order of name."""
    columns = {}
    for name, found in sorted(values.items()):
        dropped["values that Python cannot hold"] += pc.count(found.part(UNREADABLE)).as_py()
        column = settle(name, found, name in verbatim)
        if column.null_count < len(column):
            columns[name] = column
    return columns


def settle(name: str, values: Values, verbatim: bool = False) -> pa.Array:
    """The values in the narrowest type that holds them all. `verbatim` leaves text as it is."""
    parts = {kind: part for kind, part in values.parts.items() if kind != UNREADABLE}
    text = parts.pop(TEXT, None)
    arrays = list(parts.values())
    if text is not None:
        arrays.append(text if verbatim else _read_text(name, text, parts.keys()))
    arrays = [array for array in arrays if array.null_count < len(array)]
    if not arrays:
        return pa.nulls(values.length)
    common = _common_type({array.type for array in arrays})
    column = pc.coalesce(*(_convert(array, common) for array in arrays))
    return column.cast(pa.string()) if common == TEXT and column.nbytes < 2**31 else column


def with_time(columns: dict[str, pa.Array], owner: str, name: str) -> dict[str, pa.Array]:
    """Rename a column to `time`, and move aside others whose names would be taken for it."""
    if name not in columns:
        raise SettingsError(f"In time: {unknown(f'property of {owner}', name, columns)}")
    if not (is_number(kind := columns[name].type) or is_date(kind)):
        raise SettingsError(f"In time: {owner}.{name} holds {kind} values, not numbers or dates.")
    moved = {**{other: f"property_{other}" for other in TIME_NAMES}, name: "time"}
    return {moved.get(other, other): column for other, column in columns.items()}


def _read_text(name: str, text: pa.Array, beside: Collection[pa.DataType]) -> pa.Array:
    """Text as numbers or dates, if all of it reads so and the values `beside` it are alike."""
    if words(name)[-1] not in _TEXT_WORDS:
        known = _without(text, _MISSING_AMONG_NUMBERS)
        given = known.drop_null()
        if beside and not len(given):
            return known
        for pattern, kinds in _READINGS:
            # The first few values spare most text a full pass.
            if _all_match(given[:16], pattern) and _all_match(given, pattern):
                for kind in kinds:
                    if _common_type({kind, *beside}) != TEXT and (read := _cast(known, kind)):
                        return read
    return _without(text, ["NULL"])


def _without(text: pa.Array, markers: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(markers, TEXT)), None, text)


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds <= {pa.int64(), pa.float32(), pa.float64()}:
        return pa.float64()
    if all(map(is_date, kinds)):
        zoned = any(getattr(kind, "tz", None) for kind in kinds)
        return pa.timestamp("us", "UTC" if zoned else None)
    if all(map(is_list, kinds)):
        item = _common_type({kind.value_type for kind in kinds} - {pa.null()})
        return pa.list_(pa.string() if item == TEXT else item)
    if pa.list_(pa.string()) in kinds:
        return pa.list_(pa.string())
    return TEXT


def _convert(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if kind == TEXT:
        return pa.array(map(_text, array.to_pylist()), kind)
    if kind == pa.list_(pa.string()):
        lists = (v if v is None or isinstance(v, list) else [v] for v in array.to_pylist())
        return pa.array((items and [_text(item) for item in items] for items in lists), kind)
    return array.cast(kind, safe=False)


def _text(value: object) -> str | None:
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
