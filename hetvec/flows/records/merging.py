"""`[merge]`: fit vectors to merged nodes, and give each member the merged vector."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from hetvec.flows.config import local_config
from hetvec.flows.source import GraphSource
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.graph.merging import Merged
from hetvec.models.base import Embedder
from hetvec.models.wrapping import Wrapper


def merge_for(graph: GraphSource, merge: Mapping[str, str] | None = None) -> dict[str, str]:
    """`merge`, or else that of `./hetvec.toml`, which says nothing about a graph in memory."""
    if merge is None and not isinstance(graph, Graph):
        merge = local_config().merge
    return dict(merge or {})


def merging(method: Embedder, merge: Mapping[str, str]) -> Embedder:
    """The method, made to see the nodes of a label that share a property's value as one."""
    return _Merging(method, merge) if merge else method


class _Merging(Wrapper):
    def __init__(self, inner: Embedder, merge: Mapping[str, str]) -> None:
        super().__init__(inner)
        self._merge = merge

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        merged = Merged(graph, self._merge)
        return merged.spread(self.inner.embed(merged.graph, start))

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        merged = Merged(graph, self._merge)
        return merged.spread(self.inner.extend(merged.graph, live, merged.any_member(changed)))
