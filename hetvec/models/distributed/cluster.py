"""Reach the Ray cluster at `RAY_ADDRESS`, or start one that stays inside this machine."""

import logging
import math
import os
import secrets
import signal
import site
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from hetvec.errors import RunError, SettingsError
from hetvec.models.threads import thread_count

MOST_WORKERS = 1024

# A worker takes this much once it has imported torch, before it holds any data.
_WORKER_BYTES = 400_000_000
_LOCAL_SETTINGS = {
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "300",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Ray's workers give way to every other process, and starve on a busy machine.
    "RAY_worker_niceness": "0",
}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@dataclass(frozen=True)
class Share:
    """What each worker reserves. With fewer GPUs than workers, several use one GPU."""

    cpus: int
    gpus: float

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def environment(self) -> dict[str, str]:
        return dict.fromkeys(("HETVEC_THREADS", "OMP_NUM_THREADS"), str(self.cpus))


def check_workers(workers: int) -> None:
    """Refuse a number of workers that cannot be had, without importing Ray."""
    if not 1 <= workers <= MOST_WORKERS:
        raise SettingsError(f"workers must be between 1 and {MOST_WORKERS:,}, not {workers:,}.")
    if workers > 1 and not (find_spec("ray") and find_spec("prefect_ray")):
        raise SettingsError(
            f"{workers} workers need Ray. Install it with `pip install 'hetvec[ray]'`, "
            "or leave workers at 1."
        )


@contextmanager
def cluster(workers: int) -> Iterator[None]:
    """Hold a cluster while the block runs. One worker needs none, and one in use is kept."""
    check_workers(workers)
    if workers == 1:
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    # Despite its name, the second binds Ray to loopback on every system.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if address == "local" else {}
    with _environment({"RAY_USAGE_STATS_ENABLED": "0", **private}), _own_signals():
        import ray

        if ray.is_initialized():
            yield
            return
        with _local(workers) if address == "local" else _remote(address):
            yield


def session_folder() -> str:
    """Ray's scratch folder on this machine, which goes with a local cluster."""
    from ray._private.worker import global_worker

    return global_worker.node.get_session_dir_path()


def share_of(workers: int, device: str) -> Share:
    """Divide the cluster among the workers, with at most `thread_count()` cores for each."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cpus = [int(node.get("CPU", 0)) for node in nodes]
    gpus = 0 if device == "cpu" else sum(node.get("GPU", 0) for node in nodes)
    if device.startswith("cuda:"):
        raise SettingsError(
            f"Ray chooses each worker's GPU, so use device cuda, not {device}. "
            "CUDA_VISIBLE_DEVICES limits its choice."
        )
    if device == "cuda" and not gpus:
        raise RunError("The Ray cluster has no GPU. Choose device auto or cpu.")
    # Ray counts in ten-thousandths.
    gpu = 10_000 // math.ceil(workers / gpus) / 10_000 if gpus else 0
    seats = [int(node.get("GPU", 0)) * int(1 / gpu) if gpu else workers for node in nodes]
    for each in range(thread_count(), 0, -1):
        if sum(min(own // each, most) for own, most in zip(cpus, seats, strict=True)) >= workers:
            return Share(each, gpu)
    raise RunError(
        f"The Ray cluster's {sum(cpus)} CPUs cannot seat {workers} workers. Lower workers, "
        "or add machines to the cluster."
    )


@contextmanager
def _local(workers: int) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader

    if workers > (most := psutil.virtual_memory().available // _WORKER_BYTES):
        raise RunError(
            f"This machine's free memory holds at most {most} workers, not {workers}. Lower "
            "workers, or set RAY_ADDRESS to a cluster."
        )
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    inherited = {
        **_LOCAL_SETTINGS,
        "PYTHONUSERBASE": site.getuserbase(),
        "no_proxy": ",".join(filter(None, [exempt, "127.0.0.1", "localhost"])),
    }
    # Ray's sockets lie in this folder, and a socket's path holds only about 100 bytes.
    short = "/tmp" if os.name == "posix" else None
    as_imported = ray_constants.ENABLE_RAY_CLUSTER
    with (
        TemporaryDirectory(prefix="hetvec-", dir=short, ignore_cleanup_errors=True) as folder,
        _environment(inherited),
    ):
        # The switch for loopback was read when Ray was first imported, perhaps by the caller.
        ray_constants.ENABLE_RAY_CLUSTER = False
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            _start(workers, folder)
            yield
        finally:
            ray.shutdown(wait_for_processes=True)
            _stop_strays(folder)
            AuthenticationTokenLoader.instance().reset_cache()
            ray_constants.ENABLE_RAY_CLUSTER = as_imported


def _start(workers: int, folder: str) -> None:
    import ray

    # Without this file in its home, Ray asks the clouds' metadata addresses, statistics or not.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    homes = ("HOME", "USERPROFILE")
    real_home = {name: os.environ[name] for name in homes if name in os.environ}
    try:
        with _environment(dict.fromkeys(homes, folder)):
            ray.init(
                "local",
                num_cpus=max(workers, thread_count()),
                resources={"TPU": 0},  # Looking for a TPU's kind asks a metadata address too.
                include_dashboard=False,
                runtime_env={"env_vars": real_home},
                _temp_dir=folder,
                **_QUIET,
            )
    except Exception as error:  # Ray raises the bare class when its processes are slow to start.
        raise RunError(
            f"Ray did not start: {error}\nOn a very busy machine it gives up. Try again, "
            "or leave workers at 1."
        ) from error


def _stop_strays(folder: str) -> None:
    """A start that fails half-way leaves processes that `ray.shutdown` does not know of."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                child.kill()


@contextmanager
def _remote(address: str) -> Iterator[None]:
    import ray

    host, _, port = address.rpartition(":")
    if address != "auto" and ("/" in host or not port.isdecimal() or int(port) > 65535):
        raise SettingsError(
            f"RAY_ADDRESS must be auto or HOST:PORT, not {address!r}. Run hetvec on one of the "
            "cluster's machines, or unset it to use this machine alone."
        )
    try:
        if address != "auto":
            # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address, **_QUIET)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise RunError(
            f"Cannot join the Ray cluster at {address}: {error}\n"
            "Start it, or unset RAY_ADDRESS to use this machine alone."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _own_signals() -> Iterator[None]:
    """Ray replaces the handler of SIGTERM, and does not put it back."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
