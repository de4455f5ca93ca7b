"""Start, find and stop the Neo4j server that lives under `HETVEC_HOME`."""

from __future__ import annotations

import json
import os
import re
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock

from hetvec.connectors.database.credentials import Credentials
from hetvec.connectors.server import launch
from hetvec.connectors.server.jars import CURRENT
from hetvec.errors import DatabaseError, SettingsError
from hetvec.home import home
from hetvec.progress import progress

_USERNAME = "neo4j"
# Recovery after a crash replays the log, which can take minutes.
_START_SECONDS = 900
_STOP_SECONDS = 120
_DYING_SECONDS = 3


@dataclass(frozen=True)
class ServerStatus:
    """Whether the managed server runs, and how to log in. One that never ran has no login yet."""

    running: bool = False
    uri: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    release: str | None = None
    pid: int | None = None


@dataclass
class _State:
    release: str
    password: str = field(repr=False)
    port: int
    pid: int | None = None
    format: int = 1


class ManagedServer:
    """Neo4j Community on a free loopback port, with a random password.

    `release` counts on the first start only, since a store stays with the release that made it.
    `memory` bounds the heap and the page cache, each; it defaults to `HETVEC_NEO4J_MEMORY` or 2g.
    """

    def __init__(
        self,
        folder: Path | None = None,
        release: str = CURRENT,
        memory: str | None = None,
        java_options: Sequence[str] | None = None,
    ) -> None:
        self.folder = (folder or home() / "neo4j").resolve()
        self._first_release = release
        self._memory = memory or os.environ.get("HETVEC_NEO4J_MEMORY") or "2g"
        if not re.fullmatch(r"[1-9]\d*[mMgG]", self._memory):
            raise SettingsError(
                f"HETVEC_NEO4J_MEMORY takes a size such as 512m or 8g, not {self._memory!r}."
            )
        # Bulk reads and loads make much garbage, which the throughput collector clears fastest.
        for_bulk = ["-XX:+UseParallelGC", f"-Xms{self._memory}"]
        tuning = for_bulk if java_options is None else java_options
        self._java_options = [f"-Xmx{self._memory}", *tuning]
        self._state_file = self.folder / "server.json"
        self._argument_file = self.folder / "server.args"
        self._output = self.folder / "logs" / "console.log"

    def status(self) -> ServerStatus:
        state = self._read_state()
        if state is None:
            return ServerStatus()
        running = self._process(state) is not None
        uri, pid = f"bolt://127.0.0.1:{state.port}", state.pid if running else None
        return ServerStatus(running, uri, _USERNAME, state.password, state.release, pid)

    def start(self) -> ServerStatus:
        """Start the server unless it runs, and return once it answers queries."""
        with self._locked():
            state = self._read_state() or self._create()
            if self._process(state) is None:
                self._launch(state)
            self._await_answer()
            return self.status()

    def credentials(self) -> Credentials:
        """What `connect` needs. The server is started if need be."""
        status = self.start()
        assert status.uri
        return Credentials(status.uri, _USERNAME, status.password, "neo4j")

    def stop(self) -> ServerStatus:
        """Stop the server if it runs. Its data stays."""
        with self._locked():
            state = self._read_state()
            if state and (process := self._process(state)):
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
                    if not _has_ended(process.pid, _STOP_SECONDS):
                        process.kill()
            return self.status()

    def admin(self, *arguments: str) -> None:
        """Run a `neo4j-admin` command, such as an import, on the stopped server."""
        with self._locked():
            self._admin(self._read_state() or self._create(), *arguments)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # Neo4j writes its password hash readable by all, so the folder keeps others out.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / "server.lock"):
            yield

    def _create(self) -> _State:
        if (self.folder / "data" / "databases").exists():
            raise DatabaseError(
                f"{self._state_file}, which holds the managed server's password, is missing. "
                f"Restore it, or move {self.folder} away to begin with an empty database."
            )
        state = _State(self._first_release, secrets.token_hex(16), _free_port(0))
        launch.write_settings(self.folder, state.release, state.port, self._memory)
        self._admin(state, "dbms", "set-initial-password", state.password)
        self._write_state(state)
        return state

    def _admin(self, state: _State, *arguments: str) -> None:
        argument_file, output = self.folder / "admin.args", self.folder / "logs" / "admin.log"
        command = [*self._java_options, "org.neo4j.cli.AdminTool", *arguments]
        try:
            failed = launch.start_java(argument_file, state.release, command, output).wait()
        finally:
            argument_file.unlink(missing_ok=True)
        if failed:
            raise DatabaseError(f"neo4j-admin failed: {_cause(output)}\nSee {output}.")

    def _launch(self, state: _State) -> None:
        if state.pid is not None:
            # A server that was just killed holds its port and store for a moment longer.
            _has_ended(state.pid, _DYING_SECONDS)
        state.port = _free_port(state.port)
        launch.write_settings(self.folder, state.release, state.port, self._memory)
        command = [
            *self._java_options,
            launch.main_class(state.release),
            f"--home-dir={self.folder}",
            f"--config-dir={self.folder / 'conf'}",
        ]
        state.pid = launch.start_java(self._argument_file, state.release, command, self._output).pid
        self._write_state(state)

    def _await_answer(self) -> None:
        if _answers(self.status()):
            return
        with progress("Starting Neo4j"):
            for _ in range(_START_SECONDS * 10):
                time.sleep(0.1)
                status = self.status()
                if not status.running:
                    raise DatabaseError(
                        f"The managed Neo4j stopped while starting: {_cause(self._output)}\n"
                        f"See the logs in {self._output.parent}."
                    )
                if _answers(status):
                    return
        raise DatabaseError(
            f"The managed Neo4j gave no answer in {_START_SECONDS} s. See the logs in "
            f"{self._output.parent}, then run `hetvec db stop` and `hetvec db start`."
        )

    def _process(self, state: _State) -> psutil.Process | None:
        """The server's process. A pid that is dead, or is now another program's, gives None."""
        if state.pid is not None:
            with suppress(psutil.Error):
                process = psutil.Process(state.pid)
                if f"@{self._argument_file}" in process.cmdline():
                    return process
        return None

    def _read_state(self) -> _State | None:
        try:
            return _State(**json.loads(self._state_file.read_text("utf-8")))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise DatabaseError(
                f"{self._state_file} is damaged. Restore it, or move {self.folder} away to begin "
                "with an empty database."
            ) from None

    def _write_state(self, state: _State) -> None:
        draft = self._state_file.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(state)), "utf-8")
        draft.replace(self._state_file)


def _has_ended(pid: int, seconds: float) -> bool:
    """Wait for a process to end. In a container without an init it stays a zombie, which counts."""
    with suppress(psutil.Error):
        process, deadline = psutil.Process(pid), time.monotonic() + seconds
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True


def _free_port(preferred: int) -> int:
    """`preferred` if it is free, so that the address outlasts a restart, or else any free port."""
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return probe.getsockname()[1]


def _answers(status: ServerStatus) -> bool:
    import neo4j  # Here, so that `db status` and `db stop` load no driver.

    assert status.uri and status.password
    login = (_USERNAME, status.password)
    try:
        with (
            neo4j.GraphDatabase.driver(status.uri, auth=login, telemetry_disabled=True) as driver,
            driver.session(database="neo4j") as session,
        ):
            session.run("RETURN 1").consume()
    except neo4j.exceptions.AuthError:
        raise DatabaseError(
            "The managed Neo4j refuses the password that hetvec made for it. If you changed it, "
            f"set NEO4J_URI={status.uri} and NEO4J_PASSWORD."
        ) from None
    except (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError):
        return False
    return True


def _cause(output: Path) -> str:
    """The innermost cause in Java's output, since the outer message is often wrong."""
    lines = output.read_text("utf-8", errors="replace").strip().splitlines() or ["no output"]
    causes = [line for line in lines if line.startswith("Caused by: ")]
    return (causes or lines)[-1].removeprefix("Caused by: ")[:400]
