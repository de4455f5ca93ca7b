"""`hetvec.toml`: what the flow reads, fits and publishes, and when."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from hetvec.errors import SettingsError
from hetvec.flows.roles import Role
from hetvec.models.base import Settings
from hetvec.models.registry import validated

DEFAULT_PATH = Path("hetvec.toml")


class Schedule(Settings, frozen=True):
    """When `hetvec serve` starts the flow."""

    interval_seconds: PositiveInt | None = Field(None, description="Time between two starts.")
    cron: str | None = Field(None, description="A cron expression, such as '0 2 * * *'.")
    timezone: str = Field("UTC", description="The zone that `cron` is read in.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.interval_seconds is None) == (self.cron is None):
            raise ValueError("give either interval_seconds or cron")
        return self


class Config(Settings, frozen=True):
    """One pipeline."""

    method: str = Field("metapath2vec", description="The method that makes the vectors.")
    write: str | None = Field(None, description="The property that the vectors are published as.")
    settings: dict[str, Any] = Field({}, description="The method's settings, as `--set` takes.")
    graph: Path | None = Field(None, description="Read this folder instead of the database.")
    seed: NonNegativeInt = Field(0, description="Seeds every random choice.")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    deterministic: bool = Field(False, description="Give identical bytes for a seed, on the CPU.")
    schedule: Schedule | None = Field(None, description="When `hetvec serve` starts the flow.")
    roles: tuple[Role, ...] = Field((), description="The dashboard's panels.")


def read_config(path: str | Path = DEFAULT_PATH) -> Config:
    """Read and check a config file. Its `graph` is relative to the file."""
    path = Path(path)
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise SettingsError(f"There is no {path}. `hetvec init` writes one.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path} as TOML: {error}.") from None
    config = validated(Config, values, f"{path.name} key")
    if config.graph is None:
        return config
    return config.model_copy(update={"graph": path.absolute().parent / config.graph.expanduser()})


def local_config() -> Config:
    """`./hetvec.toml`, or the defaults where there is none."""
    return read_config() if DEFAULT_PATH.exists() else Config()
