"""Walks that never go back in time.

The first edge is any, by weight. Each next one is as late or later, and its chance falls in a
straight line from the soonest of those to the last. An edge without a time is open at all times.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.features.conventions import is_date, is_number, numbers
from hetvec.graph.graph import Columns, Graph, Relation
from hetvec.models.adjacency import edge_ends, edge_masses
from hetvec.models.kernels import inlined, kernel
from hetvec.models.walks.choices import Choices, make_choices, random_bits
from hetvec.models.walks.corpus import END, GraphWalks, shared_out, shuffled_starts

# How often a step may draw the way back at the same moment, before it takes the soonest other edge.
_TRIES = 8


class Timeline(NamedTuple):
    """For each slot of the neighbour lists, its edge's time, and the weight of all before it.

    A list runs from early to late, and ends with the edges that have no time, at infinity.
    """

    times: np.ndarray
    weight_before: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class TemporalWalks(GraphWalks):
    timeline: Timeline

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.full((count, self.length), END, np.int32)
        _walk(walks, first, self.seed, self.starts, self.neighbours, self.timeline)
        return walks


def temporal_walks(
    graph: Graph, time: str, weight: str, length: int, count: int, seed: int
) -> TemporalWalks:
    """About `count` starts, shared out among the edges. Every linked node gets one."""
    here, there, times, masses = _both_ways(graph, time, weight)
    order = np.lexsort((times, here))
    here, there, times, masses = here[order], there[order], times[order], masses[order]
    indptr = np.searchsorted(here, np.arange(graph.num_nodes + 1))
    repeats = shared_out(np.bincount(here, masses, graph.num_nodes), count, seed)
    starts, seed = shuffled_starts(repeats, seed)
    return TemporalWalks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=make_choices(indptr, there, None),
        step_bases={range(graph.num_nodes): [0]},
        timeline=Timeline(times, np.append(0, masses.cumsum(dtype=np.float64))),
    )


def _both_ways(graph: Graph, time: str, weight: str) -> list[np.ndarray]:
    """Every edge from each of its ends: that end, the other, its time and its weight."""
    times = [_edge_times(graph, relation, time) for relation in graph.edges]
    if not any(np.isfinite(own).any() for own in times):
        raise InputError(
            f"No edge has a number or a date in {time!r}, nor has a node at its ends. Name the "
            "property with time=NAME, or use deepwalk, which needs no times."
        )
    masses = np.concatenate([edge_masses(graph, relation, weight) for relation in graph.edges])
    source, target = edge_ends(graph)
    kept = np.concatenate([masses > 0, (masses > 0) & (source != target)])
    columns = [source, target], [target, source], 2 * times, [masses, masses]
    return [np.concatenate(parts)[kept] for parts in columns]


def _edge_times(graph: Graph, relation: Relation, name: str) -> np.ndarray:
    """An edge's own time, or else that of its later end, or else infinity."""

    def read(columns: Columns, size: int) -> np.ndarray:
        return numbers(columns[name]) if _holds_time(columns, name) else np.full(size, np.nan)

    edges = graph.edges[relation]
    sources, targets = (graph.nodes[label] for label in (relation.source, relation.target))
    later_end = np.fmax(
        read(sources.properties, len(sources))[edges.source],
        read(targets.properties, len(targets))[edges.target],
    )
    own = read(edges.properties, len(edges))
    return np.nan_to_num(np.where(np.isnan(own), later_end, own), nan=np.inf)


def usual_time(graph: Graph) -> str:
    """One property for the whole graph, so that units agree: the edges' first, the finer first."""
    owners = (graph.edges, graph.nodes)
    held = (
        name
        for parts in owners
        for name in ("time", "year")
        if any(_holds_time(part.properties, name) for part in parts.values())
    )
    return next(held, "time")


def _holds_time(columns: Columns, name: str) -> bool:
    return name in columns and (is_number(columns[name].type) or is_date(columns[name].type))


@inlined
def _first_from(values: np.ndarray, start: int, stop: int, least: float) -> int:
    """The first place in a sorted run whose value is `least` or more, or `stop`."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if values[middle] < least else (start, middle)
    return start


@kernel
def _walk(
    walks: np.ndarray,
    first: int,
    seed: int,
    starts: np.ndarray,
    neighbours: Choices,
    timeline: Timeline,
) -> None:
    times, weight_before = timeline
    count, length = walks.shape
    for w in range(count):
        walks[w, 0] = here = starts[(first + w) % len(starts)]
        before, arrival, now = END, -np.inf, -np.inf
        for position in range(1, length):
            stop = neighbours.indptr[here + 1]
            start = _first_from(times, neighbours.indptr[here], stop, now)
            low, high = weight_before[start], weight_before[stop]
            for attempt in range(_TRIES):
                bits = random_bits(seed, ((first + w) * length + position) * _TRIES + attempt)
                share = (bits >> np.uint64(11)) * 2.0**-53
                if now > -np.inf:
                    share = 1 - np.sqrt(share)
                slot = _first_from(weight_before, start + 1, stop, low + (high - low) * share) - 1
                if neighbours.items[slot] != before or times[slot] != arrival:
                    break
            else:
                slot = start
                while slot < stop and neighbours.items[slot] == before and times[slot] == arrival:
                    slot += 1
                if slot == stop:
                    break
            before, here, arrival = here, neighbours.items[slot], times[slot]
            now = arrival if arrival < np.inf else now
            walks[w, position] = here
