"""The models that a config asks for, and the steps that each takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from hetvec.connectors.database.connection import Connection
from hetvec.errors import SettingsError
from hetvec.flows import gate, publishing
from hetvec.flows.config import Config
from hetvec.flows.resources import check_memory
from hetvec.flows.source import selection_for
from hetvec.flows.steps import Step
from hetvec.flows.store.run import Run
from hetvec.flows.vectors import fitting
from hetvec.flows.worker import in_worker
from hetvec.graph.graph import Graph
from hetvec.models import registry
from hetvec.models.base import Embedder
from hetvec.models.device import resolve_device


class Job(ABC):
    """One model. `name` is what it is published as if it `publishes`, and else tells it apart."""

    command: ClassVar[str]
    method: str
    name: str | None
    publishes: bool = False

    def __init__(self, config: Config) -> None:
        self.config = config

    def recorded(self) -> dict[str, Any]:
        """The settings that decide the result. A change to any of them means a new fit."""
        select = self.config.select.model_dump(mode="json", exclude_defaults=True)
        return {"deterministic": self.config.deterministic, "select": select}

    @abstractmethod
    def check(self, graph: Graph, connection: Connection) -> None:
        """Refuse, before any job trains, what could not be fitted or published."""

    def upstream(self) -> dict[str, Any]:
        """Like `recorded`, for what is known only once the earlier jobs are done."""
        return {}

    def is_stored(self, live: Run) -> bool:
        """Whether a live run's result is still there to be reused."""
        return True

    @abstractmethod
    def steps(self) -> dict[str, Callable[[Run], None]]:
        """Everything between extraction and publishing, in order."""

    def _in_worker(self, name: str, step: Step) -> Callable[[Run], None]:
        return partial(in_worker, name, step, device=self.config.device)

    def __str__(self) -> str:
        return f"{self.method} as {self.name}" if self.name else self.method


class VectorJob(Job):
    command = "embed"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.method = config.method or "metapath2vec"
        self.name, self.publishes = config.write, config.write is not None
        self._own = fitting.vector_config(self.method, config.settings, config.deterministic)

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | self._own

    def check(self, graph: Graph, connection: Connection) -> None:
        check_memory(registry.create(self.method, Embedder, self._own["settings"]), graph)
        if self.name is not None:
            publishing.check_vectors(connection, self.name, graph)

    def is_stored(self, live: Run) -> bool:
        return live.is_sound("embedding")

    def steps(self) -> dict[str, Callable[[Run], None]]:
        fit = {"fit": self._in_worker("fit", fitting.fit_vectors)}
        if not self.config.gate.evaluate:
            return fit
        # Judged first, so that a run that is held costs one fit and not two.
        evaluate = self._in_worker("evaluate", fitting.evaluate_vectors)
        return {"evaluate": evaluate, "gate": self._judge, **fit}

    def _judge(self, run: Run) -> None:
        if run.has(fitting.EVALUATION) and gate.rivals(run.record):
            self._in_worker("gate", fitting.judge_vectors)(run)


def plan(config: Config) -> list[Job]:
    """A config's jobs, in the order in which they run. This checks every setting."""
    resolve_device(config.device)
    selection_for(config.graph, config.select)
    jobs: list[Job] = []
    if config.method or config.write is not None or config.settings:
        jobs.append(VectorJob(config))
    if not jobs:
        raise SettingsError(
            'The config asks for nothing. Add method = "metapath2vec" and write = "embedding".'
        )
    return jobs
