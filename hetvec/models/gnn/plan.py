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
    the inputs, or None when the two are the same nodes.
    """

    source_offsets: Offsets
    target_offsets: Offsets
    own: Tensor | None
    indptr: Tensor
    source: Tensor
    channel: Tensor
    gaps: Gaps | None
    channel_counts: tuple[int, ...]

    @cached_property
    def target(self) -> Tensor:
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.source)).int()

    @cached_property
    def by_channel(self) -> Tensor:
        """The messages' positions, ordered by channel and then by target."""
        return self.channel.argsort(stable=True).int()

    def to(self, device: torch.device | str) -> Block:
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
    for _ in range(layers):
        if blocks and blocks[0].own is None:
            # The neighbourhood has stopped growing.
            blocks.insert(0, blocks[0])
        else:
            targets, block = _block(graph, targets, marked)
            blocks.insert(0, block)
    return Plan(graph.schema, targets, tuple(blocks), order)


def _block(
    graph: MessageGraph, targets: np.ndarray, marked: np.ndarray
) -> tuple[np.ndarray, Block]:
    """The nodes that `targets` read, and the block between them. Those nodes join `marked`."""
    counts = np.zeros(len(graph.schema.channels), np.int64)
    arrays = graph.indptr, graph.source, graph.channel
    indptr, source, channel = _incoming(*arrays, targets, marked, counts)
    sources, position = _number(graph, marked)
    return sources, Block(
        _offsets(graph.labels[sources], graph.schema),
        _offsets(graph.labels[targets], graph.schema),
        None if len(sources) == len(targets) else torch.from_numpy(position[targets]).long(),
        torch.from_numpy(indptr),
        torch.from_numpy(position.take(source)),
        torch.from_numpy(channel),
        _gaps(graph, source, targets, indptr),
        tuple(counts.tolist()),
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
