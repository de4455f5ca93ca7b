"""A config's models from extraction to publishing, with skipping, resuming and the gate.

Nothing here knows Prefect: the flow passes in a function that makes each step a task.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from hetvec.connectors.database.connection import Connection
from hetvec.errors import DatabaseError
from hetvec.flows import gate, publishing
from hetvec.flows.config import Config
from hetvec.flows.pipelines.jobs import Job, plan
from hetvec.flows.pipelines.worker import kept_worker
from hetvec.flows.source import read_source
from hetvec.flows.store.locks import exclusive
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.flows.store.runs import HeldError, find_run, open_run, runs
from hetvec.graph.graph import Graph

# Takes a step's name and the step, and returns what the step does.
Executor = Callable[[str, Callable[[], Any]], Any]


class Pipeline:
    """One pass over a config. Each model gets a run of its own, and all share one extraction.

    `force` publishes whatever the gate says of size and score. `dry_run` does everything but
    write to the database. A `scheduled` pass does not undo a rollback.
    """

    def __init__(
        self,
        config: Config,
        connection: Connection = None,
        force: bool = False,
        dry_run: bool = False,
        execute: Executor = lambda name, step: step(),
        scheduled: bool = False,
    ) -> None:
        self.config = config
        self.jobs = plan(config)
        self.runs: list[Run] = []
        self._connection = connection
        self._force = force
        self._dry_run = dry_run
        self._execute = execute
        self._scheduled = scheduled
        self._unchecked: Graph | None = None

    @property
    def step_count(self) -> int:
        """About how many steps there are, if nothing is skipped."""
        return 3 + sum(1 + len(job.steps()) + job.publishes for job in self.jobs)

    def run(self) -> list[RunRecord]:
        """Run every job. One that is held does not stop the others, but is raised at the end."""
        place, held = self._find_database(), []
        slots = [
            (place if job.publishes else self.config.title, job.name or "") for job in self.jobs
        ]
        with exclusive(*slots), kept_worker():
            for job in self.jobs:
                try:
                    with self._start(job, place) as run:
                        self.runs.append(run)
                        self._advance(job, run)
                except HeldError as error:
                    held.append(f"{job}: {error}" if len(self.jobs) > 1 else str(error))
        if held:
            raise HeldError("\n".join(held))
        return [run.record for run in self.runs]

    def _start(self, job: Job, place: str) -> AbstractContextManager[Run]:
        return pruned_run(
            job.command,
            self.config.keep,
            name=job.name,
            pipeline=self.config.title,
            method=job.method,
            config=job.recorded(),
            seed=self.config.seed,
            workers=job.workers,
            database=place if job.publishes and place else None,
        )

    def _find_database(self) -> str:
        if not any(job.publishes for job in self.jobs):
            return ""
        try:
            return self._execute("connect", partial(publishing.identify, self._connection))
        except DatabaseError:
            # Recorded, so that `hetvec runs` shows the night on which the server was down.
            with self._start(self.jobs[0], ""):
                raise

    def _advance(self, job: Job, run: Run) -> None:
        if run is self.runs[0]:
            self._execute("extract", partial(self._extract, run))
        else:
            first = self.runs[0].record
            counts = {name: first.counts[name] for name in ("nodes", "edges", "dropped")}
            run.update(source=first.source, fingerprint=first.fingerprint, counts=counts)
        live = self._execute("compare with live", partial(self._find_live, job, run))
        if live and live.record.inputs == run.record.inputs and job.is_stored(live):
            return self._skip(job, run, live)
        if self._unchecked is not None:
            self._execute("check", partial(self._check, self.jobs[self.jobs.index(job) :]))
        if live and not self._force:
            gate.check_size(run.record, live.record, self.config.gate.max_loss)
            if self._scheduled:
                gate.check_not_rolled_back(run.record, live.record)
        _resume(run)
        for name, step in job.steps().items():
            if name not in run.record.timings and not (name == "gate" and self._force):
                self._execute(name, partial(step, run))
        if self._force:
            run.update(by_hand=True)
        if job.publishes:
            self._publish(run, run)

    def _extract(self, run: Run) -> None:
        with run.step("extract"):
            graph, origin = read_source(self.config.graph, self._connection, self.config.select)
            run.describe_graph(graph, origin, keep=True)
        self._unchecked = graph

    def _check(self, jobs: list[Job]) -> None:
        """Refuse a bad job before any trains. A pass that skips them all needs no check."""
        assert self._unchecked is not None
        for job in jobs:
            job.check(self._unchecked, self._connection)
        self._unchecked = None  # Training needs the memory.

    def _find_live(self, job: Job, run: Run) -> Run | None:
        run.update(config=job.upstream())
        record = run.record
        if job.publishes:
            live = publishing.live_run_id(self._connection, job.name or "")
        else:
            # The same content at another address is still the same work.
            earlier = (
                other.id
                for other in runs()
                if other.went_live
                and (other.pipeline, other.name) == (record.pipeline, record.name)
                and (other.slot == record.slot or other.inputs == record.inputs)
            )
            live = next(earlier, None)
        run.update(previous=live)
        found = find_run(live)
        if live and not found:
            note = f"The gate knows nothing of the live run, {live}, as it is not in this home."
            run.update(reports={"live": {"note": note}})
        return found

    def _skip(self, job: Job, run: Run, live: Run) -> None:
        message = f"The graph and config are the same as for run {live.id}."
        intact = partial(publishing.is_intact, live, self._connection)
        if job.publishes and not self._execute("verify", intact):
            self._publish(live, run)
            message += " The database lacked some of its results, so they were published again."
        run.update(status="skipped", message=message)

    def _publish(self, results: Run, run: Run) -> None:
        def publish() -> None:
            published = publishing.publish_run(results, self._connection, dry_run=self._dry_run)
            run.update(reports={"publish": published.as_dict()})

        self._execute("publish", publish)


def _resume(run: Run) -> None:
    """Take over the finished steps and checkpoints of the last attempt at the same thing."""
    record = run.record
    attempts = (
        other
        for other in runs()
        if other.id not in (record.id, record.previous)
        and other.pipeline
        and not other.went_live
        and other.status not in ("running", "skipped")
        and (other.slot, other.inputs) == (record.slot, record.inputs)
        and other.previous == record.previous
    )
    for attempt in attempts:
        earlier = open_run(attempt.id)
        folders = [path for path in earlier.folder.glob("[!.]*") if path.is_dir()]
        if not folders:
            continue
        if not all(path.name == "checkpoints" or earlier.is_sound(path.name) for path in folders):
            return
        finished = {
            name: seconds
            for name, seconds in attempt.timings.items()
            if name not in ("extract", "gate", "publish")
        }
        for folder in folders:
            folder.rename(run.folder / folder.name)
        run.update(
            timings=finished,
            reports={**attempt.reports, "resumed": {"from": attempt.id, "steps": [*finished]}},
            **attempt.model_dump(include={"scores", "counts", "devices"}),
        )
        return
