"""A private Prefect server, for users who have none.

The commands of one `HETVEC_HOME` share it. Each holds a lock while it needs the server, which
stops once no lock is held, however its users ended.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock

from hetvec.errors import RunError
from hetvec.flows.store import disk
from hetvec.home import home

_START_SECONDS = 300
_STOP_SECONDS = 10


@dataclass(frozen=True)
class LocalServer:
    url: str
    login_file: Path
    login: str = field(repr=False)


@contextmanager
def local_server() -> Iterator[LocalServer]:
    """Start the server or join it, for as long as the block runs."""
    folder = home() / "prefect"
    (folder / "users").mkdir(parents=True, exist_ok=True)
    membership = FileLock(folder / "users" / secrets.token_hex(8))
    process = None
    try:
        with _door(folder):
            membership.acquire()
            login = _login(folder / "login")
            if not (disk.is_locked(folder / "alive.lock") and (folder / "address").exists()):
                process = _start(folder, login)
            url = (folder / "address").read_text()
        yield LocalServer(url, folder / "login", login)
    finally:
        membership.release()
        with _door(folder):
            if not _in_use(folder):
                (folder / "address").unlink(missing_ok=True)
                _wait_until_stopped(folder)
        if process:
            Thread(target=process.wait, daemon=True).start()


def _door(folder: Path) -> FileLock:
    """Held to join or leave, so that nobody joins a server that is about to stop."""
    return FileLock(folder / "door.lock")


def _in_use(folder: Path) -> bool:
    for user in list((folder / "users").iterdir()):
        if disk.is_locked(user):
            return True
        user.unlink(missing_ok=True)
    return False


def _login(file: Path) -> str:
    if not file.exists():
        with disk.writing(file) as draft:
            draft.touch(mode=0o600)
            draft.write_text(f"hetvec:{secrets.token_urlsafe(24)}")
    return file.read_text()


def _wait_until_stopped(folder: Path) -> None:
    deadline = time.monotonic() + _STOP_SECONDS + 1
    while disk.is_locked(folder / "alive.lock") and time.monotonic() < deadline:
        time.sleep(0.05)


def _start(folder: Path, login: str) -> subprocess.Popen[bytes]:
    _wait_until_stopped(folder)
    (folder / "address").unlink(missing_ok=True)
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "NEO4J_"))},
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_PORT": os.environ.get("PREFECT_SERVER_API_PORT", "0"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
    }
    with (folder / "server.log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Out of Ctrl-C's reach: other commands may be using it, and ours must report its end.
            start_new_session=True,
        )
    try:
        # The caller needs this next, and it takes seconds that would otherwise be spent waiting.
        import_module("prefect.flow_engine")
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(folder):
            if process.poll() is not None or time.monotonic() > deadline:
                raise _failure(folder)
            time.sleep(0.1)
    except BaseException:
        process.kill()
        raise
    return process


def _failure(folder: Path) -> RunError:
    if shutil.disk_usage(folder).free < 2**24:
        return RunError(
            f"No space is left on the disk of {folder}, so Prefect's server cannot start. Nothing "
            "stored earlier was harmed. Make room there, and run again."
        )
    return RunError(
        f"Prefect's server did not start; {folder / 'server.log'} says why. If its database is "
        f"damaged, delete {folder}, which holds no results."
    )


def _answers(folder: Path) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(
            f"{(folder / 'address').read_text()}/api/health", timeout=5
        ):
            return True
    except OSError:
        return False


def _main() -> None:
    import uvicorn

    folder = Path.cwd()
    alive = FileLock(folder / "alive.lock")
    alive.acquire()
    listener = socket.create_server(("127.0.0.1", int(os.environ["PREFECT_SERVER_API_PORT"])))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = url
    application = "prefect.server.api.server:create_app"
    server = uvicorn.Server(uvicorn.Config(application, factory=True, log_level="warning"))

    def stop_when_unused() -> None:
        while (folder / "address").exists():
            time.sleep(0.1)
            if not disk.is_locked(folder / "door.lock"):
                with _door(folder):
                    if not _in_use(folder):
                        (folder / "address").unlink(missing_ok=True)
        server.should_exit = True
        time.sleep(_STOP_SECONDS)
        os._exit(0)

    with disk.writing(folder / "address") as draft:
        draft.write_text(url)
    Thread(target=stop_when_unused, daemon=True).start()
    server.run([listener])
    os._exit(0)  # Everything is stored, and taking Prefect's modules apart takes seconds.


if __name__ == "__main__":
    _main()
