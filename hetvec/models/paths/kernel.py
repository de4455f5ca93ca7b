"""Degree-weighted path counts for one query at a time, over a tree of metapaths.

The kernels keep to plain loops, which compile several times faster than numpy's functions do.
Nodes and edges are unsigned, which spares each access numba's check for a negative index.
"""

from typing import NamedTuple

import numpy as np

from hetvec.models.kernels import inlined, kernel

NOTHING, EVERYTHING = -1, -2
SQUARE = -1

# Added with every weight, so that a sum of zero means a node that nothing has reached.
_TRACE = np.float32(1e-30)
# A positive float32 shifted by this keeps its size to within an eighth.
_TO_LEVEL, _LEVELS = 20, 2048


class Hops(NamedTuple):
    """Weighted sparse matrices laid end to end. Hop `h` has its rows from `first_row[h]` on.

    A hop of the ranked relation that leaves the query's label has one bit in `bit`; its reverse
    has that bit in `back_bit`. `ranked` lists the former.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    first_row: np.ndarray
    bit: np.ndarray
    back_bit: np.ndarray
    ranked: np.ndarray
    ends_at_query_label: np.ndarray
    widest: int
    damping: float


class Tree(NamedTuple):
    """Metapaths that share their prefixes. Each follows its `parent`; place 0 is the query.

    `ends` has the place at which each feature's metapath ends.
    """

    hop: np.ndarray
    parent: np.ndarray
    ends: np.ndarray


class Scratch(NamedTuple):
    """What one thread works in.

    The frontier of place `i` in the tree is `starts[i]:starts[i + 1]` of `nodes` and `values`.
    `sums`, `hidden` and `slot_of` go by node, and are zero between uses. `_cut` reads each item's
    `costs` and its `worth`, whose bits are `levels`.
    """

    starts: np.ndarray
    nodes: np.ndarray
    values: np.ndarray
    norms: np.ndarray
    sums: np.ndarray
    hidden: np.ndarray
    slot_of: np.ndarray
    found: np.ndarray
    worth: np.ndarray
    levels: np.ndarray
    costs: np.ndarray
    spent: np.ndarray

    @staticmethod
    def of(hops: Hops, tree: Tree, budget: int) -> "Scratch":
        room, size = len(tree.hop) * min(budget, hops.widest) + 1, hops.widest + 1
        worth = np.empty(size, np.float32)
        return Scratch(
            np.zeros(len(tree.hop) + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
            np.empty(len(tree.ends), np.float32),
            np.zeros(size, np.float32),
            np.zeros(size, np.uint8),
            np.zeros(size, np.int32),
            np.empty(size, np.uint32),
            worth,
            worth.view(np.int32),
            np.empty(size, np.int64),
            np.empty(_LEVELS, np.int64),
        )


@inlined
def _one_edge_fewer(indptr: np.ndarray, row: int, damping: float) -> np.float32:
    """What a row's weights are multiplied by when it loses an edge."""
    degree = indptr[row + 1] - indptr[row]
    return np.float32((degree / (degree - 1 if degree > 1 else 1)) ** damping)


@inlined
def _cut(size: int, budget: int, scratch: Scratch) -> tuple[int, int]:
    """The level above which all items fit in the budget, and what they leave of it."""
    levels, costs, spent = scratch.levels, scratch.costs, scratch.spent
    for level in range(_LEVELS):
        spent[level] = 0
    for i in range(size):
        spent[levels[i] >> _TO_LEVEL] += costs[i]
    level = _LEVELS - 1
    while level and spent[level] <= budget:
        budget -= spent[level]
        level -= 1
    return level, budget


@inlined
def _advance(hops: Hops, hop: int, parent: int, at: int, budget: int, scratch: Scratch) -> int:
    """Push the parent's frontier over at most `budget` edges, and return where the new one ends."""
    starts, nodes, values, sums = scratch.starts, scratch.nodes, scratch.values, scratch.sums
    hidden, worth, levels, costs = scratch.hidden, scratch.worth, scratch.levels, scratch.costs
    indptr, indices, weights = hops.indptr, hops.indices, hops.weights
    first, size = starts[parent], starts[parent + 1] - starts[parent]
    first_row, edges = hops.first_row[hop], 0
    for i in range(size):
        row = first_row + nodes[first + i]
        costs[i] = indptr[row + 1] - indptr[row]
        edges += costs[i]
    least, spare = -1, 0
    if edges > budget:
        # What passes through a hub is spread thin, so hubs are what gets cut.
        for i in range(size):
            worth[i] = values[first + i] / np.sqrt(np.float32(costs[i] + 1))
        least, spare = _cut(size, budget, scratch)

    reached, back_bit = np.uint64(starts[at]), hops.back_bit[hop]
    for i in range(size):
        level, count = levels[i] >> _TO_LEVEL if edges > budget else 0, costs[i]
        if level < least:
            continue
        if level == least:
            count = count if count < spare else spare
            spare -= count
        node, value = nodes[first + i], values[first + i]
        if hidden[node] & back_bit:
            value *= _one_edge_fewer(indptr, first_row + node, hops.damping)
        start = indptr[first_row + node]
        for edge in range(np.uint64(start), np.uint64(start + count)):
            other = indices[edge]
            nodes[reached] = other
            reached += np.uint64(sums[other] == 0)
            sums[other] += value * weights[edge] + _TRACE

    end, bit, lost = starts[at], hops.bit[hop], 0
    query = nodes[0] if hops.ends_at_query_label[hop] else -1
    for place in range(np.uint64(end), reached):
        node = nodes[place]
        value, sums[node] = sums[node], 0
        if hidden[node] & bit:
            if not parent:
                lost += 1
                continue
            value *= _one_edge_fewer(indptr, hops.first_row[hop ^ 1] + node, hops.damping)
        nodes[end], values[end] = node, value
        end += node != query
    if 0 < lost < edges:
        for i in range(starts[at], end):
            values[i] *= (edges / (edges - lost)) ** hops.damping
    return end


@inlined
def _shortlist(
    hops: Hops,
    ends: np.ndarray,
    strengths: np.ndarray,
    popular: np.ndarray,
    slots: np.ndarray,
    scratch: Scratch,
) -> None:
    """Fill `slots` with the new partners that weigh most over all metapaths, then popular ones."""
    starts, nodes, values, norms = scratch.starts, scratch.nodes, scratch.values, scratch.norms
    sums, found, levels = scratch.sums, scratch.found, scratch.levels
    query, known = nodes[0], 0
    for hop in hops.ranked:
        row = hops.first_row[hop] + query
        for edge in range(hops.indptr[row], hops.indptr[row + 1]):
            found[known] = partner = hops.indices[edge]
            known += sums[partner] == 0
            sums[partner] = -np.inf
        if hops.ends_at_query_label[hop] and sums[query] == 0:
            found[known], sums[query] = query, -np.inf
            known += 1
    size = np.uint64(known)
    for feature in range(len(ends)):
        share = strengths[feature] / norms[feature]
        for place in range(np.uint64(starts[ends[feature]]), np.uint64(starts[ends[feature] + 1])):
            found[size] = node = nodes[place]
            size += np.uint64(sums[node] == 0)
            sums[node] += share * values[place] + _TRACE

    reached, filled = np.int64(size) - known, 0
    for i in range(reached):
        scratch.worth[i], scratch.costs[i] = sums[found[known + i]], 1
    least, spare = _cut(reached, len(slots) - len(slots) // 8, scratch)
    for i in range(reached):
        level = levels[i] >> _TO_LEVEL
        spare -= level == least
        if level > least or (level == least and spare >= 0):
            slots[filled], sums[found[known + i]] = found[known + i], -np.inf
            filled += 1
    for partner in popular:
        if filled == len(slots):
            break
        if sums[partner] >= 0:
            slots[filled] = partner
            filled += 1
    for place in range(size):
        sums[found[place]] = 0


@inlined
def _write(ends: np.ndarray, partners: np.ndarray, x: np.ndarray, scratch: Scratch) -> None:
    """Copy the frontiers' values into the rows of `x` that stand for their nodes."""
    starts, nodes, values, norms = scratch.starts, scratch.nodes, scratch.values, scratch.norms
    slot_of = scratch.slot_of
    for slot in range(len(partners)):
        slot_of[partners[slot]] = slot + 1
    for feature in range(len(ends)):
        for place in range(np.uint64(starts[ends[feature]]), np.uint64(starts[ends[feature] + 1])):
            if slot_of[nodes[place]]:
                slot, value = slot_of[nodes[place]] - 1, values[place]
                x[slot, feature] = value / norms[feature]
                x[slot, len(ends) + feature] = np.sqrt(np.sqrt(value))
    # A partner may be both given and shortlisted. Its last slot has the values.
    for slot in range(len(partners)):
        last = slot_of[partners[slot]] - 1
        for column in range(2 * len(ends) if last > slot else 0):
            x[slot, column] = x[last, column]
        if last == slot:
            slot_of[partners[slot]] = 0


@kernel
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
    x: np.ndarray,
    scratch: Scratch,
) -> None:
    """Write path counts into the zeros `x` [queries, slots, at least twice the features].

    First come the counts over their norm among all partners, and then their fourth roots.
    `partners` is [queries, slots]. Its first `given` columns are read, the others are filled with
    a shortlist, and -1 is an empty slot. The counts are those of the graph without the query's
    edges to `hide`, a partner or NOTHING or EVERYTHING. No path returns to its query, so hiding
    takes only a mask on the first hop and a correction of the hidden partners' degrees.
    """
    starts, nodes, values, hidden = scratch.starts, scratch.nodes, scratch.values, scratch.hidden
    for case in range(len(queries)):
        nodes[0], values[0], starts[1] = queries[case], 1, 1
        for hop in hops.ranked:
            row = hops.first_row[hop] + queries[case]
            for edge in range(hops.indptr[row], hops.indptr[row + 1]):
                if hide[case] == EVERYTHING or hide[case] == hops.indices[edge]:
                    hidden[hops.indices[edge]] |= hops.bit[hop]
        for at in range(1, len(tree.hop)):
            parent, end = tree.parent[at], starts[at]
            if tree.hop[at] == SQUARE:
                for i in range(starts[parent], starts[parent + 1]):
                    nodes[end], values[end] = nodes[i], values[i] * values[i]
                    end += 1
            elif starts[parent + 1] > starts[parent]:
                end = _advance(hops, tree.hop[at], parent, at, budget, scratch)
            starts[at + 1] = end
        for hop in hops.ranked:
            row = hops.first_row[hop] + queries[case]
            for edge in range(hops.indptr[row], hops.indptr[row + 1]):
                hidden[hops.indices[edge]] = 0

        for feature in range(len(tree.ends)):
            total = 1e-40
            for i in range(starts[tree.ends[feature]], starts[tree.ends[feature] + 1]):
                total += np.float64(values[i]) * values[i]
            scratch.norms[feature] = np.sqrt(total)
        if given < partners.shape[1]:
            _shortlist(hops, tree.ends, strengths, popular, partners[case, given:], scratch)
        _write(tree.ends, partners[case], x[case], scratch)
