"""The inputs of a predictor that borrows its node vectors from an embedder."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from hetvec.models.training.settings import FeatureSettings

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class VectorSettings(FeatureSettings, frozen=True):
    embedding: str = Field(default="prone", description="An embedder whose vectors help, or none.")
    dim: int = Field(default=64, ge=1, le=4096, description="Length of those vectors.")
    embedding_settings: dict[str, Any] = Field(
        default={}, description="Its other settings, as a table."
    )

    @model_validator(mode="after")
    def _embedder_exists(self) -> Self:
        self._embedder(Compute())
        return self

    def _embedder(self, compute: Compute) -> Embedder | None:
        if self.embedding == "none":
            return None
        settings = {"dim": self.dim, **self.embedding_settings}
        return registry.create(self.embedding, Embedder, settings, compute)

    def embed(self, graph: Graph, compute: Compute) -> Embedding | None:
        """The graph's vectors, unless none are wanted or the graph has nothing to embed."""
        embedder = self._embedder(replace(compute, checkpoint=None))
        if embedder is None or not graph.num_edges:
            return None
        return embedder.embed(graph) or None
