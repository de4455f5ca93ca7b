"""`hetvec.toml`: what the flow reads, fits and publishes, and when."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from hetvec.connectors.database.selection import Selection
from hetvec.errors import SettingsError
from hetvec.flows.predictions.build_spec import BuildSpec
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.pretrain_spec import PretrainSpec
from hetvec.flows.records.record_specs import ChangeSpec
from hetvec.flows.schema.roles import Role
from hetvec.flows.store.pruning import KEEP
from hetvec.models.base import Settings, Texts
from hetvec.models.registry import validated

DEFAULT_PATH = Path("hetvec.toml")


class Schedule(Settings, frozen=True):
    """When `hetvec serve` starts the flow."""

    interval_seconds: PositiveInt | None = Field(
        default=None, description="Time between two starts."
    )
    cron: str | None = Field(default=None, description="A cron expression, such as '0 2 * * *'.")
    timezone: str = Field(default="UTC", description="The zone that `cron` is read in.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.interval_seconds is None) == (self.cron is None):
            raise ValueError("give either interval_seconds or cron")
        return self

    def __str__(self) -> str:
        if self.cron is None:
            return f"every {self.interval_seconds:,} s"
        return f"at {self.cron!r} ({self.timezone})"


class Gate(Settings, frozen=True):
    """What a run must show before it is published."""

    evaluate: bool = Field(
        default=True, description="Score vectors by a second fit, with edges held out."
    )
    max_loss: float = Field(
        default=0.3,
        ge=0,
        le=1,
        description="Hold a graph that lost more than this share of its data.",
    )


class Config(Settings, frozen=True):
    """One pipeline: vectors, encoders and tasks, all from one reading of a graph."""

    method: str | None = Field(
        default=None, description="The embedder; metapath2vec if only `write` is set."
    )
    write: str | None = Field(
        default=None, description="The property that the vectors are published as."
    )
    settings: dict[str, Any] = Field(
        default={}, description="The embedder's settings, as `--set` takes."
    )
    name: str | None = Field(
        default=None, min_length=1, description="Names the pipeline; by default `write`."
    )
    graph: Path | None = Field(
        default=None, description="Read this folder or file, not the database."
    )
    seed: NonNegativeInt = Field(default=0, description="Seeds every random choice.")
    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N.")
    deterministic: bool = Field(
        default=False, description="Give identical bytes for a seed, on the CPU."
    )
    keep: int = Field(
        default=KEEP, ge=1, description="How many runs of each status are kept, per model."
    )
    secret: str | None = Field(
        default=None, description="A Prefect Secret block that holds the login."
    )
    pretrain: tuple[PretrainSpec, ...] = Field(default=(), description="Encoders to pre-train.")
    tasks: tuple[TrainSpec, ...] = Field(default=(), description="What to predict.")
    builds: tuple[BuildSpec, ...] = Field(default=(), description="Graphs to learn from classes.")
    changes: tuple[ChangeSpec, ...] = Field(default=(), description="Pairs to watch in records.")
    schedule: Schedule | None = Field(
        default=None, description="When `hetvec serve` starts the flow."
    )
    gate: Gate = Field(default=Gate(), description="What a run must show before it is published.")
    select: Selection = Field(
        default=Selection(), description="Which part of the database is read."
    )
    merge: dict[str, str] = Field(
        default={}, description="By label, the property whose value makes nodes one thing."
    )
    records: Texts | None = Field(
        default=None, description="The labels that the dashboard takes for records; else proposed."
    )
    roles: tuple[Role, ...] = Field(default=(), description="The dashboard's panels.")

    @property
    def title(self) -> str:
        return self.name or self.write or "hetvec"


def read_config(path: str | Path = DEFAULT_PATH) -> Config:
    """Read and check a config file. Paths in it are relative to the file."""
    path = Path(path)
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise SettingsError(f"There is no {path}. `hetvec init` writes one.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path} as TOML: {error}.") from None
    config = validated(Config, values, f"{path.name} key")

    def beside(file: Path | None) -> Path | None:
        return file and path.absolute().parent / file.expanduser()

    tasks = (
        task.model_copy(update={"candidates": beside(task.candidates)}) for task in config.tasks
    )
    return config.model_copy(update={"graph": beside(config.graph), "tasks": tuple(tasks)})


def local_config() -> Config:
    """`./hetvec.toml`, or the defaults where there is none."""
    return read_config() if DEFAULT_PATH.exists() else Config()
