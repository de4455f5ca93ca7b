"""Write many rows, in transactions that fit the server's heap."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import neo4j
import numpy as np
import pyarrow as pa

from hetvec.connectors.database.connection import Database, TooBigError
from hetvec.connectors.database.parameters import parameter
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import Scanner

EACH_ROW = "UNWIND range(0, $batch.count - 1) AS i"
_MOST_ROWS = 100_000
_MOST_BYTES = 4 << 20


def new_properties(columns: Mapping[str, pa.Array]) -> list[str]:
    """The entries of a map of row `i`'s values, for CREATE."""
    return [f"{quote(name)}: $batch.column{at}[i]" for at, name in enumerate(columns)]


def updates(variable: str, columns: Mapping[str, pa.Array]) -> str:
    """A SET clause for row `i`, in which a null leaves the present value alone."""
    entries = (
        f"{name}: coalesce($batch.column{at}[i], {variable}.{name})"
        for at, name in enumerate(map(quote, columns))
    )
    return f"SET {variable} += {{{', '.join(entries)}}}"


def update_rows(
    scanner: Scanner,
    pattern: str,
    clauses: str,
    rows: np.ndarray,
    addresses: np.ndarray,
    columns: Mapping[str, pa.Array],
    others: Callable[[np.ndarray], dict[str, Any]] = lambda _: {},
) -> None:
    """Run `clauses` on the `x` of `pattern` that is at each row's address."""

    def parameters(batch: np.ndarray) -> dict[str, Any]:
        return {"addresses": scanner.parameter(addresses[batch]), **others(batch)}

    seek = f"MATCH {pattern} WHERE {scanner.function}(x) = $batch.addresses[i]"
    list(write_rows(scanner.database, f"{EACH_ROW} {seek} {clauses}", rows, columns, parameters))


def write_rows(
    database: Database,
    query: str,
    rows: np.ndarray,
    columns: Mapping[str, pa.Array],
    others: Callable[[np.ndarray], dict[str, Any]],
) -> Iterator[tuple[np.ndarray, list[neo4j.Record]]]:
    """Run a query on batches of `rows`, and yield each batch with its records once committed."""
    row_bytes = sum(column.nbytes // max(len(column), 1) for column in columns.values())
    size = max(1, min(_MOST_ROWS, _MOST_BYTES // (1 + row_bytes)))
    done = 0
    while done < len(rows):
        batch = rows[done : done + size]
        values = {
            f"column{at}": parameter(column.take(batch))
            for at, column in enumerate(columns.values())
        }
        try:
            records = database.write(query, batch={"count": len(batch), **values, **others(batch)})
        except TooBigError:
            if len(batch) == 1:
                raise
            size = len(batch) // 2
            continue
        done += len(batch)
        yield batch, records
