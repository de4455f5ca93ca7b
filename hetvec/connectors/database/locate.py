"""Find a graph's nodes in the database: by key, or else by element id and fingerprint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.fingerprints import entries_of, has_twin, take_prints
from hetvec.connectors.database.keys import (
    UNLABELLED,
    encode_ids,
    key_values,
    node_pattern,
    stored_labels,
)
from hetvec.connectors.database.ownership import Ownership
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import (
    NODE,
    ROWS_PER_PLAN,
    Batch,
    Scan,
    Scanner,
    addresses_in,
    open_scanner,
)
from hetvec.connectors.database.values import by_column
from hetvec.graph.graph import Nodes
from hetvec.models.parallel import in_parallel

MISSING, AMBIGUOUS = -1, -2
# Up to this many nodes are looked up by value; for more, reading the label's keys is quicker.
_FEW = 5_000
_KEY_BYTES = 64
_ELEMENT_IDS_PER_QUERY = 50_000


@dataclass(frozen=True, eq=False)
class Located:
    """For each row of `nodes`, its node's address, or `MISSING` or `AMBIGUOUS`.

    Each node has one of `labels`.
    """

    scanner: Scanner
    labels: tuple[str, ...]
    nodes: Nodes
    addresses: np.ndarray
    entries: pa.Array | None = None

    @property
    def rows(self) -> np.ndarray:
        """The rows that were found."""
        return np.flatnonzero(self.addresses >= 0)

    @property
    def missing(self) -> int:
        return int(np.sum(self.addresses == MISSING))

    @property
    def ambiguous(self) -> int:
        """How many rows have a key that several nodes share."""
        return int(np.sum(self.addresses == AMBIGUOUS))

    def match(self, variable: str) -> str:
        """A MATCH clause for entry `i` of `$batch`, which checks that it is still that node."""
        own = f"$batch.{variable}"
        checks = [_has_label(variable, f"{own}_labels")]
        checks += [
            f"{variable}[{own}_names[{at}]] = {own}_key{at}[i]"
            for at in range(len(self.nodes.key.properties))
        ]
        if self.entries is not None:
            checks.append(f"all(entry IN {own}_entries[i] WHERE entry IN {entries_of(variable)})")
        address = f"{self.scanner.function}({variable}) = {own}_address[i]"
        return f"MATCH ({variable}) WHERE {address} AND {' AND '.join(checks)}"

    def parameters(self, variable: str, rows: np.ndarray) -> dict[str, Any]:
        """What `match` needs in `$batch`, for rows that were found."""
        batch = {
            f"{variable}_address": self.scanner.parameter(self.addresses[rows]),
            f"{variable}_labels": _required(self.labels),
            f"{variable}_names": list(self.nodes.key.properties),
        }
        if self.entries is not None:
            return {**batch, f"{variable}_entries": self.entries.take(rows).to_pylist()}
        columns = key_values(self.nodes.key, self.nodes.ids.take(rows))
        return batch | {f"{variable}_key{at}": column for at, column in enumerate(columns)}


def locate(source: Database | Scanner, label: str, nodes: Nodes) -> Located:
    """Match one label's nodes to the database's, without writing. No index is needed."""
    scanner = source if isinstance(source, Scanner) else open_scanner(source)
    find = _by_key if nodes.key.properties else _by_fingerprint
    return find(scanner, stored_labels({label: nodes}), nodes)


def locate_all(scanner: Scanner, types: Mapping[str, Nodes]) -> list[Located]:
    """`locate` for each type. In a small database, one scan serves all."""
    keyed = [nodes for nodes in types.values() if nodes.key.properties]
    names = sorted({name for nodes in keyed for name in nodes.key.properties})
    size = scanner.count(NODE) if len(keyed) > 1 else None
    # On its own, each type would cost two plans.
    if not size or size * len(names) > 2 * ROWS_PER_PLAN * len(keyed):
        return list(in_parallel(lambda each: locate(scanner, *each), types.items(), 2))
    properties = [f"x.{quote(name)}" for name in names]
    batches = scanner.scan(Scan(NODE, size, groups=["labels(x)"], expressions=properties))

    def among_all(label: str, nodes: Nodes) -> Located:
        labels = stored_labels({label: nodes})
        own = [
            batch._replace(values=[batch.values[names.index(x)] for x in nodes.key.properties])
            for batch in batches
            if UNLABELLED in labels or set(labels).intersection(batch.group[0])
        ]
        return Located(scanner, labels, nodes, _matched(nodes, own))

    return [
        among_all(label, nodes) if nodes.key.properties else locate(scanner, label, nodes)
        for label, nodes in types.items()
    ]


def _has_label(variable: str, wanted: str) -> str:
    return f"({wanted} = [] OR any(label IN labels({variable}) WHERE label IN {wanted}))"


def _required(labels: tuple[str, ...]) -> list[str]:
    return [] if UNLABELLED in labels else list(labels)


def _by_key(scanner: Scanner, labels: tuple[str, ...], nodes: Nodes) -> Located:
    key, pattern = nodes.key, node_pattern("x", *labels)
    properties = [f"x.{quote(name)}" for name in key.properties]
    size = scanner.count(*(node_pattern("x", label) for label in labels))
    request = Scan(pattern, size, expressions=properties, row_bytes=_KEY_BYTES)
    if len(nodes) <= min(_FEW, size // 4):
        wanted = {"wanted": key_values(key, nodes.ids)[0]}
        request = request._replace(
            size=len(nodes), where=f"{properties[0]} IN $wanted", parameters=wanted
        )
    return Located(scanner, labels, nodes, _matched(nodes, scanner.scan(request)))


def _matched(nodes: Nodes, batches: Sequence[Batch]) -> np.ndarray:
    """Each node's address, given the addresses and key values of all that could be it."""
    [candidates] = addresses_in(batches, 1)
    columns = by_column([batch.values for batch in batches], len(nodes.key.properties))
    rows = nodes.rows_of(encode_ids(nodes.key, columns))
    addresses = np.full(len(nodes), MISSING)
    addresses[rows[rows >= 0]] = candidates[rows >= 0]
    addresses[np.bincount(rows[rows >= 0], minlength=len(nodes)) > 1] = AMBIGUOUS
    return addresses


def _by_fingerprint(scanner: Scanner, labels: tuple[str, ...], nodes: Nodes) -> Located:
    addresses = np.full(len(nodes), MISSING)
    for start in range(0, len(nodes), _ELEMENT_IDS_PER_QUERY):
        ids = nodes.ids[start : start + _ELEMENT_IDS_PER_QUERY]
        [(rows, returned)] = scanner.database.read(
            "UNWIND range(0, size($batch.ids) - 1) AS row MATCH (x) "
            f"WHERE elementId(x) = $batch.ids[row] AND {_has_label('x', '$batch.labels')} "
            f"RETURN collect(row), collect({scanner.function}(x))",
            batch={"ids": ids.to_pylist(), "labels": _required(labels)},
        )
        addresses[start + np.array(rows, np.int64)] = scanner.addresses(returned)
    found = np.flatnonzero(addresses >= 0)
    known = nodes.fingerprints if nodes.fingerprints is not None else pa.repeat("", len(nodes))
    expected = known.take(found)
    now = take_prints(
        scanner, Ownership.read(scanner.database), addresses[found], has_twin(expected)
    )
    same = pc.equal(now.fingerprints, expected).to_numpy(zero_copy_only=False) & now.found
    addresses[found[~same]] = MISSING
    places = np.zeros(len(nodes), np.int64)
    places[found] = np.arange(len(found))
    entries = now.entries.take(pa.array(places, mask=addresses < 0))
    return Located(scanner, labels, nodes, addresses, entries)
