"""Run a step in a process of its own, which dies with its parent.

Training then has its own threads and GPU memory, and gives all of it back when it ends. This is
a plain subprocess, because multiprocessing would import the caller's script a second time.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from threading import Thread
from traceback import format_exception, format_exception_only
from typing import Any

from hetvec.errors import HetvecError, RunError
from hetvec.flows.steps import Step, run_step
from hetvec.flows.store import disk
from hetvec.flows.store.run import Run


class WorkerDiedError(RunError):
    """The training process was killed. Another try resumes from its checkpoint."""


def in_worker(name: str, step: Step, run: Run, device: str) -> None:
    """As `run_step`, on the run's stored graph. `step` must be importable by name."""
    request = [name, _name(step), str(run.folder), device]
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(json.dumps(request).encode() + b"\n")
            worker.stdin.flush()
            answer = worker.stdout.readline()
            worker.wait()
        finally:
            worker.kill()
    if not answer:
        raise WorkerDiedError(
            f"The training process ended with status {worker.returncode}, as it does when the "
            "system runs out of memory. Nothing was published. The next run resumes it."
        )
    if failure := json.loads(answer):
        raise resolve_name(failure["kind"])(failure["message"])


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _exit_with_parent() -> None:
    # The parent never writes again, so this returns only when its end of the pipe closes.
    os.read(0, 1)
    os._exit(1)


def _explained(error: Exception, log: Path) -> RunError:
    """Such an error may still be the machine's doing, as when a checkpoint fills the disk."""
    with suppress(OSError):
        log.write_text("".join(format_exception(error)), "utf-8")
    cause = format_exception_only(error)[0].strip()
    return RunError(f"Training failed with {cause}\nNothing was published. See {log}.")


def _main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    name, step, folder, device = json.loads(sys.stdin.readline())
    Thread(target=_exit_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # So that nothing a library prints is taken for the answer.
        run = Run(Path(folder))
        try:
            run_step(name, resolve_name(step), run, run.graph(), device, resumable=True)
            print("null", file=answer)
        except Exception as error:
            # A damaged checkpoint may be the cause, and would fail every later try too.
            disk.remove(run.folder / "checkpoints")
            if not isinstance(error, HetvecError):
                error = _explained(error, run.folder / "error.log")
            print(json.dumps({"kind": _name(type(error)), "message": str(error)}), file=answer)


if __name__ == "__main__":
    _main()
