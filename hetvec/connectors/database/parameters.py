"""Arrow columns as query parameters, in forms that Neo4j can store.

Bulk queries take their lists inside one map, `$batch`. Neo4j plans a query anew for each order of
magnitude of a bare list's length, and a plan costs as much as thousands of rows.
"""

import json
from typing import Any

import pyarrow as pa

from hetvec.graph.features.conventions import is_list


class Column(list[Any]):
    """A list that is cheap to `repr`, as the driver does to each parameter, logging or not."""

    def __repr__(self) -> str:
        return f"<{len(self)} values>"


def storable(column: pa.Array) -> pa.Array:
    """The column in a type that a property can hold. What none can hold becomes JSON text."""
    kind = _storable_type(column.type)
    if pa.types.is_dictionary(column.type):
        return storable(column.dictionary_decode())
    if kind is not None and not (is_list(kind) and column.flatten().null_count):
        # Checked only for unsigned integers, whose overflow would be a different number.
        try:
            return column.cast(kind, safe=pa.types.is_unsigned_integer(column.type))
        except pa.ArrowInvalid:
            pass
    texts = (
        None if value is None else json.dumps(value, ensure_ascii=False, default=str)
        for value in column.to_pylist()
    )
    return pa.array(texts, pa.string())


def parameter(column: pa.Array) -> list[Any]:
    if is_list(column.type) and not column.null_count and _is_numeric(column.type.value_type):
        # Several times as fast as `to_pylist`, which makes an Arrow scalar of every number.
        return Column(row.tolist() for row in column.to_numpy(zero_copy_only=False))
    return Column(column.to_pylist())


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _storable_type(kind: pa.DataType) -> pa.DataType | None:
    types = pa.types
    if is_list(kind):
        item = None if is_list(kind.value_type) else _storable_type(kind.value_type)
        return None if item is None or types.is_binary(item) else pa.large_list(item)
    if types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return None
    if types.is_unsigned_integer(kind):
        return pa.int64()
    if types.is_decimal(kind) or types.is_float16(kind):
        return pa.float64()
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return kind
