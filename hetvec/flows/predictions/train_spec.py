"""A task with its method: what `train` is given, and a `[[tasks]]` entry of `hetvec.toml`."""

from typing import Any

from pydantic import Field, PositiveInt

from hetvec.errors import SettingsError
from hetvec.models import registry
from hetvec.models.base import Classifier, Compute, Embedder, Encoder, Method, Objective, Ranker
from hetvec.models.distributed.cluster import check_workers
from hetvec.tasks.task import Task


class TrainSpec(Task, frozen=True):
    method: str | None = Field(default=None, description="By default the best for the task.")
    settings: dict[str, Any] = Field(
        default={}, description="The method's settings, as `--set` takes."
    )
    pretrained: str | None = Field(default=None, description="The stored encoder to fine-tune.")
    top_k: PositiveInt = Field(default=10, description="How many partners to keep for each node.")
    workers: int = Field(default=1, description="Above 1, train a network data-parallel with Ray.")
    write: str | None = Field(
        default=None,
        min_length=1,
        description="Publish as predicted_NAME, or as PREDICTED_NAME links.",
    )

    @property
    def method_name(self) -> str:
        if self.method:
            return self.method
        if self.pretrained:
            from hetvec.flows.pretraining import encoder_of

            return encoder_of(self.pretrained) or "hgt"
        if self.workers > 1:
            return "hgt"
        return "paths" if self.classify is None else "propagation"

    @property
    def gives_links(self) -> bool:
        return self.classify is None

    @property
    def publication(self) -> str | None:
        """The name that the predictions are published under, if they are."""
        if self.write is None:
            return None
        from hetvec.connectors.publishing.predictions import classes_name, links_name

        return links_name(self.write) if self.gives_links else classes_name(self.write)

    def create(self, compute: Compute | None = None) -> Method:
        """The configured method. It refuses what is wrong with the spec, without any graph."""
        name, kind = self.method_name, Ranker if self.classify is None else Classifier
        able = list(dict.fromkeys([*registry.names(kind), *registry.names(Embedder)]))
        method = registry.lookup(name)
        if name not in able:
            raise SettingsError(f"{name} cannot {self}. Choose one of: {', '.join(able)}.")
        is_network = issubclass(method, Encoder | Objective)
        if self.pretrained and not (is_network and issubclass(method, kind)):
            raise SettingsError(f"{name} cannot be fine-tuned. Use hgt, or leave out --pretrained.")
        if kind is Ranker and self.settings.get("pretrained"):
            raise SettingsError(
                f"{name}'s stored encoder may have seen the held-out edges, so it cannot be scored "
                "on links. Leave out the setting pretrained."
            )
        if self.workers > 1 and not is_network:
            raise SettingsError(f"{name} trains in one process. Use hgt, or leave out --workers.")
        check_workers(self.workers)
        return registry.create(name, Method, self.settings, compute)

    def recorded(self) -> dict[str, Any]:
        """The spec with every default filled in, as JSON values for a run's config."""
        settings = self.create().config.model_dump(mode="json")
        return {**self.model_dump(mode="json"), "method": self.method_name, "settings": settings}
