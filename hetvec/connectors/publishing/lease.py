"""One publisher at a time for each name.

Every write ends by locking the publication's node and checking the lease's token there, so a
publisher that was paused and replaced commits nothing more.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from neo4j import Query, Record, Transaction

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.ownership import NOW, publication_nodes
from hetvec.connectors.publishing.patience import LOCK_SECONDS, Blocked, meanwhile, persist
from hetvec.connectors.publishing.record import FORMAT, Kind, Publication, publication, record_of
from hetvec.connectors.publishing.schema import change_schema
from hetvec.errors import HetvecError, PublishError

LEASE_SECONDS = 20.0

_CONSTRAINT = "hetvec_publication_name"
_LOCK = "SET p.lock = true REMOVE p.lock WITH p"
_HELD = f"MATCH (p:HetvecPublication {{name: $name}}) {_LOCK} WHERE p.lease_token = $token"
_RENEW = f"{_HELD} SET p.lease_until = {NOW} + $millis, p += $changes RETURN true"


class Lease:
    """The right to write under a name. Get one from `leased`."""

    def __init__(self, database: Database, name: str, kind: Kind) -> None:
        self.database = database
        self.name = name
        self.kind = kind
        # Small enough to be exact as a float, since it also marks the vectors that we write.
        self.token = secrets.randbits(52)
        self._identity = {"name": name, "token": self.token, "millis": int(1000 * LEASE_SECONDS)}

    def record(self) -> Publication:
        return persist(lambda: record_of(self.database, self.name, self.kind))

    def save(self, record: Publication) -> None:
        def attempt() -> None:
            with self._transaction(record.stored()):
                pass

        persist(attempt)

    def write(self, statement: str, batch: dict[str, Any]) -> int:
        """Run a statement that knows `$batch` and `$token`, and returns one number."""
        with self._transaction({}) as transaction:
            return transaction.run(statement, batch=batch, token=self.token).value()[0]

    def change_schema(self, statement: str, label: str) -> None:
        # Such a transaction may not write data, so it only reads the token.
        check = "MATCH (p:HetvecPublication {name: $name, lease_token: $token}) RETURN true"
        change_schema(self.database, statement, label, lambda tx: self._require(tx, check))

    @contextmanager
    def _transaction(self, changes: dict[str, Any]) -> Iterator[Transaction]:
        """A short one, which commits with `changes` to the record only if the lease still holds."""
        with (
            self.database.session() as session,
            session.begin_transaction(timeout=LOCK_SECONDS) as transaction,
        ):
            yield transaction
            # Last, so that batches queue for this lock only to commit.
            self._require(transaction, _RENEW, changes)

    def _require(self, transaction: Transaction, check: str, changes: Any = None) -> bool:
        if not transaction.run(check, self._identity, changes=changes).single():
            raise PublishError(
                f"Another publisher took over {self.name!r} while this one was stalled, so this "
                "one stopped. `hetvec runs` shows what is published."
            )
        return True

    def _run(self, statement: str, **changes: Any) -> list[Record]:
        """One statement that commits by itself, so that no lock waits on this process."""
        with self.database.session() as session:
            query = Query(statement, timeout=LOCK_SECONDS)
            return list(session.run(query, self._identity, changes=changes))

    def _take(self) -> None:
        _ensure_constraint(self.database)
        if not self._run(
            f"""
            MERGE (p:HetvecPublication {{name: $name}})
            ON CREATE SET p += $changes
            {_LOCK} WHERE coalesce(p.lease_until, 0) < {NOW} OR p.lease_token = $token
            SET p.lease_token = $token, p.lease_until = {NOW} + $millis RETURN true
            """,
            kind=self.kind,
            state="writing",
            format=FORMAT,
        ):
            raise Blocked(
                f"Another process is publishing {self.name!r}. Try again when it has finished, "
                "or publish under another name."
            )
        # The removal of the last publication may just have taken the constraint with it.
        _ensure_constraint(self.database)

    def _release(self) -> None:
        """Give the lease up, and leave no trace where nothing is published."""
        if publication(self.database, self.name):
            self._run(_RENEW, lease_token=None, lease_until=None)
            return
        self._run(f"{_HELD} DETACH DELETE p")
        anything = "MATCH (p:HetvecPublication) RETURN true LIMIT 1"
        if not publication_nodes(self.database):
            change_schema(
                self.database,
                f"DROP CONSTRAINT {_CONSTRAINT} IF EXISTS",
                "HetvecPublication",
                lambda transaction: not transaction.run(anything).single(),
            )


@contextmanager
def leased(database: Database, name: str, kind: Kind) -> Iterator[Lease]:
    """Hold the lease on a name, waiting for its holder to finish or for its lease to lapse."""
    lease = Lease(database, name, kind)
    persist(lease._take)
    try:
        with meanwhile(lambda: lease._run(_RENEW), LEASE_SECONDS / 5):
            yield lease
    except BaseException:
        # The first error is the one to report, and a lease that is not released lapses.
        with suppress(HetvecError):
            lease._release()
        raise
    persist(lease._release)


def _ensure_constraint(database: Database) -> None:
    if all(each["name"] != _CONSTRAINT for each in database.read("SHOW CONSTRAINTS")):
        change_schema(
            database,
            f"CREATE CONSTRAINT {_CONSTRAINT} IF NOT EXISTS "
            "FOR (p:HetvecPublication) REQUIRE p.name IS UNIQUE",
            "HetvecPublication",
        )
