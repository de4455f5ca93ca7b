"""Start, find and list runs."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any

from hetvec.errors import HetvecError, RunError
from hetvec.flows.store import disk
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.home import home

_LIBRARIES = ("hetvec", "neo4j", "numba", "numpy", "scikit-learn", "scipy", "torch")


class HeldError(RunError):
    """The gate kept a run from being published."""


@contextmanager
def start_run(command: str, **fields: Any) -> Iterator[Run]:
    """Record a new run while the block runs. `fields` are those of `RunRecord`.

    It ends as complete, unless the block raises an error or sets another status.
    """
    now = datetime.now(UTC)
    run = Run(_root() / f"{now:%Y%m%d-%H%M%S}-{token_hex(3)}")
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    record = RunRecord(id=run.id, command=command, started=now, versions=versions, **fields)
    with disk.writing(run.folder) as draft:
        draft.mkdir()
    with run.lock():
        run.write(record)
        try:
            yield run
        except BaseException as error:
            status = "held" if isinstance(error, HeldError) else "failed"
            message = str(error) if isinstance(error, HetvecError) else repr(error)
            if not isinstance(error, Exception):
                message = "It was interrupted."
            # On a full disk this fails too, and the freed lock still tells that the run failed.
            with suppress(RunError):
                run.update(status=status, message=message, finished=datetime.now(UTC))
            raise
        status = run.record.status
        run.update(status="complete" if status == "running" else status, finished=datetime.now(UTC))
        disk.remove(run.folder / "checkpoints")


def open_run(run_id: str) -> Run:
    """The run with this id."""
    # An id may come from the database, so it is never trusted as a path.
    if run_id not in _ids():
        raise RunError(
            f"Run {run_id} is not in {_root()}. It was pruned, or made under another HETVEC_HOME."
        )
    return Run(_root() / run_id)


def find_run(run_id: str | None) -> Run | None:
    """The run with this id, if it is in the store and its record can be read."""
    try:
        run = open_run(run_id or "")
        return run if run.record else None
    except RunError:
        return None


def runs() -> list[RunRecord]:
    """Every run's record, newest first. One that cannot be read shows as failed, and says why."""
    records = []
    for run in (Run(_root() / run_id) for run_id in _ids()):
        try:
            records.append(run.record)
        except RunError as error:
            with suppress(FileNotFoundError):  # Pruned a moment ago.
                made = datetime.fromtimestamp((run.folder / "run.json").stat().st_mtime, UTC)
                known: dict[str, Any] = {"id": run.id, "started": made, "message": str(error)}
                later = isinstance(error, disk.LaterFormatError)
                records.append(
                    RunRecord(format=disk.FORMAT + later, command="", status="failed", **known)
                )
    return sorted(records, key=lambda record: record.started, reverse=True)


def _root() -> Path:
    return home() / "runs"


def _ids() -> list[str]:
    return [path.parent.name for path in _root().glob("[0-9]*/run.json")]
