"""The one place that decides how many threads a process uses."""

import os
import sys

from hetvec.errors import SettingsError


def thread_count() -> int:
    """`HETVEC_THREADS`, or else the cores that this process may use, container limits included."""
    setting = os.environ.get("HETVEC_THREADS")
    if not setting:
        from joblib import cpu_count

        return cpu_count()
    if not setting.isdecimal() or int(setting) < 1:
        raise SettingsError(f"HETVEC_THREADS must be a whole number above 0, not {setting!r}.")
    return int(setting)


def limit_threads() -> None:
    """Hold the numerical libraries that are loaded to `thread_count()`."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(thread_count())
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(thread_count())
