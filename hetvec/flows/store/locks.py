"""One command at a time for each thing that runs produce."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from hetvec.graph.hashing import hash_text
from hetvec.home import home


@contextmanager
def exclusive(*names: tuple[str, str]) -> Iterator[None]:
    """Wait for, and hold, each (place, name). The system frees the locks if the process dies."""
    with ExitStack() as held:
        # In one order everywhere, so that two commands never wait for each other.
        for place, name in sorted(set(names)):
            lock = FileLock(home() / "locks" / f"{hash_text(place, name):x}")
            try:
                held.enter_context(lock.acquire(timeout=0))
            except Timeout:
                logging.getLogger("hetvec").warning("Waiting for another run of %r to end.", name)
                held.enter_context(lock.acquire())
        yield
