"""Remove old runs, and the stored graphs that no run needs any more."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from hetvec.errors import RunError
from hetvec.flows.store import disk
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run, snapshots_lock
from hetvec.flows.store.runs import runs, start_run
from hetvec.home import home

KEEP = 10


@contextmanager
def pruned_run(command: str, keep: int = KEEP, **fields: Any) -> Iterator[Run]:
    """`start_run`, then prune, whichever way the run ended."""
    run = None
    try:
        with start_run(command, **fields) as run:
            yield run
    finally:
        if run:
            with suppress(RunError):
                prune(run.record, keep)


def prune(like: RunRecord, keep: int = KEEP) -> None:
    """Of the runs with the same purpose as `like`, keep the newest `keep` of each status.

    A live run and the one before it stay, however old they are.
    """
    with snapshots_lock(home()):
        records = runs()
        protected = _live_and_previous(records)
        seen: Counter[str] = Counter()
        needed = set()
        for record in records:
            folder = home() / "runs" / record.id
            if _purpose(record) == _purpose(like) and record.status != "running":
                seen[record.status] += 1
                if seen[record.status] > keep and record.id not in protected:
                    # Renamed first, so that nobody finds half a run.
                    folder.rename(folder.with_name(f"{disk.PRUNED}{uuid4().hex}"))
                    continue
            needed.add(record.fingerprint)
            # Not in other slots, where a gate or a rollback may be writing to a run that has ended.
            if record.slot == like.slot and record.status != "running":
                for draft in folder.glob(f"{disk.UNFINISHED}*"):
                    disk.remove(draft)
        for folder in home().glob(f"runs/{disk.PRUNED}*"):
            disk.remove(folder)
        # A record from a later release may need any of the graphs.
        if all(record.format <= disk.FORMAT for record in records):
            for folder in home().glob("graphs/*"):
                if folder.name not in needed:
                    disk.remove(folder)


def _purpose(record: RunRecord) -> tuple[str | None, ...]:
    if not record.pipeline:
        # Apart from a pipeline's runs, since a command does not know that pipeline's `keep`.
        return record.command, record.database, record.name
    return "pipeline", record.command, *record.slot


def _live_and_previous(records: list[RunRecord]) -> set[str | None]:
    # A publish that was cut short may or may not have gone live, so it counts as well as the
    # latest one that is known to have.
    latest: dict[tuple[str | None, ...], RunRecord] = {}
    for field in ("publish_began", "published"):
        for record in sorted(
            (record for record in records if getattr(record, field)),
            key=lambda record: getattr(record, field),
        ):
            latest[field, record.database, record.name] = record
    return {run_id for record in latest.values() for run_id in (record.id, record.previous)}
