"""Degree-weighted path counts for one query at a time, over a tree of metapaths."""

from typing import NamedTuple

import numpy as np
from numba import njit

NOTHING, EVERYTHING = -1, -2
SQUARE = -1


class Hops(NamedTuple):
    """Weighted sparse matrices laid end to end. Hop `h` has its rows from `first_row[h]` on.

    A hop of the ranked relation that leaves the query's label has one bit in `bit`; its reverse
    has that bit in `back_bit`.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    first_row: np.ndarray
    reverse: np.ndarray
    bit: np.ndarray
    back_bit: np.ndarray
    ends_at_query_label: np.ndarray
    widest: int
    damping: float


class Tree(NamedTuple):
    """Metapaths that share their prefixes, depth first. `after` skips a branch."""

    hop: np.ndarray
    depth: np.ndarray
    feature: np.ndarray
    after: np.ndarray


@njit(nogil=True, cache=True, inline="always")
def _span(hops: Hops, hop: int, node: int) -> tuple[int, int]:
    row = hops.first_row[hop] + node
    return hops.indptr[row], hops.indptr[row + 1]


@njit(nogil=True, cache=True)
def _one_edge_fewer(hops: Hops, hop: int, node: int) -> float:
    """What a node's weights on a hop are multiplied by when it loses an edge."""
    start, stop = _span(hops, hop, node)
    return ((stop - start) / max(stop - start - 1, 1)) ** hops.damping


@njit(nogil=True, cache=True)
def _mark(hops: Hops, query: int, hide: int, hidden: np.ndarray, on: bool) -> None:
    """Set or clear, for each hidden partner, the bits of the hops that join it to the query."""
    for hop in range(len(hops.bit)):
        if hops.bit[hop]:
            start, stop = _span(hops, hop, query)
            for partner in hops.indices[start:stop]:
                if hide == EVERYTHING or hide == partner:  # noqa: SIM109
                    hidden[partner] = hidden[partner] | hops.bit[hop] if on else 0


@njit(nogil=True, cache=True)
def _roughly_descending(values: np.ndarray) -> np.ndarray:
    """Order float32 values of at least 0 to within an eighth, by counting their leading bits."""
    ranks = 2047 - (values.view(np.int32) >> 20)
    starts = np.zeros(2049, np.int32)
    for rank in ranks:
        starts[rank + 1] += 1
    starts = np.cumsum(starts)
    order = np.empty(len(values), np.int32)
    for i, rank in enumerate(ranks):
        order[starts[rank]] = i
        starts[rank] += 1
    return order


@njit(nogil=True, cache=True)
def _advance(
    hops: Hops,
    hop: int,
    query: int,
    is_first: bool,
    hidden: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    budget: int,
    sums: np.ndarray,
    new_nodes: np.ndarray,
    new_values: np.ndarray,
) -> int:
    """Push a frontier one hop over at most `budget` edges, and return the new frontier's size."""
    edges = 0
    for node in nodes:
        start, stop = _span(hops, hop, node)
        edges += stop - start
    if edges > budget:
        # What passes through a hub is spread thin, so hubs come last and are what gets cut.
        thickness = np.zeros(len(nodes), np.float32)
        for i, node in enumerate(nodes):
            start, stop = _span(hops, hop, node)
            thickness[i] = values[i] * hops.weights[start] if stop > start else 0
        order = _roughly_descending(thickness)
        nodes, values = nodes[order], values[order]

    size, indices, weights = 0, hops.indices, hops.weights
    for i, node in enumerate(nodes):
        start, stop = _span(hops, hop, node)
        stop = min(stop, start + budget)
        budget -= stop - start
        value = values[i]
        if hops.back_bit[hop] and hidden[node] & hops.back_bit[hop]:
            value *= np.float32(_one_edge_fewer(hops, hop, node))
        for edge in range(start, stop):
            other = indices[edge]
            new_nodes[size] = other
            size += sums[other] == 0
            sums[other] += value * weights[edge] + np.float32(1e-30)
        if not budget:
            break

    kept, bit, lost = 0, hops.bit[hop], 0
    avoid = query if hops.ends_at_query_label[hop] else -1
    for i in range(size):
        node = new_nodes[i]
        value, sums[node] = sums[node], 0
        if bit and hidden[node] & bit:
            if is_first:
                lost += 1
                continue
            value *= np.float32(_one_edge_fewer(hops, hops.reverse[hop], node))
        if node != avoid:
            new_nodes[kept], new_values[kept] = node, value
            kept += 1
    if lost and kept:
        start, stop = _span(hops, hop, query)
        new_values[:kept] *= np.float32(((stop - start) / (stop - start - lost)) ** hops.damping)
    return kept


@njit(nogil=True, cache=True)
def _shortlist(
    hops: Hops,
    query: int,
    nodes: np.ndarray,
    values: np.ndarray,
    spans: np.ndarray,
    shares: np.ndarray,
    popular: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Fill `slots` with the new partners that weigh most over all metapaths, then popular ones."""
    size = 0
    for hop in range(len(hops.bit)):
        if hops.bit[hop]:
            start, stop = _span(hops, hop, query)
            for partner in hops.indices[start:stop]:
                found[size] = partner
                size += sums[partner] == 0
                sums[partner] = -np.inf
            if hops.ends_at_query_label[hop] and sums[query] == 0:
                found[size], sums[query] = query, -np.inf
                size += 1
    known = size
    for feature in range(len(spans)):
        for i in range(spans[feature, 0], spans[feature, 1]):
            found[size] = nodes[i]
            size += sums[nodes[i]] == 0
            sums[nodes[i]] += shares[feature] * values[i] + np.float32(1e-30)

    reached, filled = found[known:size], 0
    room = len(slots) - len(slots) // 8
    least = np.partition(sums[reached], -room)[-room] if len(reached) > room else np.float32(0)
    for ties in (False, True):
        for node in reached:
            if filled < room and (sums[node] == least if ties else sums[node] > least):
                slots[filled], sums[node] = node, -np.inf
                filled += 1
    for node in popular:
        if filled == len(slots):
            break
        if sums[node] >= 0:
            slots[filled] = node
            filled += 1
    sums[found[:size]] = 0


@njit(nogil=True, cache=True)
def count_paths(
    hops: Hops,
    tree: Tree,
    budget: int,
    queries: np.ndarray,
    hide: np.ndarray,
    strengths: np.ndarray,
    popular: np.ndarray,
    partners: np.ndarray,
    given: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted path counts [queries, slots, features], and each feature's norm over all partners.

    `partners` is [queries, slots]. Its first `given` columns are read, the others are filled with
    a shortlist, and -1 is an empty slot. The counts are those of the graph without the query's
    edges to `hide`, a partner or NOTHING or EVERYTHING. No path returns to its query, so hiding
    takes only a mask on the first hop and a correction of the hidden partners' degrees.
    """
    counts = np.zeros((len(queries), partners.shape[1], len(strengths)), np.float32)
    norms = np.zeros((len(queries), len(strengths)), np.float32)
    sums, hidden = np.zeros(hops.widest, np.float32), np.zeros(hops.widest, np.uint8)
    found = np.empty(hops.widest + 1, np.int32)
    levels, room = tree.depth.max() + 1 if len(tree.depth) else 1, min(budget, hops.widest) + 1
    nodes, values = np.empty((levels, room), np.int32), np.empty((levels, room), np.float32)
    sizes = np.ones(levels, np.int64)
    end_nodes, end_values = np.empty(room, np.int32), np.empty(room, np.float32)
    spans = np.zeros((len(strengths), 2), np.int64)

    for case, query in enumerate(queries):
        if hide[case] != NOTHING:
            _mark(hops, query, hide[case], hidden, True)
        nodes[0, 0], values[0, 0], spans[:] = query, 1, 0
        at = used = 0
        while at < len(tree.hop):
            hop, depth, feature = tree.hop[at], tree.depth[at], tree.feature[at]
            size = sizes[depth - 1]
            old_nodes, old_values = nodes[depth - 1, :size], values[depth - 1, :size]
            if hop == SQUARE:
                nodes[depth, :size], values[depth, :size] = old_nodes, old_values * old_values
            else:
                size = _advance(
                    hops,
                    hop,
                    query,
                    depth == 1,
                    hidden,
                    old_nodes,
                    old_values,
                    budget,
                    sums,
                    nodes[depth],
                    values[depth],
                )
            sizes[depth] = size
            at = at + 1 if size else tree.after[at]
            if feature >= 0 and size:
                if used + size > len(end_nodes):
                    end_nodes = np.concatenate((end_nodes, end_nodes))
                    end_values = np.concatenate((end_values, end_values))
                total = 0.0
                for i in range(size):
                    end_nodes[used + i], end_values[used + i] = nodes[depth, i], values[depth, i]
                    total += np.float64(values[depth, i]) ** 2
                norms[case, feature] = max(np.sqrt(total), 1e-20)
                spans[feature, 0], spans[feature, 1] = used, used + size
                used += size
        if hide[case] != NOTHING:
            _mark(hops, query, hide[case], hidden, False)

        slots = partners[case]
        if given < len(slots):
            shares = strengths / np.maximum(norms[case], np.float32(1e-20))
            _shortlist(
                hops,
                query,
                end_nodes,
                end_values,
                spans,
                shares,
                popular,
                sums,
                found,
                slots[given:],
            )
        for feature in range(len(spans)):
            start, stop = spans[feature]
            if stop > start:
                for i in range(start, stop):
                    sums[end_nodes[i]] = end_values[i]
                for slot, partner in enumerate(slots):
                    if partner >= 0:
                        counts[case, slot, feature] = sums[partner]
                for i in range(start, stop):
                    sums[end_nodes[i]] = 0
    return counts, norms
