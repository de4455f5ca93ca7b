"""The subgraph that some nodes induce, at a cost that hubs do not raise."""

from typing import Any

import numpy as np
from numba import njit

from hetvec.models.gnn.messages import MessageGraph


def induced(graph: MessageGraph, nodes: np.ndarray, position: np.ndarray) -> MessageGraph:
    """Every message among `nodes`, which ascend.

    `position` is scratch space: an int32 -1 for each node of the graph, and left so.
    """
    position[nodes] = np.arange(len(nodes))
    try:
        indptr, kept = _among(graph.indptr, graph.source, graph.channel, nodes, position)
        return graph.part(nodes, indptr, kept, position)
    finally:
        position[nodes] = -1


@njit(nogil=True, cache=True)
def run_end(values: np.ndarray, start: int, stop: int) -> int:
    """Where the run that begins at `start` ends, in values that ascend up to `stop`."""
    return first_above(values, start, stop, values[start])


@njit(nogil=True, cache=True)
def first_above(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """Gallops, so a near answer costs little."""
    step = 1
    while start + step < stop and values[start + step] <= value:
        start, step = start + step, 2 * step
    stop = min(stop, start + step)
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if values[middle] <= value else (start, middle)
    return start


@njit(nogil=True, cache=True)
def _among(
    indptr: np.ndarray,
    source: np.ndarray,
    channel: np.ndarray,
    nodes: np.ndarray,
    position: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(len(nodes) + 1, np.int64)
    kept: list[Any] = [np.int64(message) for message in range(0)]
    for row, node in enumerate(nodes):
        start = indptr[node]
        while start < indptr[node + 1]:
            stop = run_end(channel, start, indptr[node + 1])
            if stop - start < 8 * len(nodes):
                for message in range(start, stop):
                    if position[source[message]] >= 0:
                        kept.append(message)
            else:
                # Look the few nodes up among the hub's many neighbours.
                for other in nodes:
                    start = first_above(source, start, stop, other - 1)
                    while start < stop and source[start] == other:
                        kept.append(start)
                        start += 1
            start = stop
        starts[row + 1] = len(kept)
    return starts, np.array(kept)
