"""HGSampling: a dense subgraph around some seeds, with a fair share for every label."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit

from hetvec.models.gnn.messages import MessageGraph, Part
from hetvec.models.gnn.subgraph import induced, run_end

_UNSEEN, _DRAWN = -1, -2
_INHERITED_HOPS = 6


class _Budgets(NamedTuple):
    """The candidates of label k lie in `node[starts[k]:ends[k]]`; `slot` leads back to them."""

    starts: np.ndarray
    ends: np.ndarray
    slot: np.ndarray
    node: np.ndarray
    budget: np.ndarray
    time: np.ndarray


class HGSampler:
    """Each of `depth` rounds draws `width` nodes of each label, by their budget squared.

    Hu et al. 2020, algorithms 1 and 2. As in the authors' code, a node credits at most `width`
    neighbours per channel. A sample costs the same on a graph of any size, and threads may
    share one sampler.
    """

    def __init__(self, graph: MessageGraph, width: int = 128, depth: int = 6) -> None:
        self.graph, self.width, self.depth = graph, width, depth
        counts = np.bincount(graph.labels, minlength=len(graph.schema.labels))
        self._starts = np.cumsum(counts) - counts
        self._local = threading.local()

    def sample(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        """The induced subgraph on the seeds and the nodes drawn.

        A node without a time inherits that of a node that credited it. Edges that are to be
        predicted are still there: remove them with `MessageGraph.without`.
        """
        graph, seeds = self.graph, np.unique(seeds).astype(np.int32)
        if len(seeds) and not 0 <= seeds[0] <= seeds[-1] < graph.num_nodes:
            raise IndexError(f"A seed is outside 0..{graph.num_nodes - 1}.")
        times = np.empty(0) if graph.times is None else np.asarray(graph.times, np.float64)
        arrays = graph.indptr, graph.source, graph.channel, graph.labels, times
        budgets = self._budgets()
        nodes, times = _draw(arrays, budgets, seeds, self.width, self.depth, rng)
        order = np.argsort(nodes)
        part = induced(graph, nodes[order], budgets.slot)
        timed = part if graph.times is None else replace(part, times=times[order])
        return Part(nodes[order].astype(np.int64), timed)

    def _budgets(self) -> _Budgets:
        if not hasattr(self._local, "budgets"):
            size = self.graph.num_nodes
            self._local.budgets = _Budgets(
                self._starts,
                self._starts.copy(),
                np.full(size, _UNSEEN, np.int32),
                np.empty(size, np.int32),
                np.empty(size, np.float32),
                np.empty(size, np.float64),
            )
        return self._local.budgets


def with_inherited_times(graph: MessageGraph) -> MessageGraph:
    """A node without a time takes the mean of its nearest timed neighbours'."""
    if graph.times is None:
        return graph
    times = np.asarray(graph.times, np.float64)
    for _ in range(_INHERITED_HOPS):
        times = _inherit(graph.indptr, graph.source, times)
    return replace(graph, times=times)


@njit(nogil=True, cache=True)
def _draw(
    graph: tuple[np.ndarray, ...],
    budgets: _Budgets,
    seeds: np.ndarray,
    width: int,
    depth: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The sampled nodes and their times. `budgets` is left empty, as it was found."""
    starts, ends, slot, candidates, _, _ = budgets
    most = min(len(slot), len(seeds) + depth * width * len(starts))
    nodes, times = np.empty(most, np.int32), np.full(most, np.nan)
    for index, seed in enumerate(seeds):
        nodes[index], slot[seed] = seed, _DRAWN
        if len(graph[4]):
            times[index] = graph[4][seed]
    credited, count = 0, len(seeds)
    for _ in range(depth):
        for label in range(len(starts)):
            for index in range(credited, count):
                _credit(graph, budgets, nodes[index], times[index], width, rng)
            credited = count
            count += _take(budgets, label, width, rng, nodes[count:], times[count:])
    for label in range(len(starts)):
        for index in range(starts[label], ends[label]):
            slot[candidates[index]] = _UNSEEN
        ends[label] = starts[label]
    for node in nodes[:count]:
        slot[node] = _UNSEEN
    return nodes[:count], times[:count]


@njit(nogil=True, cache=True)
def _credit(
    graph: tuple[np.ndarray, ...],
    budgets: _Budgets,
    node: int,
    time: float,
    width: int,
    rng: np.random.Generator,
) -> None:
    """Share one unit of budget among the node's neighbours on each channel."""
    indptr, source, channel, labels, times = graph
    _, ends, slot, candidates, budget, inherited = budgets
    start = indptr[node]
    while start < indptr[node + 1]:
        degree = run_end(channel, start, indptr[node + 1]) - start
        count = min(degree, width)
        # Evenly spaced picks from a random start are distinct, and equally likely for all.
        shift = int(rng.random() * degree) if degree > count else 0
        for pick in range(count):
            other = source[start + ((shift + pick * degree) // count if degree > count else pick)]
            at = slot[other]
            if at == _DRAWN:
                continue
            if at == _UNSEEN:
                at = slot[other] = ends[labels[other]]
                ends[labels[other]] += 1
                candidates[at], budget[at], inherited[at] = other, 0, np.nan
            budget[at] += 1 / count
            if len(times) and np.isnan(inherited[at]):
                inherited[at] = time if np.isnan(times[other]) else times[other]
        start += degree


@njit(nogil=True, cache=True)
def _take(
    budgets: _Budgets,
    label: int,
    width: int,
    rng: np.random.Generator,
    nodes: np.ndarray,
    times: np.ndarray,
) -> int:
    """Move up to `width` of a label's candidates to `nodes`, and return how many."""
    starts, ends, slot, candidates, budget, inherited = budgets
    start, size = starts[label], ends[label] - starts[label]
    picks, count = np.empty(min(width, size), np.int64), 0
    running = np.empty(size)
    # Rejecting repeats is drawing without replacement. Sum anew once half the mass is gone.
    while count < len(picks):
        mass = 0.0
        for index in range(size):
            mass += budget[start + index] ** 2
            running[index] = mass
        gone = 0.0
        while count < len(picks) and gone < mass / 2:
            at = start + min(np.searchsorted(running, rng.random() * mass, side="right"), size - 1)
            if budget[at] > 0:
                gone += budget[at] ** 2
                budget[at] = 0
                picks[count], nodes[count], times[count] = at, candidates[at], inherited[at]
                count += 1
    for at in picks:
        slot[candidates[at]] = _DRAWN
    # Fill the holes from the end of the list.
    for at in picks:
        while ends[label] > start and budget[ends[label] - 1] == 0:
            ends[label] -= 1
        if at < ends[label]:
            last = ends[label] = ends[label] - 1
            candidates[at], budget[at], inherited[at] = (
                candidates[last],
                budget[last],
                inherited[last],
            )
            slot[candidates[at]] = at
    return count


@njit(nogil=True, cache=True)
def _inherit(indptr: np.ndarray, source: np.ndarray, times: np.ndarray) -> np.ndarray:
    filled = times.copy()
    for node in range(len(times)):
        if np.isnan(times[node]):
            total, count = 0.0, 0
            for other in source[indptr[node] : indptr[node + 1]]:
                if not np.isnan(times[other]):
                    total, count = total + times[other], count + 1
            if count:
                filled[node] = total / count
    return filled
