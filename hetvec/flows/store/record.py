"""What is kept about a run."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from hetvec.flows.store.disk import FORMAT

Status = Literal["running", "complete", "skipped", "held", "failed"]


class Score(BaseModel, frozen=True):
    """A held-out score beside the same measure of a trivial predictor. Higher is better."""

    metric: str = Field(description="Such as 'mrr'.")
    value: float
    baseline: float
    baseline_name: str = Field(description="Such as 'degree' or 'majority'.")
    count: int = Field(description="How many held-out cases were scored.")
    subset: str = Field(
        default="test", description="Which held-out cases, such as 'test' or 'cold'."
    )


class RunRecord(BaseModel, frozen=True):
    """One model fitted to one graph. A flow with several models makes a run for each."""

    format: int = FORMAT
    id: str
    status: Status = "running"
    message: str = Field(default="", description="Why the run failed, or was held or skipped.")
    command: str = Field(description="Such as embed, refresh, pretrain or train.")
    name: str | None = Field(default=None, description="What its result is published or stored as.")
    pipeline: str | None = Field(
        default=None, description="The config's name, for a run of the flow."
    )
    method: str = ""
    config: dict[str, Any] = Field(default={}, description="Every setting, defaults included.")
    seed: int = 0
    workers: int = 1
    started: datetime
    finished: datetime | None = None
    versions: dict[str, str] = {}
    devices: dict[str, str] = Field(default={}, description="What ran where, by step.")
    source: str = Field(default="", description="The folder or database that the graph came from.")
    fingerprint: str = Field(default="", description="Of the graph's content.")
    counts: dict[str, Any] = Field(
        default={}, description="Nodes, edges, dropped, vectors, written."
    )
    scores: list[Score] = Field(
        default=[], description="The first is the one that the gate judges."
    )
    reports: dict[str, Any] = Field(
        default={}, description="Each step's own account, such as its loss."
    )
    timings: dict[str, float] = Field(default={}, description="Seconds, by finished step.")
    database: str | None = Field(
        default=None, description="Identifies the database that it publishes to."
    )
    previous: str | None = Field(default=None, description="The run that was live before this one.")
    publish_began: datetime | None = None
    published: datetime | None = Field(
        default=None, description="When it last became the live run."
    )
    by_hand: bool = Field(default=False, description="A person published it, whatever its score.")

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """The whole record would fill a notebook's screen."""
        names = ("id", "status", "command", "method", "name", "message")
        shown = [(name, getattr(self, name)) for name in names] + [("scores", self.scores[:1])]
        return [(name, value) for name, value in shown if value]

    @property
    def slot(self) -> tuple[str | None, ...]:
        """Runs with one slot replace one another."""
        if self.database:
            return self.database, self.name
        return self.pipeline, self.command, self.name, self.method, self.source

    @property
    def went_live(self) -> datetime | None:
        """A pipeline that publishes nothing goes by its latest complete run."""
        if self.database or not self.pipeline or self.status != "complete":
            return self.published
        return self.finished

    @property
    def inputs(self) -> tuple[object, ...]:
        """All that decides the result, bar the run that it started from."""
        return self.command, self.method, self.config, self.seed, self.fingerprint
