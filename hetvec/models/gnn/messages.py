"""The graph as a neural network sees it: directed messages between typed nodes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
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
    counts whole steps, such as years, and is NaN where a node has none. `weight` and `attributes`
    have a row for each message.

    A sample has its nodes' `whole_degrees` in the graph that it was drawn from. If it was drawn
    layer by layer, `importance[k]` weighs each node as a source k hops from the output, and is 0
    where it was not drawn.
    """

    schema: Schema
    labels: np.ndarray
    indptr: np.ndarray
    source: np.ndarray
    channel: np.ndarray
    times: np.ndarray | None = None
    weight: np.ndarray | None = None
    attributes: np.ndarray | None = None
    whole_degrees: np.ndarray | None = None
    importance: np.ndarray | None = None

    @classmethod
    def from_graph(
        cls,
        graph: Graph,
        times: np.ndarray | None = None,
        weight: np.ndarray | None = None,
        attributes: np.ndarray | None = None,
    ) -> MessageGraph:
        """Every edge in both directions, and a self message for every node. Indices are kept.

        `weight` and `attributes` have a row for each edge, relation after relation.
        """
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
        carries = weight is not None or attributes is not None
        indptr, source, channel, order = _compress(parts(), count, len(labels), schema, carries)
        messages = cls(schema, labels, indptr, source, channel, times)
        if order is None:
            return messages
        # Self messages take the row after the last edge's.
        starts = np.cumsum([0, *map(len, graph.edges.values())])
        spans = [np.tile(np.arange(*span), 2) for span in pairwise(starts)]
        edge = np.concatenate([*spans, np.full(len(labels), graph.num_edges)])[order]
        return replace(
            messages,
            weight=None if weight is None else np.append(weight, np.float32(1))[edge],
            attributes=None if attributes is None else np.pad(attributes, ((0, 1), (0, 0)))[edge],
        )

    @classmethod
    def from_messages(
        cls,
        schema: Schema,
        labels: np.ndarray,
        source: np.ndarray,
        target: np.ndarray,
        channel: np.ndarray,
        times: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> MessageGraph:
        """Exactly these one-way messages, in any order: no reverse or self message is added."""
        size = len(labels)
        for values, limit in ((source, size), (target, size), (channel, len(schema.channels))):
            # The kernels do not check their indices.
            if len(values) and not 0 <= values.min() <= values.max() < limit:
                raise IndexError(f"A message names a node or channel outside 0..{limit - 1}.")
        parts, carries = [(source, target, channel)], weight is not None
        indptr, source, channel, order = _compress(parts, len(source), size, schema, carries)
        labels, weight = labels.astype(np.int32, copy=False), picked(weight, order)
        return cls(schema, labels, indptr, source, channel, times, weight)

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_messages(self) -> int:
        return len(self.source)

    @property
    def target(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.indptr))

    @cached_property
    def degrees(self) -> np.ndarray:
        """The weight of each node's messages, its own included, in the whole graph."""
        return self._received() if self.whole_degrees is None else self.whole_degrees

    def _received(self) -> np.ndarray:
        if self.weight is None:
            return np.diff(self.indptr).astype(np.float32)
        return np.bincount(self.target, self.weight, self.num_nodes).astype(np.float32)

    def part(
        self, nodes: np.ndarray, indptr: np.ndarray, kept: np.ndarray, position: np.ndarray
    ) -> MessageGraph:
        """A sample: the messages at positions `kept`, among `nodes`, numbered by `position`."""
        return MessageGraph(
            self.schema,
            self.labels[nodes],
            indptr,
            position[self.source[kept]],
            self.channel[kept],
            picked(self.times, nodes),
            picked(self.weight, kept),
            picked(self.attributes, kept),
            self.degrees[nodes],
        )

    def by_label(self, marked: np.ndarray) -> np.ndarray:
        """The nodes that a boolean array marks, ordered by label and then by index."""
        nodes = np.flatnonzero(marked)
        return nodes[np.argsort(self.labels[nodes], kind="stable")]

    def where(self, keep: np.ndarray) -> MessageGraph:
        """The messages for which the boolean array `keep` holds."""
        indptr = self.indptr - np.searchsorted(np.flatnonzero(~keep), self.indptr)
        left = replace(
            self,
            indptr=indptr,
            source=self.source[keep],
            channel=self.channel[keep],
            weight=picked(self.weight, keep),
            attributes=picked(self.attributes, keep),
        )
        if self.whole_degrees is None:
            return left
        return replace(left, whole_degrees=self.degrees - self._received() + left._received())

    def messages_to(self, nodes: np.ndarray) -> np.ndarray:
        """The positions of these nodes' messages, node after node."""
        counts = self.indptr[nodes + 1] - self.indptr[nodes]
        firsts = self.indptr[nodes + 1] - np.cumsum(counts)
        return np.repeat(firsts, counts) + np.arange(counts.sum())

    def without(self, relation: Relation, pairs: np.ndarray) -> MessageGraph:
        """Drop the relation's edges between `pairs` [n, 2] of nodes: both ways, duplicates too."""
        suspects = self.messages_to(np.unique(pairs))
        suspects = suspects[self.channel[suspects] & ~1 == self.schema.channel_of(relation)]
        target = np.searchsorted(self.indptr, suspects, side="right") - 1
        keep = np.ones(self.num_messages, bool)
        keep[suspects] = ~np.isin(unordered(self.source[suspects], target), unordered(*pairs.T))
        return self.where(keep)


@dataclass(frozen=True, eq=False)
class Part:
    """Messages among some nodes. `nodes` holds their indices in the graph, ascending."""

    nodes: np.ndarray
    messages: MessageGraph

    def local(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.nodes, nodes)


Messages = tuple[np.ndarray, np.ndarray, np.ndarray | int]


def unordered(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number for each pair of nodes, whichever of the two comes first."""
    return np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)


def picked(values: np.ndarray | None, index: np.ndarray | None) -> np.ndarray | None:
    return None if values is None else values[index]


def _compress(
    parts: Iterable[Messages], count: int, num_nodes: int, schema: Schema, with_order: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Order (source, target, channel) parts by one vectorised sort of packed 64-bit keys.

    The last result, which takes a second sort, is where each message was among the parts.
    """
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
    order = keys.argsort() if with_order else None
    keys.sort()
    indptr = np.searchsorted(keys, np.arange(num_nodes + 1) << (node_bits + channel_bits))
    source = keys.astype(np.int32) & ((1 << node_bits) - 1)
    keys >>= node_bits
    return indptr, source, keys.astype(np.int32) & ((1 << channel_bits) - 1), order
