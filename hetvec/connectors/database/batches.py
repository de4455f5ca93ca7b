"""Write many rows, in transactions that fit the server's heap."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import neo4j
import numpy as np
import pyarrow as pa

from hetvec.connectors.database.connection import Database, TooBigError
from hetvec.connectors.database.parameters import parameter
from hetvec.connectors.database.quoting import quote

EACH_ROW = "UNWIND range(0, $count - 1) AS i"
_MOST_ROWS = 100_000
_MOST_BYTES = 4 << 20


def assignments(variable: str, columns: Mapping[str, pa.Array], new: bool = True) -> str:
    """A SET clause for row `i`. A null leaves an existing value alone."""
    if not columns:
        return ""
    entries = []
    for at, name in enumerate(columns):
        value = f"$column{at}[i]"
        entries.append(
            f"{quote(name)}: " + (value if new else f"coalesce({value}, {variable}.{quote(name)})")
        )
    return f"SET {variable} += {{{', '.join(entries)}}}"


def write_rows(
    database: Database,
    query: str,
    rows: np.ndarray,
    columns: Mapping[str, pa.Array],
    others: Callable[[np.ndarray], dict[str, Any]] = lambda _: {},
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
            records = database.write(query, count=len(batch), **values, **others(batch))
        except TooBigError:
            if len(batch) == 1:
                raise
            size = len(batch) // 2
            continue
        done += len(batch)
        yield batch, records
