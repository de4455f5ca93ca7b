"""An embedder that adds a step to another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hetvec.models.base import Embedder

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class Wrapper(Embedder[Any]):
    """Passes for `inner`: it has the same name, settings and traits."""

    def __init__(self, inner: Embedder) -> None:
        super().__init__(inner.config, inner.compute)
        self.inner = inner
        for trait in ("name", "warm_starts", "near_means", "reads_properties"):
            setattr(self, trait, getattr(inner, trait))

    def memory_needed(self, graph: Graph) -> int:
        return self.inner.memory_needed(graph)
