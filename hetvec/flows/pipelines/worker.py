"""Run steps in a process of their own, which dies with its parent.

Training then has its own threads, and gives back its memory and its GPU. This is a plain
subprocess, because multiprocessing would import the caller's script a second time.
"""

import gc
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Thread
from traceback import format_exception, format_exception_only
from typing import Any

import psutil

from hetvec.errors import HetvecError, RunError
from hetvec.flows.steps import Step, run_step
from hetvec.flows.store import disk
from hetvec.flows.store.run import Run
from hetvec.graph.graph import Graph

_MOST_IDLE_BYTES = 2**30
# What nearly every fit needs, imported while the worker waits for its first.
_PRELOADED = ("numba", "hetvec.flows.vectors.fitting", "hetvec.tasks.probe")
# By fingerprint. All the steps of a pipeline read the same one.
_graphs: dict[str, Graph] = {}


class WorkerDiedError(RunError):
    """The training process was killed. Another try resumes from its checkpoint."""


class Worker:
    """A process that takes one step after another, and is replaced if it ends."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        return self._process

    def stop(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
            self._process = None

    def run(self, name: str, step: Step, run: Run, device: str) -> None:
        process = self.start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(_line([name, _name(step), str(run.folder), device]))
        answer = process.stdout.readline()
        failure, stays = json.loads(answer) if answer else (None, False)
        if not stays:
            process.wait()
            self.stop()
        if not answer:
            raise WorkerDiedError(
                f"The training process ended with status {process.returncode}, as it does when the "
                "system runs out of memory. Nothing was published. The next run resumes it."
            )
        if failure:
            raise resolve_name(failure["kind"])(failure["message"])


_kept: ContextVar[Worker] = ContextVar("worker")


@contextmanager
def kept_worker() -> Iterator[Worker]:
    """Imports take longer than a small fit, so the steps within this block share a worker."""
    if worker := _kept.get(None):
        yield worker
        return
    token = _kept.set(worker := Worker())
    try:
        yield worker
    finally:
        _kept.reset(token)
        worker.stop()


def in_worker(name: str, step: Step, run: Run, device: str) -> None:
    """As `run_step`, on the run's stored graph. `step` must be importable by name."""
    with kept_worker() as worker:
        worker.run(name, step, run, device)


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _listen(requests: SimpleQueue[bytes]) -> None:
    # Unbuffered, since a thread that waits on sys.stdin keeps Python from exiting cleanly.
    with os.fdopen(0, "rb", buffering=0) as parent:
        for line in parent:
            requests.put(line)
    os._exit(1)


def _graph_of(run: Run) -> Graph:
    if (fingerprint := run.record.fingerprint) not in _graphs:
        _graphs[fingerprint] = run.graph()
    return _graphs[fingerprint]


def _failure_of(name: str, step: str, run: Run, device: str) -> dict[str, str] | None:
    try:
        run_step(name, resolve_name(step), run, _graph_of(run), device, resumable=True)
    except Exception as error:
        # A damaged checkpoint may be the cause, and would fail every later try too.
        disk.remove(run.folder / "checkpoints")
        if not isinstance(error, HetvecError):
            error = _explained(error, run.folder / "error.log")
        return {"kind": _name(type(error)), "message": str(error)}
    return None


def _explained(error: Exception, log: Path) -> RunError:
    """Such an error may still be the machine's doing, as when a checkpoint fills the disk."""
    with suppress(OSError):
        log.write_text("".join(format_exception(error)), "utf-8")
    cause = format_exception_only(error)[0].strip()
    return RunError(f"Training failed with {cause}\nNothing was published. See {log}.")


def _holds_little() -> bool:
    """Whether this process may stay: a GPU, Ray and much memory are freed only by its end."""
    gc.collect()
    on_gpu = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
    small = psutil.Process().memory_info().rss < _MOST_IDLE_BYTES
    return small and not on_gpu and "ray" not in sys.modules


def _main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    with os.fdopen(os.dup(1), "wb", buffering=0) as answers:
        os.dup2(2, 1)  # So that nothing a library prints is taken for an answer.
        for module in _PRELOADED:
            import_module(module)
        gc.freeze()
        stays = True
        while stays:
            name, step, folder, device = json.loads(requests.get())
            failure = _failure_of(name, step, Run(Path(folder)), device)
            stays = not failure and _holds_little()
            sys.stdout.flush()
            answers.write(_line([failure, stays]))


if __name__ == "__main__":
    _main()
