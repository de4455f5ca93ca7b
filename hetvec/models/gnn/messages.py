"""The graph as a neural network sees it: directed messages between typed nodes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Relation


class Channel(NamedTuple):
    """A kind of message, from nodes of label `source` to nodes of label `target`."""

    source: str
    type: str
    target: str
    direction: Literal["forward", "reverse", "self"]


@dataclass(frozen=True)
class Schema:
    """Numbers the labels and the channels.

    Relation r is channel 2r and its reverse 2r + 1. One self channel per label follows them.
    """

    labels: tuple[str, ...]
    relations: tuple[Relation, ...]

    @classmethod
    def of(cls, graph: Graph) -> Schema:
        return cls(tuple(graph.nodes), tuple(graph.edges))

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        channels = []
        for source, name, target in self.relations:
            channels.append(Channel(source, name, target, "forward"))
            channels.append(Channel(target, name, source, "reverse"))
        return (*channels, *(Channel(label, "", label, "self") for label in self.labels))

    @property
    def first_self_channel(self) -> int:
        return 2 * len(self.relations)

    def channel_of(self, relation: Relation) -> int:
        """The relation's forward channel."""
        return 2 * self.relations.index(relation)


@dataclass(frozen=True, eq=False)
class MessageGraph:
    """Messages in CSR form, ordered by target, then channel, then source.

    `labels` is each node's position in `schema.labels`; nodes may come in any order. `times`
    counts whole steps, such as years, and is NaN where a node has none.
    """

    schema: Schema
    labels: np.ndarray
    indptr: np.ndarray
    source: np.ndarray
    channel: np.ndarray
    times: np.ndarray | None = None

    @classmethod
    def from_graph(cls, graph: Graph, times: np.ndarray | None = None) -> MessageGraph:
        """Every edge in both directions, and a self message for every node. Indices are kept."""
        schema = Schema.of(graph)
        sizes = [len(nodes) for nodes in graph.nodes.values()]
        labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

        def parts() -> Iterable[Messages]:
            for relation, edges in graph.edges.items():
                source = edges.source + graph.offsets[relation.source]
                target = edges.target + graph.offsets[relation.target]
                yield source, target, schema.channel_of(relation)
                yield target, source, schema.channel_of(relation) + 1
            nodes = np.arange(len(labels))
            yield nodes, nodes, schema.first_self_channel + labels

        count = 2 * graph.num_edges + len(labels)
        return cls(schema, labels, *_compress(parts(), count, len(labels), schema), times)

    @classmethod
    def from_messages(
        cls,
        schema: Schema,
        labels: np.ndarray,
        source: np.ndarray,
        target: np.ndarray,
        channel: np.ndarray,
        times: np.ndarray | None = None,
    ) -> MessageGraph:
        """Exactly these one-way messages, in any order: no reverse or self message is added."""
        size = len(labels)
        for values, limit in ((source, size), (target, size), (channel, len(schema.channels))):
            # The kernels do not check their indices.
            if len(values) and not 0 <= values.min() <= values.max() < limit:
                raise IndexError(f"A message names a node or channel outside 0..{limit - 1}.")
        arrays = _compress([(source, target, channel)], len(source), size, schema)
        return cls(schema, labels.astype(np.int32, copy=False), *arrays, times)

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_messages(self) -> int:
        return len(self.source)

    @property
    def target(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.indptr))

    def by_label(self, marked: np.ndarray) -> np.ndarray:
        """The nodes that a boolean array marks, ordered by label and then by index."""
        nodes = np.flatnonzero(marked)
        return nodes[np.argsort(self.labels[nodes], kind="stable")]

    def where(self, keep: np.ndarray) -> MessageGraph:
        """The messages for which the boolean array `keep` holds."""
        indptr = self.indptr - np.searchsorted(np.flatnonzero(~keep), self.indptr)
        return replace(self, indptr=indptr, source=self.source[keep], channel=self.channel[keep])

    def without(self, relation: Relation, pairs: np.ndarray) -> MessageGraph:
        """Drop the relation's edges between `pairs` [n, 2] of nodes: both ways, duplicates too."""

        def unordered(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)

        suspects = np.flatnonzero(self.channel & ~1 == self.schema.channel_of(relation))
        target = np.searchsorted(self.indptr, suspects, side="right") - 1
        keep = np.ones(self.num_messages, bool)
        keep[suspects] = ~np.isin(unordered(self.source[suspects], target), unordered(*pairs.T))
        return self.where(keep)


Messages = tuple[np.ndarray, np.ndarray, np.ndarray | int]


def _compress(
    parts: Iterable[Messages], count: int, num_nodes: int, schema: Schema
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Order (source, target, channel) parts by one vectorised sort of packed 64-bit keys."""
    node_bits, channel_bits = num_nodes.bit_length(), len(schema.channels).bit_length()
    if 2 * node_bits + channel_bits > 63:
        raise InputError(
            f"{num_nodes:,} nodes in {len(schema.relations):,} relations are more than a neural "
            "method can index. Select fewer labels or relationship types."
        )
    keys = np.empty(count, np.int64)
    end = 0
    for source, target, channel in parts:
        part = keys[end : (end := end + len(source))]
        part[:] = target
        part <<= channel_bits
        part |= channel
        part <<= node_bits
        part |= source
    keys.sort()
    indptr = np.searchsorted(keys, np.arange(num_nodes + 1) << (node_bits + channel_bits))
    source = keys.astype(np.int32) & ((1 << node_bits) - 1)
    keys >>= node_bits
    return indptr, source, keys.astype(np.int32) & ((1 << channel_bits) - 1)
