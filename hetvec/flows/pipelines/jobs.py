"""The models that a config asks for, and the steps that each takes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from hetvec.connectors.database.connection import Connection
from hetvec.errors import HetvecError, SettingsError
from hetvec.flows import gate, pretraining, publishing
from hetvec.flows.config import Config
from hetvec.flows.pipelines.worker import in_worker
from hetvec.flows.predictions import building, training
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.pretrain_spec import PretrainSpec
from hetvec.flows.records import changing
from hetvec.flows.records.pairing import Pairing
from hetvec.flows.records.record_specs import ChangeSpec
from hetvec.flows.resources import check_memory
from hetvec.flows.source import selection_for
from hetvec.flows.steps import Step
from hetvec.flows.store import disk
from hetvec.flows.store.run import Run
from hetvec.flows.vectors import fitting
from hetvec.graph.graph import Graph
from hetvec.graph.merging import leaders
from hetvec.models import registry
from hetvec.models.base import Embedder
from hetvec.models.device import resolve_device


class Job(ABC):
    """One model. `name` is what it is published as if it `publishes`, and else tells it apart."""

    command: ClassVar[str]
    method: str
    name: str | None
    publishes: bool = False
    workers: int = 1
    _own: dict[str, Any]

    def __init__(self, config: Config) -> None:
        self.config = config

    def recorded(self) -> dict[str, Any]:
        """The settings that decide the result. A change to any of them means a new fit."""
        select = self.config.select.model_dump(mode="json", exclude_defaults=True)
        return {"deterministic": self.config.deterministic, "select": select, **self._own}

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
        return f"{self.method}, {self.name}" if self.name else self.method


class VectorJob(Job):
    command = "embed"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.method = config.method or "metapath2vec"
        self.name, self.publishes = config.write, config.write is not None
        self._own = fitting.vector_config(
            self.method, config.settings, config.deterministic, config.merge
        )

    def check(self, graph: Graph, connection: Connection) -> None:
        check_memory(registry.create(self.method, Embedder, self._own["settings"]), graph)
        leaders(graph, self.config.merge)
        if self.name is not None:
            publishing.check_vectors(connection, self.name, graph)

    def upstream(self) -> dict[str, Any]:
        return _encoder_digest(self._own["settings"].get("pretrained"))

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


class PretrainJob(Job):
    command = "pretrain"

    def __init__(self, config: Config, spec: PretrainSpec) -> None:
        super().__init__(config)
        self.method, self.name, self._spec = spec.objective, spec.name, spec
        self.workers = spec.workers
        self._own = {"spec": spec.recorded()}

    def check(self, graph: Graph, connection: Connection) -> None:
        """What part of the graph is used, and so the memory that it needs, is the fit's to say."""

    def upstream(self) -> dict[str, Any]:
        return _encoder_digest(self._spec.pretrained)

    def is_stored(self, live: Run) -> bool:
        # Encoders are stored by name, so another command may have replaced this one.
        try:
            return self._digest() == live.record.reports.get("encoder")
        except HetvecError:
            return False

    def steps(self) -> dict[str, Callable[[Run], None]]:
        return {"fit": self._fit}

    def _fit(self, run: Run) -> None:
        self._in_worker("fit", pretraining.fit_encoder)(run)
        run.update(reports={"encoder": self._digest()})

    def _digest(self) -> str:
        return disk.digest(pretraining.encoder_folder(self._spec.name))


class TaskJob(Job):
    command = "train"

    def __init__(self, config: Config, spec: TrainSpec) -> None:
        super().__init__(config)
        spec = spec.model_copy(update={"merge": spec.merge or config.merge})
        made_here = {each.name: each for each in config.pretrain}.get(spec.pretrained or "")
        if made_here and spec.method is None:
            # The encoder may not be stored yet, so its network is read from the config.
            spec = spec.model_copy(update={"method": made_here.create().config.encoder})
        self.method, self._spec, self.workers = spec.method_name, spec, spec.workers
        self.name, self.publishes = spec.publication or str(spec), spec.write is not None
        self._own = {"spec": spec.recorded()}
        if not made_here:
            training.stored_encoder(spec)

    def check(self, graph: Graph, connection: Connection) -> None:
        check_memory(self._spec.create(), graph)
        training.trial_for(self._spec, graph, self.config.seed)
        if self.publishes:
            training.check_publishable(self._spec, graph, connection)

    def upstream(self) -> dict[str, Any]:
        listed = {"candidates": disk.digest(path)} if (path := self._spec.candidates) else {}
        return _encoder_digest(self._spec.pretrained) | listed

    def is_stored(self, live: Run) -> bool:
        return live.is_sound("predictions")

    def steps(self) -> dict[str, Callable[[Run], None]]:
        return {
            "evaluate": self._in_worker("evaluate", training.evaluate_task),
            "gate": gate.judge_task,
            "fit": self._in_worker("fit", training.fit_task),
        }


class BuildJob(TaskJob):
    command = "build"

    def steps(self) -> dict[str, Callable[[Run], None]]:
        return {**super().steps(), "fit": self._in_worker("fit", building.fit_edges)}


class ChangeJob(Job):
    command = "changes"

    def __init__(self, config: Config, spec: ChangeSpec) -> None:
        super().__init__(config)
        self.method, self.name, self._spec = "changes", str(spec), spec
        self._own = {"spec": spec.model_dump(mode="json"), "merge": config.merge}

    def check(self, graph: Graph, connection: Connection) -> None:
        changing.period_of(Pairing.of(graph, self._spec, self.config.merge), self._spec)

    def is_stored(self, live: Run) -> bool:
        return live.is_sound(changing.CHANGES)

    def steps(self) -> dict[str, Callable[[Run], None]]:
        return {"compare": self._compare}

    def _compare(self, run: Run) -> None:
        changing.record_changes(run, run.graph())


def _encoder_digest(name: str | None) -> dict[str, Any]:
    return {"encoder": disk.digest(pretraining.encoder_folder(name))} if name else {}


def plan(config: Config) -> list[Job]:
    """A config's jobs, in the order in which they run. This checks every setting."""
    resolve_device(config.device)
    selection_for(config.graph, config.select)
    jobs: list[Job] = []
    if config.method or config.write is not None or config.settings:
        jobs.append(VectorJob(config))
    jobs += [PretrainJob(config, spec) for spec in config.pretrain]
    jobs += [TaskJob(config, spec) for spec in config.tasks]
    jobs += [BuildJob(config, spec) for spec in config.builds]
    jobs += [ChangeJob(config, spec) for spec in config.changes]
    if not jobs:
        raise SettingsError(
            'The config asks for nothing. Add method = "metapath2vec" and write = "embedding".'
        )
    seen: Counter[tuple[str | None, ...]] = Counter()
    for job in jobs:
        key = (job.name,) if job.publishes else (job.command, job.name, job.method)
        seen[key] += 1
        if seen[key] > 1 and (job.publishes or not isinstance(job, TaskJob | ChangeJob)):
            raise SettingsError(f"The config makes {job.name!r} twice. Give each its own name.")
        if seen[key] > 1:
            job.name = f"{job.name} ({seen[key]})"
    return jobs
