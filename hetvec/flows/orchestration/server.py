"""A private Prefect server, for users who have none.

The commands of one `HETVEC_HOME` share it. Each holds a lock while it needs the server, which
stops once no lock is held, however its users ended. A `full` server has a UI and fires schedules.
A `brief` one only records runs, and is ready sooner. Both keep one database, under one login.
"""

import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock, Timeout

from hetvec.errors import RunError
from hetvec.flows.store import disk
from hetvec.home import home

STOP_SECONDS = 10
POLL_SECONDS = 0.02
_START_SECONDS = 300


@dataclass(frozen=True)
class ServerFolder:
    """The files through which a server and its users find one another."""

    path: Path

    @property
    def is_full(self) -> bool:
        return self.path.name == "full"

    @property
    def address(self) -> Path:
        """Written once the server has its port. Removing it tells the server to stop."""
        return self.path / "address"

    @property
    def alive(self) -> Path:
        return self.path / "alive.lock"

    @property
    def door(self) -> Path:
        """Locked to join or leave, so that nobody joins a server that is about to stop."""
        return self.path / "door.lock"

    def is_open(self) -> bool:
        return self.address.exists() and disk.is_locked(self.alive)

    def close_if_unused(self, wait: bool = True) -> None:
        with suppress(Timeout), FileLock(self.door, blocking=wait):
            for user in list(self.path.glob("users/*")):
                if disk.is_locked(user):
                    return
                user.unlink(missing_ok=True)
            self.address.unlink(missing_ok=True)

    def wait_if_stopping(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS + 1
        while not self.address.exists() and disk.is_locked(self.alive):
            if time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)


@dataclass(frozen=True)
class LocalServer:
    """`url` is empty if the server could not take a port, which `wait` reports."""

    folder: ServerFolder
    url: str
    login_file: Path
    login: str = field(repr=False)

    def wait(self) -> None:
        """Return once the server answers. Until then, its socket holds the request."""
        try:
            opener = build_opener(ProxyHandler({}))
            opener.open(f"{self.url}/api/health", timeout=_START_SECONDS).close()
        except (OSError, ValueError):
            raise _failure(self.folder.path) from None


@contextmanager
def local_server(full: bool = False) -> Iterator[LocalServer]:
    """Start a server or join one, for as long as the block runs. Call its `wait` before use."""
    root = home() / "prefect"
    folder = ServerFolder(root / "full")
    # A fixed port can serve only one of them, and is asked for to reach the UI.
    if not (full or folder.is_open() or "PREFECT_SERVER_API_PORT" in os.environ):
        folder = ServerFolder(root / "brief")
    membership = FileLock(folder.path / "users" / secrets.token_hex(8))
    with FileLock(root / "login.lock"):
        login = _login(root / "login")
    try:
        with FileLock(folder.door):
            membership.acquire()
            if not folder.is_open():
                _start(folder, login)
            url = folder.address.read_text() if folder.address.exists() else ""
        yield LocalServer(folder, url, root / "login", login)
    finally:
        membership.release()
        folder.close_if_unused()
        folder.wait_if_stopping()


def _login(file: Path) -> str:
    if not file.exists():
        with disk.writing(file) as draft:
            draft.touch(mode=0o600)
            draft.write_text(f"hetvec:{secrets.token_urlsafe(24)}")
    return file.read_text()


def _start(folder: ServerFolder, login: str) -> None:
    folder.address.unlink(missing_ok=True)
    folder.wait_if_stopping()
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "NEO4J_"))},
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_PORT": os.environ.get("PREFECT_SERVER_API_PORT", "0"),
    }
    with (folder.path / "server.log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__name__}_process", folder.path],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Out of Ctrl-C's reach: other commands may be using it, and ours must report its end.
            start_new_session=True,
        )
    Thread(target=process.wait, daemon=True).start()
    while process.returncode is None and not folder.address.exists():
        time.sleep(POLL_SECONDS)


def _failure(folder: Path) -> RunError:
    if shutil.disk_usage(folder).free < 2**24:
        return RunError(
            f"No space is left on the disk of {folder}, so Prefect's server cannot start. Nothing "
            "stored earlier was harmed. Make room there, and run again."
        )
    return RunError(
        f"Prefect's server did not start; {folder / 'server.log'} says why. If its database is "
        f"damaged, delete {folder.parent}, which holds no results."
    )
