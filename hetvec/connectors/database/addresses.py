"""Addresses: the int64 numbers that stand for nodes and relationships during one read or load."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import neo4j
import numpy as np

from hetvec.connectors.database.connection import Database


@contextmanager
def stable_addresses(database: Database) -> Iterator[None]:
    """Keep Neo4j from giving a deleted node's id to a new one while the block runs.

    It reuses an id only once every transaction older than the delete has ended, so one that stays
    open, and holds no lock, is enough.
    """
    with database.session(default_access_mode=neo4j.READ_ACCESS) as session:
        transaction = session.begin_transaction()
        transaction.run("RETURN 1").consume()
        try:
            yield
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
