"""Many rows as short transactions, whose size follows what the server can take."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from neo4j import Record

from hetvec.connectors.database.connection import TooBigError
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.patience import Backoff, Blocked, was_stopped
from hetvec.errors import DatabaseError
from hetvec.progress import progress

BATCH_ROWS = 5000


def write_batches(
    lease: Lease,
    title: str,
    statement: str,
    count: int,
    parameters: Callable[[slice], dict[str, Any]],
    largest: int = BATCH_ROWS,
    writers: int = 2,
) -> int:
    """Run `statement` over `count` rows, and add up the one number that it returns.

    It must be safe to repeat. A batch that outgrows the heap, or that meets a node that someone
    has locked, is rolled back and goes to the end of the queue, to be tried in smaller pieces.
    """
    queue = deque([range(count)] if count else [])
    running: dict[Future[list[Record]], range] = {}
    size, total, backoff = largest, 0, Backoff()
    with progress(title, count) as advance, ThreadPoolExecutor(writers) as pool:
        while queue or running:
            while queue and len(running) < writers:
                rows = queue.popleft()
                if len(rows) > size:
                    queue.appendleft(rows[size:])
                    rows = rows[:size]
                values = parameters(slice(rows.start, rows.stop))
                running[pool.submit(lease.write, statement, values)] = rows
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                rows = running.pop(future)
                try:
                    total += future.result()[0][0]
                except DatabaseError as error:
                    if isinstance(error, TooBigError) or was_stopped(error):
                        size = max(1, len(rows) // 4)
                    queue.append(rows)
                    backoff.after(_locked(title) if was_stopped(error) else error)
                else:
                    size = min(largest, size + size // 8 + 1)
                    backoff.reset()
                    advance(len(rows))
    return total


def _locked(title: str) -> Blocked:
    return Blocked(
        f"{title} stopped, because a long transaction has locked some of the nodes. Try again "
        "when it has ended; SHOW TRANSACTIONS lists it."
    )
