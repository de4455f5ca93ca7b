"""Waiting out what passes: a lock, a deadlock, another publisher, a server's restart."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import TypeVar

from neo4j.exceptions import DriverError, IncompleteCommit, Neo4jError

from hetvec.connectors.database.connection import QueryError, TooBigError
from hetvec.errors import DatabaseError, PublishError

# Longer than a dead publisher's lease, and than a server's recovery after heavy writes.
PATIENCE_SECONDS = 90.0
# The longest that we wait for a lock while the user's queries may be queueing behind us.
LOCK_SECONDS = 2.0

T = TypeVar("T")


class Blocked(PublishError):
    """Someone else holds what we need, for now."""


class Backoff:
    """Pauses that grow, until nothing has worked for `PATIENCE_SECONDS`."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._pause = 0.05

    def after(self, error: DatabaseError | PublishError) -> None:
        """Pause before another try, or raise if `error` will not pass or has lasted too long."""
        self._since = self._since or time.monotonic()
        if not _passes(error) or time.monotonic() - self._since > PATIENCE_SECONDS:
            raise error
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, LOCK_SECONDS)


def persist(action: Callable[[], T]) -> T:
    """Repeat `action`, which must be safe to repeat, until it works or patience runs out."""
    backoff = Backoff()
    while True:
        try:
            return action()
        except (DatabaseError, Blocked) as error:
            backoff.after(error)


def was_stopped(error: Exception) -> bool:
    """Whether the server ended the transaction: it timed out, or was terminated."""
    endings = ("TransactionTimedOut", "LockClientStopped", "Terminated", "LockAcquisitionTimeout")
    return isinstance(error, QueryError) and any(ending in error.code for ending in endings)


@contextmanager
def meanwhile(query: Callable[[], object], seconds: float) -> Iterator[None]:
    """Run `query` every so many `seconds` for as long as the block does."""
    done = Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(DatabaseError):
                query()

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        # A driver must not be closed while a query is being sent.
        thread.join()


def _passes(error: Exception) -> bool:
    if isinstance(error, Blocked | TooBigError) or was_stopped(error):
        return True
    # A node was deleted while we waited for its lock.
    if isinstance(error, QueryError) and error.code.endswith("EntityNotFound"):
        return True
    cause = error.__cause__
    # The server went away during a commit, which may have happened. Our writes are safe to repeat.
    if isinstance(cause, IncompleteCommit):
        return True
    return isinstance(cause, Neo4jError | DriverError) and cause.is_retryable()
