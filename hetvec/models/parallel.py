"""Run `nogil` numba kernels on plain threads.

Numba's own thread pool aborts when two Python threads enter it, dies in a forked child and
resets torch's thread count. Plain threads have none of those faults, and Ctrl-C gets through
between two jobs.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from hetvec.models.threads import thread_count

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


def in_parallel(
    work: Callable[[JobT], ResultT], jobs: Iterable[JobT], threads: int | None = None
) -> Iterator[ResultT]:
    """Yield `work(job)` for each job, in order, working only a few jobs ahead of the caller.

    An error or Ctrl-C cancels the jobs not begun.
    """
    threads = threads or thread_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[ResultT]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
