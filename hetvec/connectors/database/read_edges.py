"""Read the selected relationships, and those that a query defines."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.addresses import Positions, joined
from hetvec.connectors.database.columns import settle_columns, with_time
from hetvec.connectors.database.keys import label_test
from hetvec.connectors.database.queries import TypeQuery
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import (
    RELATIONSHIP,
    ROWS_PER_PLAN,
    Batch,
    Scan,
    Scanner,
    addresses_in,
)
from hetvec.connectors.database.selection import Selection
from hetvec.connectors.database.values import Values, by_column
from hetvec.errors import SettingsError, unknown
from hetvec.graph.graph import Edges, Relation
from hetvec.graph.hashing import hash_column, hash_text, mix

_SMALL = ROWS_PER_PLAN // 2
_SAMPLE_ROWS = 100
_MOST_CATEGORIES = 200
_LOOSE = "relationships with an end left out"


@dataclass
class Relationships:
    """One type's relationships as they were read: their ends' addresses, and their values."""

    source: np.ndarray
    target: np.ndarray
    values: dict[str, Values]
    dropped: Counter[str]


def type_readers(
    scanner: Scanner,
    selection: Selection,
    sizes: Mapping[str, int],
    conditions: Mapping[str, str],
    labels: Sequence[str],
) -> list[Callable[[], dict[str, Relationships]]]:
    """Jobs that read these types between them, longest first. Only ends with `labels` matter."""
    small = {k: size for k, size in sizes.items() if size < _SMALL and k not in conditions}
    alone = [
        partial(_read_type, scanner, selection, kind, sizes[kind], conditions.get(kind), labels)
        for kind in sorted(sizes.keys() - small.keys(), key=lambda kind: -sizes[kind])
    ]
    return [*alone, partial(_read_together, scanner, selection, small)]


def _read_together(
    scanner: Scanner, selection: Selection, sizes: Mapping[str, int]
) -> dict[str, Relationships]:
    """Types so small that planning a query for each would cost more than reading them."""
    read = {}
    for kind, batches in scanner.find_by_type(sizes, "keys(x)").items():
        present = {name for batch in batches for name in batch.group[1]}
        names = sorted(name for name in present if selection.keeps_property(kind, name))
        source, target, own = addresses_in(batches, 3)
        found, columns = scanner.values(RELATIONSHIP, own, names=names) if names else (own >= 0, [])
        rows = np.flatnonzero(found)
        values = {name: column.take(rows) for name, column in zip(names, columns, strict=True)}
        dropped = Counter({"relationships deleted during extraction": len(own) - len(rows)})
        read[kind] = Relationships(source[rows], target[rows], values, dropped)
    return read


def _read_type(
    scanner: Scanner,
    selection: Selection,
    kind: str,
    total: int,
    condition: str | None,
    labels: Sequence[str],
) -> dict[str, Relationships]:
    """The relationships of a type, of which the database has `total`."""
    arrow, size = f"-[x:{quote(kind)}]->", total
    # With the labels in the pattern, a small part of a huge database is read from its nodes.
    if ends := label_test(*labels) if labels else "":
        size = scanner.count(*(f"(:{quote(label)}){arrow}()" for label in labels))

    def grouped_by(expression: str) -> Scan:
        """Those that fail the condition come as the group None."""
        if condition:
            passes = f"WITH x AS r, a AS source, b AS target WHERE (\n{condition}\n) RETURN r"
            expression = f"CASE WHEN EXISTS {{ {passes} }} THEN {expression} END"
        return Scan(pattern, size, ["a", "b"], [expression])

    pattern, wanted = f"(a{ends}){arrow}(b{ends})", partial(selection.keeps_property, kind)
    [(sample,)] = scanner.database.read(
        f"MATCH {pattern} WITH x LIMIT {_SAMPLE_ROWS} RETURN collect(properties(x))"
    )
    batches, values = _scan_categories(
        scanner, grouped_by("properties(x)"), sample, wanted
    ) or _scan_columns(scanner, grouped_by("keys(x)"), sample, wanted)
    seen = sum(len(batch.addresses[0]) for batch in batches)
    source, target = addresses_in(_passing(batches), 2)
    dropped = Counter({"relationships that fail a condition": seen - len(source)})
    if ends:
        dropped[_LOOSE] = max(total - seen, 0)
    return {kind: Relationships(source, target, values, dropped)}


def _scan_categories(
    scanner: Scanner, request: Scan, sample: list[dict[str, Any]], wanted: Callable[[str], bool]
) -> tuple[list[Batch], dict[str, Values]] | None:
    """Have each set of values sent once, if they are a few texts, such as a source or a role."""
    if not any(sample) or not _are_categories(sample, _SAMPLE_ROWS // 10):
        return None
    batches = scanner.scan(request._replace(most_groups=_MOST_CATEGORIES + 2))
    # One place more for those that fail a condition, and one to show that there are too many.
    if not _are_categories([batch.group[0] or {} for batch in batches], _MOST_CATEGORIES):
        return None
    sets = [batch.group[0] for batch in _passing(batches)]
    rows = np.repeat(np.arange(len(sets)), [len(each.addresses[0]) for each in _passing(batches)])
    names = sorted(filter(wanted, set().union(*sets)))
    return batches, {name: Values.of([x.get(name) for x in sets]).take(rows) for name in names}


def _are_categories(sets: list[dict[str, Any]], most: int) -> bool:
    # No numbers, since grouping would take 1 and 1.0 for the same.
    plain = all(isinstance(value, str | bool) for each in sets for value in each.values())
    return plain and len({frozenset(each.items()) for each in sets}) <= most


def _scan_columns(
    scanner: Scanner, request: Scan, sample: list[dict[str, Any]], wanted: Callable[[str], bool]
) -> tuple[list[Batch], dict[str, Values]]:
    """Scan for the properties that the sample has, and again only if the rest show others."""
    names: list[str] = []
    seen = set(filter(wanted, set().union(*sample)))
    while True:
        names = sorted(seen.union(names))
        sampled = sum(Values.of([each.get(name) for each in sample]).nbytes for name in names)
        batches = scanner.scan(
            request._replace(
                expressions=[f"x.{quote(name)}" for name in names],
                row_bytes=len(names) + sampled // max(len(sample), 1),
            )
        )
        seen = {name for batch in _passing(batches) for name in batch.group[0] if wanted(name)}
        if seen.issubset(names):
            columns = by_column([batch.values for batch in _passing(batches)], len(names))
            return batches, dict(zip(names, columns, strict=True))


def _passing(batches: list[Batch]) -> list[Batch]:
    return [batch for batch in batches if batch.group != [None]]


def read_query(scanner: Scanner, query: TypeQuery) -> dict[str, Relationships]:
    """A relationship for each row of a query; columns beside its ends become properties."""
    (source, target), values, empty = query.run(scanner)
    dropped = Counter({"query rows with a null end": empty})
    return {query.name: Relationships(source, target, values, dropped)}


class EdgeSorter:
    """Turns relationships into relations between types, in an order that content alone decides."""

    def __init__(self, addresses: Mapping[str, np.ndarray]) -> None:
        self._labels = list(addresses)
        self._starts = np.cumsum([0, *map(len, addresses.values())])
        self._positions = Positions(joined(list(addresses.values())))

    def relations(self, kind: str, read: Relationships, time: str | None) -> dict[Relation, Edges]:
        if time and time not in read.values:
            raise SettingsError(f"In time: {unknown(f'property of {kind}', time, read.values)}")
        source, target = self._positions.of(read.source), self._positions.of(read.target)
        pairs = source.astype(np.int64) << 32 | target
        # An end that was not read makes its pair negative, which sorts before every label.
        read.dropped[_LOOSE] += int(np.sum(pairs < 0))
        rows = np.argsort(pairs) if read.values else None
        pairs = np.sort(pairs) if rows is None else pairs[rows]
        relations = {}
        for relation, places, edges in self._split(kind, pairs):
            if rows is not None:
                values = {name: column.take(rows[places]) for name, column in read.values.items()}
                columns = settle_columns(values, read.dropped)
                if time in columns:
                    columns = with_time(columns, kind, time)
                order = _parallel_edge_order(pairs[places], columns)
                columns = {name: column.take(order) for name, column in columns.items()}
                edges = Edges(edges.source, edges.target, columns)
            relations[relation] = edges
        return relations

    def _split(self, kind: str, pairs: np.ndarray) -> Iterator[tuple[Relation, np.ndarray, Edges]]:
        bounds = np.searchsorted(pairs, self._starts << 32)
        for at in np.flatnonzero(np.diff(bounds)):
            block = pairs[bounds[at] : bounds[at + 1]]
            source, target = (block >> 32).astype(np.int32), block.astype(np.int32)
            first, last = np.searchsorted(self._starts, [target.min(), target.max()], "right") - 1
            for to in range(first, last + 1):
                low, high = self._starts[to : to + 2].tolist()
                chosen = np.flatnonzero((target >= low) & (target < high))
                if len(chosen):
                    edges = Edges(source[chosen] - int(self._starts[at]), target[chosen] - low)
                    relation = Relation(self._labels[at], kind, self._labels[to])
                    yield relation, chosen + bounds[at], edges


def _parallel_edge_order(pairs: np.ndarray, columns: Mapping[str, pa.Array]) -> np.ndarray:
    """Orders the edges that share both ends by their properties, and moves no other."""
    order = np.arange(len(pairs))
    same = pairs[1:] == pairs[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    hashes = np.zeros(len(tied), np.uint64)
    for name, column in columns.items():
        hashes += mix(hash_column(column.take(tied)) ^ hash_text(name))
    order[tied] = tied[np.lexsort((hashes, pairs[tied]))]
    return order
