"""Addresses: the int64 numbers that stand for nodes and relationships during one read or load."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import neo4j
import numpy as np

from hetvec.connectors.database.connection import Database
from hetvec.progress import progress

_LOAD = {"hetvec": "load"}


@contextmanager
def stable_addresses(database: Database) -> Iterator[None]:
    """Keep Neo4j from giving a deleted node's id to a new one while the block runs.

    It reuses an id only once every transaction older than the delete has ended, so one that stays
    open, and holds no lock, is enough.
    """
    with _open_transaction(database, neo4j.READ_ACCESS) as transaction:
        transaction.run("RETURN 1").consume()
        yield


@contextmanager
def sole_load(database: Database) -> Iterator[None]:
    """As `stable_addresses`, once no other load runs: both would create what both found missing.

    A load announces itself by its transaction before it looks for others, so of two that start
    together at least one sees the other. Nothing is written, and a killed load leaves no lock.
    """
    loads = (
        "SHOW TRANSACTIONS YIELD database, metaData "
        "WHERE database = $name AND metaData = $load RETURN count(*)"
    )
    while True:
        # In a cluster, writers all meet on one server.
        with _open_transaction(database, neo4j.WRITE_ACCESS, _LOAD) as transaction:
            if transaction.run(loads, name=database.name, load=_LOAD).value()[0] <= 1:
                yield
                return
        with progress("Waiting for another load"):
            time.sleep(random.uniform(0.1, 1))


@contextmanager
def _open_transaction(
    database: Database, mode: str, metadata: dict[str, str] | None = None
) -> Iterator[neo4j.Transaction]:
    with database.session(default_access_mode=mode) as session:
        transaction = session.begin_transaction(metadata)
        try:
            yield transaction
        finally:
            # A server may end an idle transaction itself.
            with suppress(neo4j.exceptions.Neo4jError, neo4j.exceptions.DriverError):
                transaction.close()


def joined(addresses: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int64), *addresses])


class Positions:
    """Where each address stands in a list."""

    def __init__(self, addresses: np.ndarray) -> None:
        # Pages of the table that no address touches take no memory.
        self._table = np.zeros(addresses.max(initial=0) + 2, np.int32)
        self._table[addresses] = np.arange(1, len(addresses) + 1)

    def of(self, addresses: np.ndarray) -> np.ndarray:
        """-1 for an address that the list lacks."""
        return self._table.take(addresses, mode="clip") - 1
