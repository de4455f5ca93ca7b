"""Subgraphs around nodes, with inputs that depend on their structure alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

from hetvec.graph.graph import Graph
from hetvec.graph.sets import GraphSet
from hetvec.models.adjacency import adjacency
from hetvec.models.gcc.eigen import leading_vectors
from hetvec.models.gnn.subgraph import first_above
from hetvec.models.sets.groups import Groups

# A degree fills these columns from the left as it doubles, up to 511.
_DEGREE_WIDTH, _DOUBLINGS = 16, 9
# Each pair of nodes with the same neighbours gives an eigenvalue 0, whose vectors are arbitrary.
_LEAST_EIGENVALUE = 1e-3
_MOST_WHOLE = 512


def input_width(position_dim: int) -> int:
    return position_dim + _DEGREE_WIDTH + 1


@dataclass(frozen=True, eq=False)
class Views:
    """Subgraphs end to end, as one CSR graph. View i has the rows `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    inputs: np.ndarray


class Viewer:
    """Draws views of a graph whose types, directions and weights are set aside.

    If `graphs` is given, the view of a node that stands for a small graph is all of that graph,
    centred on its largest hub.
    """

    def __init__(
        self,
        graph: Graph,
        walk_length: int,
        restart: float,
        position_dim: int,
        graphs: GraphSet | None = None,
    ) -> None:
        self.walk_length, self.restart, self.position_dim = walk_length, restart, position_dim
        members, owners = graphs.members(graph) if graphs else (graph, np.zeros(0))
        matrix = adjacency(members, "")
        self.indptr, self.indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        self.degrees = np.diff(self.indptr)
        self.wholes = Groups(owners, len(graph.nodes[graphs.label])) if graphs else None

    def around(self, centres: np.ndarray, rng: np.random.Generator) -> Views:
        """One view for each centre: a node or, in a set, a row of the label of its graphs."""
        if self.wholes is None:
            starts, nodes = self.walk(centres, rng)
        else:
            parts = [self.wholes.nodes_of(row) for row in centres[:, None]]
            centres = np.array([x[self.degrees[x].argmax()] if len(x) else -1 for x in parts])
            for number, part in enumerate(parts):
                if len(part) > _MOST_WHOLE:
                    parts[number] = self.walk(centres[number : number + 1], rng)[1]
            starts, nodes = np.cumsum([0, *map(len, parts)]), np.concatenate(parts)
        indptr, indices = _induce(self.indptr, self.indices, starts, nodes)
        inputs = np.zeros((len(nodes), input_width(self.position_dim)), np.float32)
        inputs[:, -1] = nodes == np.repeat(centres, np.diff(starts))
        _describe(starts, indptr, indices, self.position_dim, inputs)
        return Views(starts, indptr, indices, inputs)

    def walk(self, centres: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Where each view starts, and its nodes in ascending order."""
        draws = rng.random((len(centres), self.walk_length, 2))
        visits = _visits(self.indptr, self.indices, centres.astype(np.int64), self.restart, draws)
        visits.sort(axis=1)
        is_new = np.diff(visits, axis=1, prepend=-1) > 0
        return np.r_[0, np.cumsum(is_new.sum(axis=1))], visits[is_new]


@njit(nogil=True, cache=True)
def _visits(
    indptr: np.ndarray, indices: np.ndarray, centres: np.ndarray, restart: float, draws: np.ndarray
) -> np.ndarray:
    """For each centre, itself and the nodes that a walk with restarts from it visits."""
    visits = np.empty((len(centres), draws.shape[1] + 1), np.int64)
    for view, centre in enumerate(centres):
        visits[view, -1], node = centre, centre
        for step in range(draws.shape[1]):
            degree = indptr[node + 1] - indptr[node]
            if degree > 0:
                node = indices[indptr[node] + int(draws[view, step, 0] * degree)]
            visits[view, step] = node
            if draws[view, step, 1] < restart:
                node = centre
    return visits


@njit(nogil=True, cache=True)
def _induce(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The edges within each view but loops, at a cost that a hub's degree hardly raises."""
    room = 0
    for view in range(len(starts) - 1):
        for node in nodes[starts[view] : starts[view + 1]]:
            room += min(indptr[node + 1] - indptr[node], starts[view + 1] - starts[view])
    rows, columns = np.zeros(len(nodes) + 1, np.int64), np.empty(room, np.int32)
    count = 0
    for view in range(len(starts) - 1):
        last = starts[view + 1]
        for row in range(starts[view], last):
            slot, stop, other = indptr[nodes[row]], indptr[nodes[row] + 1], starts[view]
            while slot < stop and other < last:
                if indices[slot] < nodes[other]:
                    slot = first_above(indices, slot, stop, nodes[other] - 1)
                    continue
                if indices[slot] == nodes[other] and other != row:
                    columns[count] = other
                    count += 1
                other += 1
            rows[row + 1] = count
    return rows, columns[:count]


@njit(nogil=True, cache=True)
def _describe(
    starts: np.ndarray, indptr: np.ndarray, indices: np.ndarray, width: int, inputs: np.ndarray
) -> None:
    """Fill in positions and degrees. The last column already flags the centres."""
    for view in range(len(starts) - 1):
        if width and indptr[starts[view + 1]] > indptr[starts[view]]:
            _place(starts[view], starts[view + 1], indptr, indices, width, inputs)
    for row in range(len(inputs)):
        filled = np.log2(1 + indptr[row + 1] - indptr[row]) * _DEGREE_WIDTH / _DOUBLINGS
        for column in range(_DEGREE_WIDTH):
            inputs[row, width + column] = min(max(filled - column, 0.0), 1.0)


@njit(nogil=True, cache=True)
def _place(
    first: int, last: int, indptr: np.ndarray, indices: np.ndarray, width: int, inputs: np.ndarray
) -> None:
    """Write a view's leading eigenvectors of D^-1/2 A D^-1/2, each row at length 1."""
    matrix = np.zeros((last - first, last - first), np.float32)
    centre = 0
    for row in range(first, last):
        centre = row - first if inputs[row, -1] else centre
        for other in indices[indptr[row] : indptr[row + 1]]:
            degrees = (indptr[row + 1] - indptr[row]) * (indptr[other + 1] - indptr[other])
            matrix[row - first, other - first] = 1 / np.sqrt(np.float32(degrees))
    vectors = leading_vectors(matrix, width, _LEAST_EIGENVALUE)
    for row in range(last - first):
        square = 1e-8
        for entry in vectors[row]:
            square += entry * entry
        scale = 1 / np.sqrt(square)
        for column in range(vectors.shape[1]):
            # An eigenvector's sign is arbitrary, so the centre fixes it.
            signed = -scale if vectors[centre, column] < 0 else scale
            inputs[first + row, column] = signed * vectors[row, column]
