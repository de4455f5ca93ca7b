"""The Prefect flow, to import into a deployment of your own."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from neo4j.exceptions import ClientError
from prefect import flow, get_client, get_run_logger, runtime, task
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import StateType, filters
from prefect.states import Cancelled

from hetvec.connectors.database.connection import Connection, TooBigError
from hetvec.connectors.database.credentials import Credentials, find_credentials
from hetvec.errors import DatabaseError, HetvecError, SettingsError
from hetvec.flows.config import DEFAULT_PATH, Config, read_config
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.pipelines.worker import WorkerDiedError
from hetvec.flows.reports import markdown_report, outcome, printable
from hetvec.flows.store.pruning import pruned_run
from hetvec.models.registry import validated

# Prefect stores a flow's parameters, so a caller's connection reaches the flow this way instead.
_connection: ContextVar[Connection] = ContextVar("connection", default=None)
_is_by_hand = ContextVar("by hand", default=False)
_RUN_LOGGERS = [logging.getLogger(f"prefect.{name}") for name in ("flow_runs", "task_runs")]

# Long enough in all for Neo4j to restart, and to recover after a crash.
_RETRY_DELAYS: list[float] = [2, 5, 10, 20, 30, 60]


# Prefect stores a failure whatever it is told, and by default as a pickle.
@flow(name="hetvec", persist_result=False, result_serializer="json")
def hetvec_flow(
    config: str | dict[str, Any] = str(DEFAULT_PATH), force: bool = False, dry_run: bool = False
) -> list[str]:
    """Extract a graph, train, judge the result and publish it. Returns the runs' ids.

    Args:
        config: The path of a hetvec.toml, or its content as a dictionary.
        force: Publish even if the graph shrank or the score fell.
        dry_run: Do everything but write to the database.
    """
    _drop_overdue_runs()
    progress: Any = create_progress_artifact(0, description="Steps done")
    done: set[tuple[int, str]] = set()

    def execute(name: str, step: Callable[[], Any]) -> Any:
        job = pipeline.jobs[max(len(pipeline.runs) - 1, 0)]
        is_shared = len(pipeline.jobs) == 1 or name in ("connect", "extract", "check")
        label = name if is_shared else f"{name}: {job}"
        _say(label)
        result = _step.with_options(name=name, task_run_name=_literal(label))(step)
        done.add((len(pipeline.runs), name))
        update_progress_artifact(progress, min(99, 100 * len(done) / pipeline.step_count))
        return result

    scheduled = runtime.deployment.id is not None
    try:
        settings = _settings(config)
        connection = _connection.get() or (settings.secret and _from_block(settings.secret))
        pipeline = Pipeline(settings, connection or None, force, dry_run, execute, scheduled)
    except HetvecError:
        # Recorded, so that `hetvec runs` shows the night on which the config was broken.
        with pruned_run("run") if scheduled else nullcontext():
            raise
    try:
        pipeline.run()
        update_progress_artifact(progress, 100)
    except HetvecError:
        for run in pipeline.runs:
            if run.record.status in ("complete", "skipped"):
                _say(outcome(run.record))  # The caller gets only the error.
        raise
    finally:
        if records := [run.record for run in pipeline.runs]:
            create_markdown_artifact(markdown_report(records), "hetvec-report", settings.title)
            for record in records:
                get_run_logger().info("%s", outcome(record))
    return [record.id for record in records]


@contextmanager
def by_hand(connection: Connection) -> Iterator[None]:
    """For a caller who shows the result or the error: print plain steps, and not Prefect's log."""
    with ExitStack() as undo:
        undo.callback(_connection.reset, _connection.set(connection))
        undo.callback(_is_by_hand.reset, _is_by_hand.set(True))
        for logger in _RUN_LOGGERS:
            undo.callback(setattr, logger, "propagate", logger.propagate)
            logger.propagate = False
        yield


def _settings(config: str | dict[str, Any]) -> Config:
    return read_config(config) if isinstance(config, str) else validated(Config, config, "key")


def _say(text: str) -> None:
    if _is_by_hand.get():
        print(f"- {printable(text)}", file=sys.stderr, flush=True)


def _may_pass(_: Any, task_run: Any, state: Any) -> bool:
    """Whether a failure may go away by itself: a lost server, or once a killed worker."""
    error = state.result(raise_on_failure=False)
    refused = isinstance(error, TooBigError) or isinstance(error.__cause__, ClientError)
    lost = isinstance(error, DatabaseError) and not refused
    again = lost or (isinstance(error, WorkerDiedError) and task_run.run_count == 1)
    if again:
        _say(f"trying again, after: {str(error).splitlines()[0]}")
    return again


@task(
    retries=len(_RETRY_DELAYS),
    retry_delay_seconds=_RETRY_DELAYS,
    retry_condition_fn=_may_pass,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def _step(step: Callable[[], Any]) -> Any:
    """One step of a run. Its inputs and results lie in the run store, not in Prefect."""
    return step()


def _literal(text: str) -> str:
    """Prefect reads a task run's name as a format string."""
    return text.replace("{", "{{").replace("}", "}}")


def _from_block(name: str) -> Credentials:
    """A Secret block holds the password alone, or `uri`, `username`, `password` and `database`."""
    try:
        value = Secret.load(name, _sync=True).get()  # type: ignore[union-attr, call-arg]
    except ValueError:
        raise SettingsError(f"Prefect has no Secret block {name!r}. Check `secret`.") from None
    if not isinstance(value, dict):
        if found := find_credentials():
            return replace(found, password=str(value))
        raise SettingsError(f"The Secret block {name!r} holds only a password. Set NEO4J_URI too.")
    try:
        return Credentials(**value)
    except TypeError:
        raise SettingsError(
            f"The Secret block {name!r} must hold a password, or an object with uri and, if "
            "needed, username, password and database."
        ) from None


def _drop_overdue_runs() -> None:
    """This run does the work of those that fell due while the last one ran, so none pile up."""
    if not (deployment := runtime.deployment.id):
        return
    now: Any = datetime.now(UTC)
    with get_client(sync_client=True) as client:
        overdue = filters.FlowRunFilter(
            deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment]),
            state=filters.FlowRunFilterState(
                type=filters.FlowRunFilterStateType(any_=[StateType.SCHEDULED])
            ),
            expected_start_time=filters.FlowRunFilterExpectedStartTime(before_=now),
        )
        for run in client.read_flow_runs(flow_run_filter=overdue):
            if run.auto_scheduled:
                client.set_flow_run_state(run.id, Cancelled(message="An earlier run covered this."))


def _without_traceback(entry: logging.LogRecord) -> bool:
    if entry.exc_info and isinstance(entry.exc_info[1], HetvecError):
        entry.exc_info = None
    return True


for _logger in (*_RUN_LOGGERS, logging.getLogger("prefect.engine")):
    _logger.addFilter(_without_traceback)
