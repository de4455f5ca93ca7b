"""The process that `server` starts: Prefect's API on loopback, until nobody needs it."""

import asyncio
import gc
import os
import shutil
import socket
import sqlite3
import sys
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Any

from filelock import FileLock

from hetvec.errors import RunError
from hetvec.flows.orchestration.server import POLL_SECONDS, STOP_SECONDS, ServerFolder
from hetvec.flows.store import disk
from hetvec.home import cache

_FOR_A_FULL_SERVER_ONLY = (
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED",
)


def _settings(folder: ServerFolder, url: str) -> dict[str, str]:
    return dict.fromkeys(_FOR_A_FULL_SERVER_ONLY, str(folder.is_full)) | {
        "PREFECT_HOME": str(folder.path.parent),
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url,
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder.path.parent / "ui"),
    }


async def _prepare_database(file: Path, caches: Path | None) -> None:
    """Making an empty database takes Prefect over a hundred migrations, so one is cached."""
    from prefect import __version__
    from prefect.server.database import provide_database_interface

    with FileLock(file.with_suffix(".lock")):
        empty = caches / f"prefect-{__version__}.db" if caches and not file.exists() else None
        if empty and empty.exists():
            with disk.writing(file) as draft:
                shutil.copyfile(empty, draft)
        await provide_database_interface().create_db()
        if empty and not empty.exists():
            with (
                suppress(RunError, sqlite3.Error),
                closing(sqlite3.connect(file)) as source,
                disk.writing(empty) as draft,
            ):
                source.execute("VACUUM INTO ?", [str(draft)])


def _stop_when_unused(folder: ServerFolder, serving: list[Any]) -> None:
    checked = 0.0
    while folder.address.exists():
        time.sleep(POLL_SECONDS)
        # Users close the server as they leave, so this only finds those that were killed.
        if time.monotonic() > checked + 1:
            folder.close_if_unused(wait=False)  # Who holds the door may be waiting for our end.
            checked = time.monotonic()
    if serving:  # Before that, nothing has touched the database.
        serving[0].should_exit = True
        time.sleep(STOP_SECONDS)
    os._exit(0)


async def _main(folder: ServerFolder) -> None:
    listener = socket.create_server(("127.0.0.1", int(os.environ["PREFECT_SERVER_API_PORT"])))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with disk.writing(folder.address) as draft:
        draft.write_text(url)
    serving: list[Any] = []
    Thread(target=_stop_when_unused, args=(folder, serving), daemon=True).start()
    caches = None
    with suppress(OSError):
        caches = cache()
    os.chdir(folder.path)  # Away from the user's .env and prefect.toml.
    os.environ.update(_settings(folder, url))

    gc.disable()  # Or it would search what is imported for garbage, again and again.
    import uvicorn
    from prefect.server.api.server import create_app

    application = create_app(ephemeral=not folder.is_full)
    gc.freeze()
    gc.enable()
    serving.append(uvicorn.Server(uvicorn.Config(application, log_level="warning")))
    await _prepare_database(folder.path.parent / "prefect.db", caches)
    await serving[0].serve([listener])


if __name__ == "__main__":
    _folder = ServerFolder(Path(sys.argv[1]))
    with FileLock(_folder.alive):
        try:
            asyncio.run(_main(_folder))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)  # Python would wait for Prefect's threads, and take its modules apart.
