"""What `pretrain` is given, and a `[[pretrain]]` entry of `hetvec.toml`."""

import re
from datetime import date
from typing import Any

from pydantic import Field, field_validator

from hetvec.models import registry
from hetvec.models.base import Compute, Objective, Settings, Texts
from hetvec.models.distributed.cluster import check_workers


class PretrainSpec(Settings, frozen=True):
    name: str = Field(description="What the encoder is stored as, for `pretrained` to name.")
    objective: str = Field(default="gpt-gnn", description="The pre-training method.")
    encoder: str | None = Field(
        default=None, description="The network; by default the objective's own."
    )
    pretrained: str | None = Field(
        default=None, description="A stored encoder to go on from, where the objective can."
    )
    settings: dict[str, Any] = Field(
        default={}, description="The objective's settings, as `--set` takes."
    )
    before: float | date | None = Field(
        default=None, description="Use only what is earlier than this."
    )
    within: Texts = Field(default=(), description="Use only the fields that these nodes name.")
    outside: Texts = Field(default=(), description="Leave out the fields that these nodes name.")
    workers: int = Field(default=1, description="Above 1, train data-parallel with Ray.")

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
            raise ValueError("use up to 60 letters and digits, with spaces, '.', '-' or '_' inside")
        return name

    def create(self, compute: Compute | None = None) -> Objective:
        """The configured objective. It refuses what is wrong with the spec, without any graph."""
        check_workers(self.workers)
        named = self.model_dump(include={"encoder", "pretrained"}, exclude_none=True)
        return registry.create(self.objective, Objective, {**self.settings, **named}, compute)

    def recorded(self) -> dict[str, Any]:
        """The spec with every default filled in, as JSON values for a run's config."""
        settings = self.create().config.model_dump(mode="json")
        return {**self.model_dump(mode="json"), "settings": settings}
