"""Start the flow, once or on its schedule, on the user's Prefect server or on our own.

Our server takes longer to start than all else together, so it is started before anything is
imported or checked.
"""

from __future__ import annotations

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hetvec.errors import RunError, SettingsError
from hetvec.flows.orchestration.server import LocalServer, local_server

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection
    from hetvec.flows.config import Config, Schedule
    from hetvec.flows.store.record import RunRecord


def run(
    config: Config | str | Path = "hetvec.toml",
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
    with prefect_server(own_server) as reach_server:
        config = _checked(config, connection)

        from hetvec.flows.orchestration.flow import by_hand, hetvec_flow
        from hetvec.flows.pipelines.worker import kept_worker
        from hetvec.flows.store.runs import open_run

        content = config.model_dump(mode="json", by_alias=True, exclude_unset=True)
        with kept_worker() as worker, by_hand(connection):
            worker.start()
            reach_server()
            return [open_run(run_id).record for run_id in hetvec_flow(content, force, dry_run)]


def serve(config: str | Path = "hetvec.toml") -> None:
    """Run the flow on the config's schedule, until SIGTERM or Ctrl-C.

    Each run reads the file anew. Only a change of schedule or name needs a restart.
    """
    path = Path(config).absolute()
    with prefect_server(full=True) as reach_server:
        settings = _checked(path, None)
        if settings.schedule is None:
            raise SettingsError(
                f"{path.name} has no [schedule]. Add one with interval_seconds = 3600 or "
                'cron = "0 2 * * *".'
            )
        import prefect
        from prefect.types.entrypoint import EntrypointType

        from hetvec.flows.orchestration.flow import hetvec_flow

        schedule = _prefect_schedule(settings.schedule)
        local = reach_server()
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
        with _own_temporary_folder():
            prefect.serve(deployment, limit=1, query_seconds=2, print_starting_message=False)


@contextmanager
def _own_temporary_folder() -> Iterator[None]:
    """Prefect's runner works in /tmp/runner_storage, which only its first user may write to."""
    with tempfile.TemporaryDirectory(prefix="hetvec-") as own:
        shared, tempfile.tempdir = tempfile.tempdir, own
        try:
            yield
        finally:
            tempfile.tempdir = shared


def _checked(source: Config | str | Path, connection: Connection) -> Config:
    """Refuse what is plainly wrong, without waiting for Prefect."""
    from hetvec.connectors.database.connection import connect
    from hetvec.flows.config import Config, read_config
    from hetvec.flows.pipelines.jobs import plan

    config = source if isinstance(source, Config) else read_config(source)
    jobs = plan(config)
    if config.graph and not config.graph.exists():
        raise SettingsError(f"The config's graph, {config.graph}, does not exist.")
    if not config.secret and (config.graph is None or any(job.publishes for job in jobs)):
        connect(connection, create=False).close()
    return config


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
def prefect_server(
    own_server: bool = False, full: bool = False
) -> Iterator[Callable[[], LocalServer | None]]:
    """Yield a function that waits for a server and points Prefect at it, until the block ends.

    That function returns our server, or None if it is the user's.
    """
    with ExitStack() as stack:
        local = None
        if own_server or not os.environ.get("PREFECT_API_URL"):
            local = stack.enter_context(local_server(full))

        def reach() -> LocalServer | None:
            from prefect.settings import get_current_settings

            # Only Prefect can read its profiles, and it takes seconds to import.
            if not own_server and (url := get_current_settings().api.url):
                stack.close()
                _check_answers(url)
                return None
            ours = local or stack.enter_context(local_server(full))
            stack.enter_context(_reporting_to(ours))
            return ours

        yield reach


def _check_answers(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        try:
            client.hello()
        except Exception as error:
            raise RunError(
                f"Cannot use the Prefect server at {url} ({type(error).__name__}). Start it, "
                "check its login, or unset PREFECT_API_URL to use hetvec's own."
            ) from None


@contextmanager
def _reporting_to(server: LocalServer) -> Iterator[None]:
    import prefect.flow_engine  # noqa: F401  Needed next, and there is time for it now.
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import temporary_settings

    # A proxy would get the login and the logs, and could not pass them on.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if not {"*", "127.0.0.1"} & set(exempt.split(",")):
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
    updates: dict[Any, Any] = {
        "api.url": f"{server.url}/api",
        "api.auth_string": server.login,
        "home": server.login_file.parent,
        "ui_url": server.url if server.folder.is_full else "",
        "client.csrf_support_enabled": False,
        "client.server_version_check_enabled": False,
    }
    with temporary_settings(updates):
        server.wait()
        try:
            yield
        finally:
            for worker in (APILogWorker, EventsWorker):
                worker.drain_all(timeout=10)
