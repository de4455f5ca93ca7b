"""Many independent fits: one after another in this process, or at once on Ray."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hetvec.errors import HetvecError
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.resources import check_memory, claimed_device
from hetvec.models.base import Compute, Method
from hetvec.models.distributed.cluster import check_workers
from hetvec.models.threads import limit_threads
from hetvec.tasks.trial import Trial

# Fits a method, from a stored encoder if there is one, and scores it.
Judge = Callable[[Trial, Method, Path | None], Any]


@dataclass(frozen=True)
class Outcome:
    """What a judge returned, or else the `error` that it raised."""

    value: Any
    seconds: float
    error: HetvecError | None = None


@dataclass(frozen=True)
class Entry:
    """One fit. `name` is for people, and `encoder` is the folder that `spec.pretrained` names."""

    name: str
    spec: TrainSpec
    seed: int
    encoder: Path | None

    def run(self, judge: Judge, trial: Trial, device: str) -> Outcome:
        limit_threads()
        start = time.perf_counter()
        try:
            method = self.spec.create(Compute(self.seed, device))
            check_memory(method, trial.whole)
            return Outcome(judge(trial, method, self.encoder), time.perf_counter() - start)
        except HetvecError as error:
            # Its traceback would hold the failed fit's memory.
            return Outcome(None, time.perf_counter() - start, type(error)(str(error)))


# From trials, each with the entries to fit on it, their outcomes in that order.
Fits = Callable[[Iterable[tuple[Trial, list[Entry]]]], Iterable[Outcome]]


@contextmanager
def fan_out(name: str, judge: Judge, workers: int, device: str) -> Iterator[Fits]:
    """Yield the function that runs fits, `workers` at a time. One worker starts no server."""
    check_workers(workers)
    if workers > 1:
        from hetvec.flows.orchestration.fanning import on_ray

        with on_ray(name, judge, workers, device) as fits:
            yield fits
        return
    with claimed_device(device) as claimed:
        yield lambda groups: (
            entry.run(judge, trial, claimed.name) for trial, entries in groups for entry in entries
        )
