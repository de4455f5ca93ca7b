"""Several vectors a node, kept in an embedding's state beside the one that is published."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import all_node_keys, indices_of_keys

_ABOUT = "facets"
_ARRAYS = ("codes", "shares", "vectors", "context")


@dataclass(frozen=True, eq=False)
class Facets:
    """One row for each persona of a node, or for each layer that it is in.

    `owners` holds indices of a graph's nodes, and `codes` positions in `names`. A node's `shares`
    add up to 1, and say how much of its edges' weight each row has.
    """

    kind: Literal["persona", "layer"]
    names: Sequence[str] | Sequence[int]
    owners: np.ndarray
    codes: np.ndarray
    shares: np.ndarray
    vectors: np.ndarray
    context: np.ndarray

    def to_state(self, graph: Graph) -> dict[str, np.ndarray]:
        about = json.dumps({"kind": self.kind, "names": list(self.names)})
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["keys"] = all_node_keys(graph)[self.owners]
        state = {f"{_ABOUT} {name}": array for name, array in arrays.items()}
        return {_ABOUT: np.frombuffer(about.encode(), np.uint8), **state}

    @classmethod
    def of(cls, embedding: Embedding, graph: Graph) -> Facets | None:
        """Those of the embedding's facets whose node is in `graph`; None if it has none."""
        state = embedding.state
        if _ABOUT not in state:
            return None
        about = json.loads(state[_ABOUT].tobytes())
        owners = indices_of_keys(graph, state[f"{_ABOUT} keys"])
        rows = np.flatnonzero(owners >= 0)
        rows = rows[np.argsort(owners[rows], kind="stable")]
        arrays = (state[f"{_ABOUT} {name}"][rows] for name in _ARRAYS)
        return cls(about["kind"], about["names"], owners[rows], *arrays)

    def to_table(self, graph: Graph) -> pa.Table:
        """The columns `label`, `id`, `persona` or `layer`, `share`, `vector` and `context`."""
        tables = {
            name: pa.FixedSizeListArray.from_arrays(table.ravel(), table.shape[1])
            for name, table in [("vector", self.vectors), ("context", self.context)]
        }
        own = {self.kind: pa.array(self.names).take(self.codes), "share": self.shares}
        return pa.table({**node_columns(graph, self.owners), **own, **tables})


def node_columns(graph: Graph, indices: np.ndarray) -> dict[str, pa.Array]:
    """The `label` and `id` of the nodes at these indices."""
    labels = np.searchsorted(list(graph.offsets.values()), indices, "right") - 1
    ids = pa.concat_arrays([nodes.ids.cast(pa.string()) for nodes in graph.nodes.values()])
    return {"label": pa.array(list(graph.nodes)).take(labels), "id": ids.take(indices)}
