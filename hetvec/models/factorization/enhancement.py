"""`spectral_propagation = true`: ProNE's second half, after any embedder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

from hetvec.errors import SettingsError
from hetvec.models.base import Embedder, Method, Settings
from hetvec.models.factorization.base import MatrixEmbedder
from hetvec.models.wrapping import Wrapper

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph

SETTING = "spectral_propagation"
_KEYS, _VECTORS, _CONTEXT, _WHITENING = (
    f"{SETTING} {name}" for name in ("keys", "vectors", "context", "whitening")
)


class Option(Settings, frozen=True, extra="allow"):
    """The setting, and beside it the embedder's own."""

    spectral_propagation: bool = Field(
        default=False, description="Then filter the vectors over the graph, as ProNE does."
    )


def offers_option(method: type[Method]) -> bool:
    """Whether the setting is added to the method's own."""
    return issubclass(method, Embedder) and SETTING not in method.Config.model_fields


class Propagated(Wrapper):
    """An embedder's vectors after spectral propagation, which have no context table.

    The embedder's own tables stay in the state, so that it warm-starts and refreshes from those.
    """

    def __init__(self, inner: Embedder) -> None:
        if inner.refuses_propagation:
            raise SettingsError(
                f"{inner.name} cannot take {SETTING}: {inner.refuses_propagation}. Leave it out."
            )
        super().__init__(inner)
        self.config = Option(spectral_propagation=True, **dict(inner.config))

    def memory_needed(self, graph: Graph) -> int:
        return super().memory_needed(graph) + 12 * self.config.dim * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        plain = self.inner.embed(graph, start and _plain(start, graph))
        if not len(plain):
            return plain
        return self._propagated(graph, *_tables(plain, graph), plain)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        before = _plain(live, graph)
        placed = self.inner.extend(graph, before, changed)
        if not len(placed):
            return placed
        (tables, found), (newer, moved) = _tables(before, graph), _tables(placed, graph)
        for table, new in zip(tables, newer, strict=True):
            table[moved] = new[moved]
        placed = replace(placed, state={**before.state, **placed.state})
        whitening = live.state[_WHITENING]
        return self._propagated(graph, tables, found | moved, placed, whitening, changed)

    def _propagated(
        self,
        graph: Graph,
        tables: list[np.ndarray],
        found: np.ndarray,
        plain: Embedding,
        whitening: np.ndarray | None = None,
        wanted: np.ndarray | bool = True,
    ) -> Embedding:
        import numpy as np

        from hetvec.graph.embedding import Embedding
        from hetvec.graph.hashing import all_node_keys
        from hetvec.models.adjacency import adjacency
        from hetvec.models.factorization.algebra import on_device
        from hetvec.models.factorization.spectral import propagate

        if isinstance(self.inner, MatrixEmbedder):
            links = self.inner.links(graph)
        else:
            links = adjacency(graph, getattr(self.config, "weight", ""))
        (vectors, whitening), device = on_device(
            self.compute,
            80 * links.nnz * tables[0].shape[1],
            lambda algebra: propagate(links, tables[0], whitening=whitening, algebra=algebra),
        )
        report: dict[str, Any] = {**plain.report, SETTING: {"device": device}}
        state = {**plain.state, _KEYS: all_node_keys(graph)[found], _WHITENING: whitening}
        state |= {name: x[found] for name, x in zip((_VECTORS, _CONTEXT), tables, strict=False)}
        placed = np.logical_and(vectors.any(axis=1), wanted)
        return replace(Embedding.of(graph, vectors, placed, report=report), state=state)


def _tables(plain: Embedding, graph: Graph) -> tuple[list[np.ndarray], np.ndarray]:
    """The vectors and any contexts in the graph's order, and which nodes have them."""
    vectors, found = plain.on(graph)
    if any(part.context is not None for part in plain.labels.values()):
        return [vectors, plain.on(graph, context=True)[0]], found
    return [vectors], found


def _plain(live: Embedding, graph: Graph) -> Embedding:
    """What the embedder itself had made, for those of its nodes that are in the graph."""
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.hashing import indices_of_keys

    state: Mapping[str, np.ndarray] = live.state
    indices = indices_of_keys(graph, state[_KEYS])
    rows = np.full(graph.num_nodes, -1)
    rows[indices[indices >= 0]] = np.flatnonzero(indices >= 0)
    vectors, *context = (state[name][rows] for name in (_VECTORS, _CONTEXT) if name in state)
    own = {name: array for name, array in state.items() if not name.startswith(SETTING)}
    return replace(Embedding.of(graph, vectors, rows >= 0, *context), state=own)
