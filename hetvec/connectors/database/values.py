"""A property's values, which Neo4j lets differ in type from node to node, as Arrow arrays."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from neo4j import time

TEXT = pa.large_string()
_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: TEXT}
_SECONDS_PER_DAY = 24 * 3600
_DAYS_PER_MONTH = 365.2425 / 12


@dataclass(frozen=True)
class Values:
    """One array of the full length for each type that occurs, null where the type is another."""

    parts: dict[pa.DataType, pa.Array]
    length: int

    @classmethod
    def of(cls, values: list[Any]) -> Values:
        """From what the driver returned."""
        classes = set(map(type, values)) - {type(None)}
        if len(classes) == 1 and (kind := _PLAIN.get(*classes)):
            return cls({kind: pa.array(values, kind)}, len(values))
        natives = [_native(value) for value in values]
        shapes = [_shape(value) for value in natives]
        parts: dict[pa.DataType, pa.Array] = {}
        for shape in set(shapes) - {None}:
            only = [v if s == shape else None for v, s in zip(natives, shapes, strict=True)]
            part = _array(only)
            parts[part.type] = part.fill_null(parts[part.type]) if part.type in parts else part
        return cls(parts, len(values))

    @classmethod
    def joined(cls, pieces: Sequence[Values]) -> Values:
        kinds = {kind for piece in pieces for kind in piece.parts}
        parts = {kind: pa.concat_arrays([piece.part(kind) for piece in pieces]) for kind in kinds}
        return cls(parts, sum(piece.length for piece in pieces))

    def part(self, kind: pa.DataType) -> pa.Array:
        return self.parts[kind] if kind in self.parts else pa.nulls(self.length, kind)

    def take(self, rows: np.ndarray | pa.Array) -> Values:
        taken = (part.take(rows) for part in self.parts.values())
        return Values({part.type: part for part in taken if part.null_count < len(part)}, len(rows))

    def present(self) -> np.ndarray:
        found = np.zeros(self.length, bool)
        for part in self.parts.values():
            found |= part.is_valid().to_numpy(zero_copy_only=False)
        return found

    def to_list(self) -> list[Any]:
        merged: list[Any] = [None] * self.length
        for part in self.parts.values():
            merged = [b if a is None else a for a, b in zip(merged, part.to_pylist(), strict=True)]
        return merged

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts.values())


def by_column(pieces: Sequence[Sequence[Values]], width: int) -> list[Values]:
    """Join pieces of a table that each hold `width` columns."""
    return [Values.joined([piece[at] for piece in pieces]) for at in range(width)]


class _Unreadable:
    """A value that Python cannot hold, such as a date in year 0."""


# The type of the part that marks such values, so that they are counted and not just lost.
UNREADABLE = pa.int8()


def _date_time(value: time.DateTime) -> Any:
    native = value.to_native()
    return native.astimezone(datetime.UTC) if native.tzinfo else native


def _seconds(value: time.Duration) -> float:
    days = value.months * _DAYS_PER_MONTH + value.days
    return days * _SECONDS_PER_DAY + value.seconds + value.nanoseconds / 1e9


@cache
def _conversions() -> list[tuple[type, Callable[[Any], Any]]]:
    # Imported here, since commands that read files use this module and need no driver.
    from neo4j import spatial, time, vector

    return [
        (time.Date, time.Date.to_native),
        (time.DateTime, _date_time),
        (time.Time, time.Time.iso_format),
        (time.Duration, _seconds),
        # What a load is about to store must compare equal to what it stored before.
        (datetime.date, lambda value: value),
        (datetime.time, lambda value: time.Time.from_native(value).iso_format()),
        (datetime.timedelta, datetime.timedelta.total_seconds),
        (spatial.Point, list),
        (vector.Vector, vector.Vector.to_native),
        (bytes, bytes),
        (bytearray, bytes),
    ]


def _native(value: Any) -> Any:
    if value is None or type(value) in _PLAIN:
        return value
    if type(value) is list:
        if not value or type(value[0]) in _PLAIN:
            return value
        items = [_native(item) for item in value]
        return next((item for item in items if isinstance(item, _Unreadable)), items)
    if type(value).__name__ == "BrokenHydrationObject":
        return _Unreadable()
    try:
        return next((way for kind, way in _conversions() if isinstance(value, kind)), str)(value)
    except (ValueError, OverflowError):
        return _Unreadable()


def _shape(value: Any) -> Any:
    """Values of one shape fit one Arrow array. A stored list's items are all of one type."""
    if type(value) is list:
        return list, _shape(value[0]) if value else None
    return None if value is None else (type(value), getattr(value, "tzinfo", None))


def _array(values: list[Any]) -> pa.Array:
    if any(isinstance(value, _Unreadable) for value in values):
        return pa.array([None if value is None else 1 for value in values], UNREADABLE)
    try:
        array = pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Only a query can return a list of mixed types.
        array = pa.array([None if value is None else str(value) for value in values])
    if array.type == pa.list_(pa.float64()):
        # Vectors are mostly stored with 32 bits, and are the bulk of a graph that has them.
        wide = array.values.to_numpy(zero_copy_only=False)
        with np.errstate(over="ignore"):
            if np.array_equal(wide, wide.astype(np.float32), equal_nan=True):
                return array.cast(pa.list_(pa.float32()))
    return array.cast(TEXT) if array.type == pa.string() else array
