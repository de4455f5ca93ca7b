"""Run `nogil` numba kernels on plain threads.

Numba's own thread pool aborts when two Python threads enter it, dies in a forked child and
resets torch's thread count. Plain threads have none of those faults, and Ctrl-C gets through
between two jobs.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hetvec.models.threads import thread_count

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


def in_parallel(
    work: Callable[[JobT], ResultT], jobs: Iterable[JobT], threads: int | None = None
) -> Iterator[ResultT]:
    """Yield `work(job)` for each job, in order. An error or Ctrl-C cancels the jobs not begun."""
    pool = ThreadPoolExecutor(threads or thread_count())
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
