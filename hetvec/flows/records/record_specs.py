"""Questions about records, as `associate`, `changes` and a `[[changes]]` table state them."""

from datetime import date, datetime
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from hetvec.models.base import Settings, Texts

Moment = int | float | datetime | date | str


class PairSpec(Settings, frozen=True):
    source: str = Field(description="The label of each pair's first node.")
    target: str = Field(description="The label of its second.")
    through: str | None = Field(default=None, description="The records; else found in the schema.")
    via: Texts = Field(default=(), description="Follow only these relationship types.")


class AssociateSpec(PairSpec, frozen=True):
    top_k: PositiveInt = Field(default=10, description="How many targets to keep for a source.")
    min_count: PositiveInt = Field(default=1, description="The fewest records behind a pair.")
    order: Literal["learned", "count", "ratio"] = Field(
        default="learned", description="What the score is."
    )


class ChangeSpec(PairSpec, frozen=True):
    since: Moment | None = Field(default=None, description="The period's first date.")
    until: Moment | None = Field(default=None, description="Its last; else the newest record's.")
    days: PositiveInt | None = Field(default=None, description="Its length, in place of `since`.")
    time_property: str | None = Field(default=None, description="What dates a record.")
    min_count: PositiveInt = Field(default=2, description="The fewest records that make a change.")

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.since is not None and self.days is not None:
            raise ValueError("give since or days, not both")
        return self

    def __str__(self) -> str:
        return f"{self.source} with {self.target}"
