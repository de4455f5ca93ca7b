"""A task as a user states it, on the command line, in Python or in `hetvec.toml`."""

from datetime import date
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from hetvec.models.base import Settings


class Task(Settings, frozen=True, populate_by_name=True):
    """What to predict, and how to hold data out for scoring."""

    classify: str | None = Field(
        default=None, description="Label.property or Label.TYPE to predict."
    )
    link: str | None = Field(default=None, description="[Source.]TYPE[.Target] to rank.")
    for_label: str | None = Field(
        default=None,
        alias="for",
        description="The end that gets a ranking: a label, source or target.",
    )
    split: str = Field(
        default="auto", description="auto, random, time, cold, or a property's name."
    )
    test_share: float = Field(
        default=0.2, gt=0, le=0.5, description="Share held out for the score."
    )
    validation_share: float = Field(
        default=0.1, ge=0, le=0.4, description="Share held out for choices."
    )
    label_share: float = Field(
        default=1, gt=0, le=1, description="Share of training classes to use."
    )
    time_property: str | None = Field(
        default=None, description="Orders a time split: year or time."
    )
    candidates: Path | None = Field(default=None, description="A table of the only pairs to rank.")
    namesakes: str | None = Field(
        default=None, description="Score a partner against those that share this property's value."
    )
    records: str | None = Field(
        default=None,
        description="The label that the link was derived from, or none; else detected.",
    )
    since: float | date | str | None = Field(
        default=None, description="Use only the classes of nodes from this time on."
    )
    absent_as: str | None = Field(
        default=None, min_length=1, description="The class of nodes with no edge to a class."
    )
    merge: dict[str, str] = Field(
        default={}, description="By label, the property whose sharers are held out together."
    )

    @model_validator(mode="after")
    def _is_one_task(self) -> Self:
        if (self.classify is None) == (self.link is None):
            raise ValueError("give either classify (Label.property) or link (TYPE)")
        if self.classify and (
            self.for_label
            or self.candidates
            or self.namesakes
            or self.records
            or self.split == "cold"
        ):
            raise ValueError(
                "for, candidates, namesakes, records and a cold split go with link only"
            )
        if self.link and (self.label_share < 1 or self.absent_as or self.since is not None):
            raise ValueError("label_share, since and absent_as go with classify only")
        if self.candidates and self.namesakes:
            raise ValueError("give candidates or namesakes, not both")
        return self

    def __str__(self) -> str:
        return f"classify {self.classify}" if self.classify else f"link {self.link}"
