"""Which nodes and messages each layer needs in order to compute the wanted rows."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from hetvec.models.gnn.messages import MessageGraph, Schema
from hetvec.models.gnn.products import Sparse

Offsets = tuple[int, ...]


class Gaps(NamedTuple):
    """The distinct (source label, time gap) pairs, grouped by label, and each message's pair."""

    values: Tensor
    offsets: Offsets
    row: Tensor


@dataclass(frozen=True, eq=False)
class Block:
    """One layer's messages in CSR form, from its input rows to its output rows.

    Both sets of rows are grouped by label, as their offsets say. `own` is each output's row among
    the inputs, or None when the two are the same nodes. `degrees` belongs to the inputs, and
    `weight` and `attributes` to the messages. Self channels begin at `first_self`.
    """

    source_offsets: Offsets
    target_offsets: Offsets
    own: Tensor | None
    indptr: Tensor
    source: Tensor
    channel: Tensor
    gaps: Gaps | None
    channel_counts: tuple[int, ...]
    first_self: int
    degrees: Tensor
    weight: Tensor | None
    attributes: Tensor | None
    sampled: bool

    def own_rows(self, x: Tensor) -> Tensor:
        """The targets' rows, from the sources'."""
        return x if self.own is None else x.index_select(0, self.own)

    @cached_property
    def target(self) -> Tensor:
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.source)).int()

    @cached_property
    def by_channel(self) -> Tensor:
        """The messages' positions, ordered by channel and then by target."""
        return self.channel.argsort(stable=True).int()

    @cached_property
    def matrix(self) -> Sparse:
        """The messages' weights, [targets, sources].

        In a sample, a target's neighbours stand for those that were not drawn, so that its row
        sums to its whole degree. If none was drawn, its self message stands for them.
        """
        weight = torch.ones_like(self.source, dtype=torch.float32)
        weight = weight if self.weight is None else self.weight
        if self.sampled:
            is_self, degrees = self.channel >= self.first_self, self.own_rows(self.degrees)
            heard = self.per_target(weight * ~is_self)
            scale = self.per_message((degrees - 1).clamp(min=0) / heard)
            alone = self.per_message(torch.where(heard > 0, 1, degrees))
            weight = torch.where(is_self, alone, (weight * scale).nan_to_num())
        return Sparse(self.indptr.int(), self.source, weight, len(self.degrees))

    @cached_property
    def symmetric(self) -> Sparse:
        """Each weight over the roots of both its ends' degrees."""
        roots = self.degrees.clamp(min=1).rsqrt()
        scale = self.per_message(self.own_rows(roots)) * roots.index_select(0, self.source)
        return replace(self.matrix, values=self.matrix.values * scale)

    @cached_property
    def neighbours(self) -> Sparse:
        """`matrix` without self messages, and without edges of weight 0."""
        matrix = self.matrix
        kept = ((self.channel < self.first_self) & (matrix.values > 0)).nonzero()[:, 0]
        indptr = torch.searchsorted(kept, self.indptr, out_int32=True)
        return Sparse(indptr, self.source[kept], matrix.values[kept], matrix.columns)

    def per_message(self, of_targets: Tensor) -> Tensor:
        return of_targets.index_select(0, self.target)

    def per_target(self, of_messages: Tensor) -> Tensor:
        return of_messages.new_zeros(len(self.indptr) - 1).index_add(0, self.target, of_messages)

    def to(self, device: torch.device | str) -> Block:
        """The block itself if it is there already, with all that it has cached."""
        if self.source.device == torch.device(device):
            return self
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {name: v.to(device) for name, v in values.items() if isinstance(v, Tensor)}
        gaps = self.gaps and Gaps(
            self.gaps.values.to(device), self.gaps.offsets, self.gaps.row.to(device)
        )
        return replace(self, gaps=gaps, **moved)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Plan:
    """A network's blocks, first layer first.

    The network takes one row for each node of `inputs`, which is ordered by label and then by
    index. `order` picks the wanted rows from the last block's outputs.
    """

    schema: Schema
    inputs: np.ndarray
    blocks: tuple[Block, ...]
    order: Tensor | None

    def wanted_rows(self, x: Tensor) -> Tensor:
        """The wanted rows in their order, from the last block's outputs."""
        return x if self.order is None else x.index_select(0, self.order)

    def to(self, device: torch.device | str) -> Plan:
        moved = {block: block.to(device) for block in set(self.blocks)}
        order = None if self.order is None else self.order.to(device)
        return replace(self, blocks=tuple(moved[block] for block in self.blocks), order=order)


def plan_layers(graph: MessageGraph, layers: int, nodes: np.ndarray | None = None) -> Plan:
    """Plan to compute `nodes` (default: all) in the order given, and nothing they do not need."""
    wanted = np.arange(graph.num_nodes) if nodes is None else np.asarray(nodes, np.int64)
    marked = np.zeros(graph.num_nodes, bool)
    marked[wanted] = True
    targets, position = _number(graph, marked)
    order = None if np.array_equal(targets, wanted) else torch.from_numpy(position[wanted]).long()
    blocks: list[Block] = []
    for hop in range(layers):
        if graph.importance is not None:
            targets, block = _block(_drawn(graph, graph.importance[hop]), targets, marked)
            blocks.insert(0, block)
        elif blocks and blocks[0].own is None:
            # The neighbourhood has stopped growing.
            blocks.insert(0, blocks[0])
        else:
            targets, block = _block(graph, targets, marked)
            blocks.insert(0, block)
    return Plan(graph.schema, targets, tuple(blocks), order)


def _drawn(graph: MessageGraph, importance: np.ndarray) -> MessageGraph:
    """One layer of a layer-wise sample: the messages from its nodes, weighed by `importance`."""
    weight = importance[graph.source] * (1 if graph.weight is None else graph.weight)
    kept = (weight > 0) | (graph.channel >= graph.schema.first_self_channel)
    layer = replace(graph, weight=weight, whole_degrees=None).where(kept)
    return replace(layer, whole_degrees=graph.whole_degrees)


def _block(
    graph: MessageGraph, targets: np.ndarray, marked: np.ndarray
) -> tuple[np.ndarray, Block]:
    """The nodes that `targets` read, and the block between them. Those nodes join `marked`."""
    counts = np.zeros(len(graph.schema.channels), np.int64)
    arrays = graph.indptr, graph.source, graph.channel
    indptr, source, channel = _incoming(*arrays, targets, marked, counts)
    sources, position = _number(graph, marked)
    weight, attributes = (
        None if values is None else torch.from_numpy(values[graph.messages_to(targets)])
        for values in (graph.weight, graph.attributes)
    )
    return sources, Block(
        _offsets(graph.labels[sources], graph.schema),
        _offsets(graph.labels[targets], graph.schema),
        None if len(sources) == len(targets) else torch.from_numpy(position[targets]).long(),
        torch.from_numpy(indptr),
        torch.from_numpy(position.take(source)),
        torch.from_numpy(channel),
        _gaps(graph, source, targets, indptr),
        tuple(counts.tolist()),
        graph.schema.first_self_channel,
        torch.from_numpy(graph.degrees[sources]),
        weight,
        attributes,
        graph.whole_degrees is not None,
    )


def _number(graph: MessageGraph, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marked nodes by label, and each one's position among them."""
    nodes = graph.by_label(marked)
    position = np.empty(graph.num_nodes, np.int32)
    position[nodes] = np.arange(len(nodes))
    return nodes, position


def _offsets(labels: np.ndarray, schema: Schema) -> Offsets:
    return tuple(accumulate(np.bincount(labels, minlength=len(schema.labels)).tolist(), initial=0))


def _gaps(
    graph: MessageGraph, source: np.ndarray, targets: np.ndarray, indptr: np.ndarray
) -> Gaps | None:
    """An end with no time inherits the other end's, so its gap is zero.

    Gaps keep 8 significant bits. That is exact up to 256 steps, and bounds the number of distinct
    gaps whatever the times are.
    """
    if graph.times is None:
        return None
    gap = np.repeat(graph.times[targets], np.diff(indptr)) - graph.times.take(source)
    gap = np.where(np.isfinite(gap), np.rint(gap), 0).astype(np.float32) + np.float32(0)  # not -0
    code = graph.labels.take(source) << 16 | (gap.view(np.uint32) >> 16).view(np.int32)
    occurs = np.zeros(len(graph.schema.labels) << 16, bool)
    occurs[code] = True
    distinct = np.flatnonzero(occurs)
    row = np.empty(len(occurs), np.int32)
    row[distinct] = np.arange(len(distinct))
    values = (distinct.astype(np.uint32) << 16).view(np.float32)
    offsets = _offsets(distinct >> 16, graph.schema)
    return Gaps(torch.from_numpy(values), offsets, torch.from_numpy(row.take(code)))


@njit(nogil=True, cache=True)
def _incoming(
    indptr: np.ndarray,
    source: np.ndarray,
    channel: np.ndarray,
    targets: np.ndarray,
    marked: np.ndarray,
    channel_counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSR rows of `targets`. Their sources are marked, and their channels counted."""
    starts = np.empty(len(targets) + 1, np.int64)
    starts[0] = 0
    for row, node in enumerate(targets):
        starts[row + 1] = starts[row] + indptr[node + 1] - indptr[node]
    sources, channels = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    count = 0
    for node in targets:
        for message in range(indptr[node], indptr[node + 1]):
            sources[count], channels[count] = source[message], channel[message]
            marked[source[message]] = True
            channel_counts[channel[message]] += 1
            count += 1
    return starts, sources, channels
