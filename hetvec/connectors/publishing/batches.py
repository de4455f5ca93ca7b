"""Many rows as short transactions, whose size follows what the server can take."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from hetvec.connectors.database.connection import Database, TooBigError
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.patience import Backoff, Blocked, was_stopped
from hetvec.errors import DatabaseError
from hetvec.progress import progress

BATCH_ROWS = 5000


class Rows(NamedTuple):
    """A statement that is safe to repeat and returns one number, and its `$batch` by rows."""

    statement: str
    size: int
    parameters: Callable[[slice], dict[str, Any]]


def write_batches(lease: Lease, title: str, work: Sequence[Rows], largest: int = BATCH_ROWS) -> int:
    """Run each statement over its rows, and add up what they return.

    A batch that outgrows the heap, or that meets a node that someone has locked, is rolled back
    and goes to the end of the queue, to be tried in smaller pieces.
    """
    # Two keep both client and server busy, but writers of relationships deadlock on their hubs.
    writers = 1 if lease.kind == "links" else 2
    queue = deque((rows, range(rows.size)) for rows in work if rows.size)
    running: dict[Future[int], tuple[Rows, range]] = {}
    size, total, backoff = largest, 0, Backoff()
    with (
        progress(title, sum(rows.size for rows in work)) as advance,
        ThreadPoolExecutor(writers) as pool,
    ):
        while queue or running:
            while queue and len(running) < writers:
                rows, batch = queue.popleft()
                if len(batch) > size:
                    queue.appendleft((rows, batch[size:]))
                    batch = batch[:size]
                values = rows.parameters(slice(batch.start, batch.stop))
                running[pool.submit(lease.write, rows.statement, values)] = rows, batch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                rows, batch = running.pop(future)
                try:
                    total += future.result()
                except DatabaseError as error:
                    if isinstance(error, TooBigError) or was_stopped(error):
                        size = max(1, len(batch) // 4)
                    queue.append((rows, batch))
                    backoff.after(_locked(title) if was_stopped(error) else error)
                else:
                    size = min(largest, size + size // 8 + 1)
                    backoff.reset()
                    advance(len(batch))
    return total


def read_batches(database: Database, work: Sequence[Rows]) -> int:
    """As `write_batches`, for statements that only count."""
    return sum(
        database.read(rows.statement, batch=rows.parameters(slice(at, at + BATCH_ROWS)))[0][0]
        for rows in work
        for at in range(0, rows.size, BATCH_ROWS)
    )


def _locked(title: str) -> Blocked:
    return Blocked(
        f"{title} stopped, because a long transaction has locked some of the nodes. Try again "
        "when it has ended; SHOW TRANSACTIONS lists it."
    )
