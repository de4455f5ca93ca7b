"""Read many nodes or relationships quickly.

The driver's cost is per record, so every query here returns few records that hold long lists.
The server's is per query text, which it must plan, so names are parameters where they can be.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import neo4j
import numpy as np

from hetvec.connectors.database.addresses import joined
from hetvec.connectors.database.connection import Database, QueryError, TooBigError
from hetvec.connectors.database.parameters import Column
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.values import Values, by_column
from hetvec.models.parallel import in_parallel
from hetvec.models.threads import thread_count

NODE, RELATIONSHIP = "(x)", "()-[x]->()"
# The server scans about this many rows in the time that it takes to plan a query.
ROWS_PER_PLAN = 15_000

# One scan is about three times as fast as seeking the same ids, but holds them all in the heap.
_BYTES_IN_ONE_SCAN = 100 << 20
_BYTES_PER_ADDRESS = 16
_ROWS_PER_CHUNK = 50_000
_BYTES_PER_CHUNK = 4 << 20
_SAMPLE_ROWS = 200
_MOST_SESSIONS = 4
_ATTEMPTS = 5
_PACKING = 1 << 32
_ID_PROBE = "RETURN id(null)"


class Scan(NamedTuple):
    """A request for the addresses of `variables` in the matches of `pattern`, split by `groups`.

    The pattern binds `x` once a match, and has about `size` of them. `expressions` are read in the
    same pass, and take about `row_bytes` a match. Groups beyond `most_groups` may be left out.
    """

    pattern: str
    size: int
    variables: Sequence[str] = ("x",)
    groups: Sequence[str] = ()
    where: str = "true"
    parameters: Mapping[str, Any] = {}
    expressions: Sequence[str] = ()
    row_bytes: int = 0
    most_groups: int | None = None


class Batch(NamedTuple):
    group: list[Any]
    addresses: list[np.ndarray]
    values: list[Values]


def addresses_in(batches: Sequence[Batch], count: int) -> list[np.ndarray]:
    """The addresses of the first `count` variables, each joined across the batches."""
    return [joined([batch.addresses[at] for batch in batches]) for at in range(count)]


class Scanner:
    """Reads by internal id. An *address* is an int64 that stands for one node or relationship."""

    function = "id"

    def __init__(self, database: Database) -> None:
        self.database = database
        # More sessions would gain little, and crowd out the server's own users.
        self.threads = min(thread_count(), _MOST_SESSIONS)
        self._sessions = threading.Semaphore(self.threads)
        self._packs = True
        self._cancelled = False

    def addresses(self, returned: Sequence[Any]) -> np.ndarray:
        """The addresses for what `function` returned."""
        return np.fromiter(returned, np.int64, len(returned))

    def parameter(self, addresses: np.ndarray) -> Any:
        """A query parameter to compare with `function`."""
        return Column(addresses.tolist())

    def cancel(self) -> None:
        """Make the threads that still read give up at their next query."""
        self._cancelled = True

    def count(self, *patterns: str) -> int:
        """The matches of all the patterns, which should be ones that Neo4j keeps counts of."""
        return sum(self._counts(patterns))

    def type_sizes(self, types: Sequence[str]) -> dict[str, int]:
        if self.count(RELATIONSHIP) > ROWS_PER_PLAN * len(types):
            counts = self._counts([f"()-[:{quote(kind)}]->()" for kind in types])
            return dict(zip(types, counts, strict=True))
        rows = self._read(f"MATCH {RELATIONSHIP} RETURN type(x), count(*)")
        counted = {row[0]: row[1] for row in rows}
        return {kind: counted.get(kind, 0) for kind in types}

    def scan(self, request: Scan) -> list[Batch]:
        """A group may come in several batches."""
        row_bytes = _BYTES_PER_ADDRESS + request.row_bytes
        if request.size * row_bytes <= _BYTES_IN_ONE_SCAN:
            with suppress(TooBigError):
                return self._collect(request, "", "true")
        [(first, last)] = self._read(f"MATCH {request.pattern} RETURN min(id(x)), max(id(x))")
        width = max(1, _BYTES_PER_CHUNK // row_bytes)
        starts = range(first or 0, (last or 0) + 1, width)
        windows = in_parallel(
            lambda start: self._window(request, start, width), starts, self.threads
        )
        return [batch for batches in windows for batch in batches]

    def find(self, request: Scan) -> np.ndarray:
        """The addresses of `x`."""
        return addresses_in(self.scan(request), 1)[0]

    def find_by_type(self, sizes: Mapping[str, int], *groups: str) -> dict[str, list[Batch]]:
        """The addresses of these types' sources, targets and relationships, in one scan."""
        pattern = f"(a)-[x:{'|'.join(map(quote, sizes))}]->(b)"
        request = Scan(pattern, sum(sizes.values()), ["a", "b", "x"], ["type(x)", *groups])
        by_type = defaultdict(list)
        for batch in self.scan(request) if sizes else ():
            by_type[batch.group[0]].append(batch)
        return by_type

    def values(
        self,
        pattern: str,
        addresses: np.ndarray,
        expressions: Sequence[str] = (),
        names: Sequence[str] = (),
        **parameters: Any,
    ) -> tuple[np.ndarray, list[Values]]:
        """Which addresses still exist, and row for row each expression of `x`, then each property.

        The expressions find `parameters` in `$batch`.
        """
        if not len(addresses):
            return np.zeros(0, bool), [Values.of([]) for _ in (*expressions, *names)]
        lists = ", ".join(f"[x IN found | {expression}]" for expression in expressions)
        query = (
            f"UNWIND range(0, size($batch.addresses) - 1) AS row MATCH {pattern} "
            f"WHERE {self.function}(x) = $batch.addresses[row] "
            "WITH collect(row) AS rows, collect(x) AS found "
            f"RETURN rows, [{lists}] + [name IN $batch.names | [x IN found | x[name]]]"
        )

        def read(chunk: np.ndarray) -> tuple[np.ndarray, list[Values]]:
            batch = {"addresses": self.parameter(chunk), "names": names, **parameters}
            try:
                [(rows, columns)] = self._read(query, batch=batch)
            except TooBigError:
                if len(chunk) == 1:
                    raise
                return _end_to_end([read(half) for half in np.array_split(chunk, 2)])
            places = np.full(len(chunk), -1)
            places[rows] = np.arange(len(rows))
            if not np.array_equal(places, np.arange(len(chunk))):
                columns = [[None if at < 0 else column[at] for at in places] for column in columns]
            return places >= 0, [Values.of(column) for column in columns]

        if len(addresses) <= 5 * _SAMPLE_ROWS:
            return read(addresses)
        sample = read(addresses[:: len(addresses) // _SAMPLE_ROWS])
        row_bytes = 1 + sum(column.nbytes for column in sample[1]) // len(sample[0])
        rows = int(np.clip(_BYTES_PER_CHUNK // row_bytes, 1, _ROWS_PER_CHUNK))
        chunks = (addresses[start : start + rows] for start in range(0, len(addresses), rows))
        return _end_to_end(list(in_parallel(read, chunks, self.threads)))

    def stream(self, query: str, **parameters: Any) -> Iterator[list[neo4j.Record]]:
        """A read-only query's records, some at a time."""
        options = {"default_access_mode": neo4j.READ_ACCESS, "fetch_size": _ROWS_PER_CHUNK}
        with self.database.session(**options) as session, session.begin_transaction() as reading:
            records = iter(reading.run(query, parameters))
            while some := list(islice(records, _ROWS_PER_CHUNK)):
                yield some

    def _counts(self, patterns: Sequence[str]) -> list[int]:
        return self._read(f"RETURN [{', '.join(f'COUNT {{ {x} }}' for x in patterns)}]")[0][0]

    def _window(self, request: Scan, start: int, width: int) -> list[Batch]:
        try:
            seek = "UNWIND range($start, $start + $width - 1) AS wanted "
            return self._collect(request, seek, "id(x) = wanted", start=start, width=width)
        except TooBigError:
            if width == 1:
                raise
            half = width // 2
            lower = self._window(request, start, half)
            return lower + self._window(request, start + half, width - half)

    def _collect(self, request: Scan, before: str, seek: str, **parameters: Any) -> list[Batch]:
        listed = [f"id({name})" for name in request.variables]
        if packed := self._packs and len(listed) > 1:
            # Two ids in one number halve the garbage on both sides. Cypher refuses to overflow,
            # which is how an id too large for its half shows itself.
            listed[:2] = [f"{listed[0]} * {_PACKING} + {listed[1]} * {_PACKING} / {_PACKING}"]
        # collect() skips nulls. No property can be a map, so an empty one stands in.
        values = [f"coalesce({expression}, {{}})" for expression in request.expressions]
        returned = [*request.groups, *(f"collect({item})" for item in listed + values)]
        limit = f" LIMIT {request.most_groups}" if request.most_groups else ""
        try:
            records = self._read(
                f"{before}MATCH {request.pattern} WHERE {seek} AND {request.where} "
                f"RETURN {', '.join(returned)}{limit}",
                **request.parameters,
                **parameters,
            )
        except QueryError as error:
            if not (packed and error.code.endswith("ArithmeticError")):
                raise
            self._packs = False
            return self._collect(request, before, seek, **parameters)
        batches = []
        for record in records:
            fields = iter(record)
            group = list(islice(fields, len(request.groups)))
            addresses = [self.addresses(column) for column in islice(fields, len(listed))]
            if packed:
                addresses[:1] = np.divmod(addresses[0], _PACKING)
            batches.append(
                Batch(group, addresses, [Values.of(_with_nulls(each)) for each in fields])
            )
        return batches

    def _read(self, query: str, **parameters: Any) -> list[neo4j.Record]:
        with self._sessions:
            if self._cancelled:
                raise CancelledError
            # A query fails if another transaction deletes something from under it.
            for _ in range(_ATTEMPTS - 1):
                try:
                    return self.database.read(query, **parameters)
                except QueryError as error:
                    if not error.code.endswith("EntityNotFound"):
                        raise
            return self.database.read(query, **parameters)


class ElementIdScanner(Scanner):
    """The slower way, a record per match, for a server that has dropped the deprecated `id()`."""

    function = "elementId"

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._numbers: dict[str, int] = {}
        self._element_ids: list[str] = []
        self._lock = threading.Lock()

    def addresses(self, returned: Sequence[Any]) -> np.ndarray:
        with self._lock:
            for element_id in returned:
                if element_id not in self._numbers:
                    self._numbers[element_id] = len(self._element_ids)
                    self._element_ids.append(element_id)
        return np.array([self._numbers[element_id] for element_id in returned], np.int64)

    def parameter(self, addresses: np.ndarray) -> Any:
        return [self._element_ids[address] for address in addresses]

    def scan(self, request: Scan) -> list[Batch]:
        element_ids = ", ".join(f"elementId({name})" for name in request.variables)
        query = (
            f"MATCH {request.pattern} WHERE {request.where} "
            f"RETURN [{', '.join(request.groups)}], [{element_ids}], "
            f"[{', '.join(request.expressions)}]"
        )
        batches = []
        for records in self.stream(query, **request.parameters):
            by_group = defaultdict(list)
            for record in records:
                by_group[repr(record[0])].append(record)
            for alike in by_group.values():
                groups, named, values = zip(*alike, strict=True)
                addresses = [self.addresses(column) for column in zip(*named, strict=True)]
                columns = [Values.of(list(column)) for column in zip(*values, strict=True)]
                batches.append(Batch(groups[0], addresses, columns))
        return batches


def open_scanner(database: Database) -> Scanner:
    try:
        database.read(_ID_PROBE)
    except QueryError as error:
        if not error.code.endswith("SyntaxError"):
            raise
        return ElementIdScanner(database)
    return Scanner(database)


def _with_nulls(column: list[Any]) -> list[Any]:
    if dict not in set(map(type, column)):
        return column
    return [None if type(value) is dict else value for value in column]


def _end_to_end(
    chunks: list[tuple[np.ndarray, list[Values]]],
) -> tuple[np.ndarray, list[Values]]:
    found, pieces = zip(*chunks, strict=True)
    return np.concatenate(found), by_column(pieces, len(pieces[0]))
