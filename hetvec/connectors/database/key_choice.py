"""Which properties identify a label's nodes."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.columns import IDENTIFIER_WORDS
from hetvec.connectors.database.keys import encode_ids, key_type
from hetvec.connectors.database.schema import Names
from hetvec.connectors.database.values import Values
from hetvec.graph.graph import Key
from hetvec.graph.words import words


def is_own_name(label: str, name: str) -> bool:
    """Whether a property names the node itself: a Product's productName, but no shipName."""
    *before, last = words(name)
    return last in ("name", "title") and before in ([], words(label))


def key_candidates(label: str, names: Collection[str], constrained: Iterable[Names]) -> list[Names]:
    """Possible keys, best first. A property that is unique by chance, like a score, is none."""

    def rank(name: str) -> int:
        *before, last = words(name)
        if last in IDENTIFIER_WORDS:
            return 0 if name == "id" else 1 if before in ([], words(label)) else 2
        return 3 if is_own_name(label, name) else 4

    def order(key: Names) -> tuple[int, int, Names]:
        return len(key), rank(key[0]), key

    declared = sorted((key for key in constrained if set(key) <= set(names)), key=order)
    named = sorted(((name,) for name in names if rank(name) < 4), key=order)
    return list(dict.fromkeys(declared + named))


def as_key(names: Names, values: Mapping[str, Values]) -> tuple[Key, pa.Array] | str:
    """The key on these properties and the nodes' ids under it, or else why they are no key."""
    columns = [values[name] for name in names]
    for name, column in zip(names, columns, strict=True):
        if lacking := column.length - int(column.present().sum()):
            return f"{lacking:,} nodes have no {name}"
    types = [key_type(column) for column in columns]
    if None in types:
        return "only text, numbers and dates can be keys"
    key = Key(names, tuple(filter(None, types)))
    ids = encode_ids(key, columns)
    if ids.null_count or pc.any(pc.equal(ids, "")).as_py():
        return "some values are empty, NaN or infinite"
    if repeats := len(ids) - len(ids.unique()):
        return f"{repeats:,} nodes repeat another's value"
    return key, ids
