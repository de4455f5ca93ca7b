"""Start the flow, once or on its schedule, on the user's Prefect server or on our own."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from hetvec.connectors.database.connection import Connection, connect
from hetvec.errors import RunError, SettingsError
from hetvec.flows.config import DEFAULT_PATH, Config, Schedule, read_config
from hetvec.flows.orchestration.server import LocalServer, local_server
from hetvec.flows.pipelines.jobs import plan
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.runs import open_run


def run(
    config: Config | str | Path = DEFAULT_PATH,
    *,
    force: bool = False,
    dry_run: bool = False,
    connection: Connection = None,
    own_server: bool = False,
) -> list[RunRecord]:
    """Run the flow once, and return a record for each of its models.

    `force` publishes even if the graph shrank or the score fell, and `dry_run` writes nothing to
    the database. `own_server` ignores any Prefect server that the user has configured.
    """
    config = config if isinstance(config, Config) else read_config(config)
    _check(config, connection)
    with prefect_server(own_server):
        from hetvec.flows.orchestration.flow import caller_connection, hetvec_flow

        token = caller_connection.set(connection)
        try:
            content = config.model_dump(mode="json", by_alias=True, exclude_unset=True)
            return [open_run(run_id).record for run_id in hetvec_flow(content, force, dry_run)]
        finally:
            caller_connection.reset(token)


def serve(config: str | Path = DEFAULT_PATH) -> None:
    """Run the flow on the config's schedule, until SIGTERM or Ctrl-C.

    Each run reads the file anew. Only a change of schedule or name needs a restart.
    """
    path = Path(config).absolute()
    settings = read_config(path)
    if settings.schedule is None:
        raise SettingsError(
            f"{path.name} has no [schedule]. Add one with interval_seconds = 3600 or "
            'cron = "0 2 * * *".'
        )
    _check(settings, None)
    schedule = _prefect_schedule(settings.schedule)
    with prefect_server(own_server=False) as local:
        import prefect
        from prefect.types.entrypoint import EntrypointType

        from hetvec.flows.orchestration.flow import hetvec_flow

        deployment: Any = hetvec_flow.to_deployment(
            re.sub(r"[/%&><]", "-", settings.title),  # What Prefect forbids in a name.
            schedule=schedule,
            parameters={"config": str(path)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        print(f"Serving {settings.title!r} {settings.schedule}. Ctrl-C stops it.", flush=True)
        if local:
            print(
                f"Prefect's UI is at {local.url}, and its login in {local.login_file}", flush=True
            )
        # Or every poll during a long run would report that the next one has to wait.
        logging.getLogger("prefect.runner").addFilter(
            lambda entry: "at capacity" not in entry.getMessage()
        )
        prefect.serve(deployment, limit=1, query_seconds=2, print_starting_message=False)


def _check(config: Config, connection: Connection) -> None:
    """Refuse what is plainly wrong before Prefect takes its seconds to start."""
    jobs = plan(config)
    if config.graph and not config.graph.exists():
        raise SettingsError(f"The config's graph, {config.graph}, does not exist.")
    if not config.secret and (config.graph is None or any(job.publishes for job in jobs)):
        connect(connection).close()


def _prefect_schedule(schedule: Schedule) -> Any:
    from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
    from pydantic import ValidationError

    try:
        if schedule.cron is not None:
            return CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
        return IntervalSchedule(interval=timedelta(seconds=schedule.interval_seconds or 0))
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(
            f"Bad [schedule] {problem['loc'][0]} = {problem['input']!r}. Give a cron expression "
            'such as "0 2 * * *", and a timezone such as "Europe/Paris".'
        ) from None


@contextmanager
def prefect_server(own_server: bool) -> Iterator[LocalServer | None]:
    """Point Prefect at a server for as long as the block runs."""
    from prefect import settings
    from prefect.client.orchestration import get_client

    if not own_server and (url := settings.get_current_settings().api.url):
        with get_client(sync_client=True) as client:
            try:
                client.hello()
            except Exception as error:
                raise RunError(
                    f"Cannot use the Prefect server at {url} ({type(error).__name__}). Start it, "
                    "check its login, or unset PREFECT_API_URL to use hetvec's own."
                ) from None
        yield None
        return
    # A proxy would get the login and the logs, and could not pass them on.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if not {"*", "127.0.0.1"} & set(exempt.split(",")):
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
    with local_server() as server:
        updates: dict[Any, Any] = {
            settings.PREFECT_API_URL: f"{server.url}/api",
            settings.PREFECT_API_AUTH_STRING: server.login,
            settings.PREFECT_HOME: server.login_file.parent,
        }
        with settings.temporary_settings(updates):
            try:
                yield server
            finally:
                _send_what_is_queued()


def _send_what_is_queued() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)
