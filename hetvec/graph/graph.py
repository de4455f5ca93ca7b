"""The typed graph that connectors produce and every method reads."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError, unknown

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from torch_geometric.data import Data, HeteroData

Columns = Mapping[str, pa.Array]

# The label and the type in a graph whose source names none.
DEFAULT_LABEL, DEFAULT_TYPE = "Node", "LINKED"


class Relation(NamedTuple):
    """A relationship type between two labels."""

    source: str
    type: str
    target: str

    def __str__(self) -> str:
        return ".".join(self)


@dataclass(frozen=True)
class Key:
    """The properties that identify a label's nodes in the database, and their types.

    With no properties, the ids are element ids, and `Nodes.fingerprints` guards against reuse.
    For a type that a query defines, `labels` are those that its nodes have in the database.
    """

    properties: tuple[str, ...] = ("id",)
    types: tuple[str, ...] = ("string",)
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Nodes:
    """One label's nodes. A node's position here is its *row*."""

    ids: pa.Array
    properties: Columns = field(default_factory=dict)
    key: Key = Key()
    other_labels: pa.Array | None = None
    fingerprints: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def rows_of(self, ids: pa.Array | list[str]) -> np.ndarray:
        """The row of each id, or -1 where there is none."""
        wanted = pa.array(ids, self.ids.type) if isinstance(ids, list) else ids
        return pc.index_in(wanted, self.ids).fill_null(-1).to_numpy()

    def take(self, rows: np.ndarray) -> Nodes:
        return Nodes(
            self.ids.take(rows),
            {name: column.take(rows) for name, column in self.properties.items()},
            self.key,
            None if self.other_labels is None else self.other_labels.take(rows),
            None if self.fingerprints is None else self.fingerprints.take(rows),
        )


@dataclass(frozen=True, eq=False)
class Edges:
    """One relation's edges, as int32 rows of its source and target labels."""

    source: np.ndarray
    target: np.ndarray
    properties: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.source)

    def where(self, keep: np.ndarray) -> Edges:
        """The edges for which the boolean array `keep` holds."""
        columns = {name: column.filter(keep) for name, column in self.properties.items()}
        return Edges(self.source[keep], self.target[keep], columns)


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes by label and edges by relation. Immutable: changes return a new graph.

    A node's *index* is `offsets[label] + row`, so the labels lie end to end in order.
    `dropped` counts what was left out on the way here, by reason.
    """

    nodes: Mapping[str, Nodes]
    edges: Mapping[Relation, Edges]
    graphs: pa.Table | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        return sum(map(len, self.nodes.values()))

    @property
    def num_edges(self) -> int:
        return sum(map(len, self.edges.values()))

    @cached_property
    def offsets(self) -> dict[str, int]:
        starts = accumulate(map(len, self.nodes.values()), initial=0)
        return dict(zip(self.nodes, starts, strict=False))

    def span(self, label: str) -> slice:
        """The indices of a label's nodes."""
        size = len(self.nodes_of(label))
        return slice(self.offsets[label], self.offsets[label] + size)

    def nodes_of(self, label: str) -> Nodes:
        """A label's nodes, for a label that a user typed."""
        if label not in self.nodes:
            raise InputError(unknown("label", label, self.nodes))
        return self.nodes[label]

    def matrix(self, relation: Relation) -> csr_array:
        """The relation as a 0/1 float32 matrix, source rows by target rows."""
        from scipy.sparse import csr_array

        edges = self.edges[relation]
        shape = len(self.nodes[relation.source]), len(self.nodes[relation.target])
        ones = np.ones(len(edges), np.float32)
        matrix = csr_array((ones, (edges.source, edges.target)), shape=shape)
        matrix.data[:] = 1
        return matrix

    def with_edges(self, relation: Relation, edges: Edges) -> Graph:
        return replace(self, edges={**self.edges, relation: edges})

    def subgraph(self, keep: Mapping[str, np.ndarray]) -> Graph:
        """Keep the nodes that a label's boolean array marks; labels not named stay whole."""
        masks = {
            label: keep[label] if label in keep else np.ones(len(nodes), bool)
            for label, nodes in self.nodes.items()
        }
        new_rows = {label: np.cumsum(mask, dtype=np.int32) - 1 for label, mask in masks.items()}
        nodes = {label: self.nodes[label].take(np.flatnonzero(masks[label])) for label in masks}
        edges = {}
        for relation, old in self.edges.items():
            kept = old.where(
                masks[relation.source][old.source] & masks[relation.target][old.target]
            )
            edges[relation] = replace(
                kept,
                source=new_rows[relation.source][kept.source],
                target=new_rows[relation.target][kept.target],
            )
        return replace(self, nodes=nodes, edges=edges)

    def to_pyg(self, include: Collection[str] = (), exclude: Collection[str] = ()) -> HeteroData:
        """The graph for PyTorch Geometric. See `hetvec.graph.pyg.to_pyg`."""
        from hetvec.graph.pyg import to_pyg

        return to_pyg(self, include, exclude)

    @staticmethod
    def from_pyg(data: HeteroData | Data) -> Graph:
        """A graph from PyTorch Geometric. See `hetvec.graph.pyg.from_pyg`."""
        from hetvec.graph.pyg import from_pyg

        return from_pyg(data)

    def __repr__(self) -> str:
        return (
            f"Graph({self.num_nodes:,} nodes in {len(self.nodes)} labels, "
            f"{self.num_edges:,} edges in {len(self.edges)} relations)"
        )
