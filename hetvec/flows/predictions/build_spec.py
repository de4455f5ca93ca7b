"""A graph to learn: what `build` is given, and a `[[builds]]` entry of `hetvec.toml`."""

from typing import Self

from pydantic import model_validator

from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.models import registry
from hetvec.models.base import Builder, Compute, Method


class BuildSpec(TrainSpec, frozen=True):
    """A classification task whose result is the method's edges, and not the classes."""

    @model_validator(mode="after")
    def _has_classes(self) -> Self:
        if self.classify is None:
            raise ValueError("a graph is learned from classes: give classify, not link")
        return self

    @property
    def method_name(self) -> str:
        return self.method or "grale"

    @property
    def gives_links(self) -> bool:
        return True

    def create(self, compute: Compute | None = None) -> Method:
        registry.create(self.method_name, Builder, self.settings)
        return super().create(compute)

    def __str__(self) -> str:
        return f"build from {self.classify}"
