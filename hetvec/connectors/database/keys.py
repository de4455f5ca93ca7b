"""A node's id in a graph is its key in the database, as text. Here is the way there and back.

One property of one type gives its plain text. A composite key gives a JSON list. Under a key of
mixed types, text that could be taken for a number is quoted, so 42 is not "42".
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import chain
from typing import Any

import pyarrow as pa

from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.values import TEXT, Values
from hetvec.errors import InputError
from hetvec.graph.graph import Key, Nodes

UNLABELLED = "(no label)"
ELEMENT_IDS = Key((), ())

_TYPE_NAMES = {TEXT: "string", pa.int64(): "integer", pa.float64(): "float", pa.date32(): "date"}
_CLASSES = {"string": str, "integer": int, "float": float, "date": date}
_READERS: dict[str, Callable[[Any], Any]] = {**_CLASSES, "date": date.fromisoformat}


def database_label(label: str) -> str | None:
    """The label that a graph's nodes of this type carry in the database."""
    return None if label == UNLABELLED else label


def stored_labels(types: Mapping[str, Nodes]) -> tuple[str, ...]:
    """The labels under which the database has these types: their names, unless a query's."""
    each = (nodes.key.labels or (label,) for label, nodes in types.items())
    return tuple(dict.fromkeys(chain.from_iterable(each)))


def label_test(*labels: str) -> str:
    """The part of a node pattern that asks for any of these labels."""
    return "" if UNLABELLED in labels else ":" + "|".join(map(quote, labels))


def node_pattern(variable: str, *labels: str) -> str:
    return f"({variable}{label_test(*labels)})"


def key_type(values: Values) -> str | None:
    """The type for `Key.types`, or None if such values cannot be a key."""
    if len(values.parts) == 1:
        return _TYPE_NAMES.get(next(iter(values.parts)))
    return (
        "mixed"
        if values.parts and values.parts.keys() <= _TYPE_NAMES.keys() - {pa.date32()}
        else None
    )


def encode_ids(key: Key, columns: Sequence[Values]) -> pa.Array:
    """Nodes' ids, given each key property's values. Null where those are no such key."""
    if key.types in (("string",), ("integer",)):
        return columns[0].part(TEXT if key.types == ("string",) else pa.int64()).cast(pa.string())
    rows = zip(*(column.to_list() for column in columns), strict=True)
    return pa.array([_encode(key.types, row) for row in rows], pa.string())


def key_values(key: Key, ids: pa.Array | Sequence[str]) -> list[list[Any]]:
    """For each key property, its values as the database holds them."""
    texts = ids.to_pylist() if isinstance(ids, pa.Array) else list(ids)
    try:
        if key.types == ("mixed",):
            return [[_from_json(text) for text in texts]]
        rows = [json.loads(text) for text in texts] if len(key.types) > 1 else None
        columns = (
            [texts] if rows is None else [[row[at] for row in rows] for at in range(len(key.types))]
        )
        return [
            list(map(_READERS[kind], column)) if kind in _READERS else column
            for kind, column in zip(key.types, columns, strict=False)
        ]
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"An id does not fit the key ({', '.join(key.properties)}), whose type is "
            f"({', '.join(key.types)}): {error}. Check the id."
        ) from None


def _encode(types: Sequence[str], values: Sequence[Any]) -> str | None:
    items = [_item(kind, value) for kind, value in zip(types, values, strict=True)]
    if not items or None in items:
        return None
    if len(items) > 1:
        return json.dumps(items, ensure_ascii=False, separators=(",", ":"))
    [item] = items
    plain = types[0] != "mixed" or (isinstance(item, str) and _from_json(item) is item)
    return str(item) if plain else json.dumps(item, ensure_ascii=False)


def _item(kind: str, value: Any) -> str | int | float | None:
    fits = (str, int, float) if kind == "mixed" else (_CLASSES[kind],)
    if type(value) not in fits or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if kind == "mixed" and isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)  # Cypher holds 1.0 and 1 equal, so they must not pass for two keys.
    return value.isoformat() if kind == "date" else value


def _from_json(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if type(value) in (str, int, float) else text
