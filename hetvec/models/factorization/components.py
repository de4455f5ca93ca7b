"""A vector for every node that has an edge, however the graph falls apart.

One factorisation of a whole graph spends its dimensions badly: an SVD gives small components
nothing, and an eigensolver gives each one a dimension that says no more than who is in it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hetvec.graph.embedding import unit_rows
from hetvec.models.factorization.algebra import SHORTEST
from hetvec.models.factorization.projection import random_table
from hetvec.models.sparse import multiply, multiply_add, scaled, zeros

# In fewer nodes than this, smoothed random vectors show all the structure that there is.
SMALL = 256
# They are summed after each of these stages, so that both near and far neighbours count.
_SMOOTHING_ROUNDS = (4, 12, 32)


@dataclass(frozen=True, eq=False)
class Component:
    """The indices of some nodes, the matrix of their links, and their random seeds."""

    nodes: np.ndarray
    links: csr_array
    seeds: np.ndarray


def degrees(links: csr_array) -> np.ndarray:
    """Each row's total weight, whatever the signs, in float64."""
    return abs(links) @ np.ones(links.shape[1])


def inverse(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros(len(values)), where=values != 0)


def normalised(links: csr_array) -> csr_array:
    """D^-1/2 A D^-1/2, whose eigenvalues lie between -1 and 1."""
    roots = np.sqrt(inverse(degrees(links)))
    return scaled(links, roots, roots)


def by_component(
    links: csr_array, seeds: np.ndarray, dim: int, factorise: Callable[[Component], np.ndarray]
) -> np.ndarray:
    """Factorise the largest component, and each other that is not small, into `dim` columns.

    Those others are turned at random, so that their nodes resemble no node outside them.
    """
    vectors = zeros(len(seeds), dim)
    for number, part in enumerate(_large_components(links, seeds)):
        own = factorise(part)
        if number:
            normal = np.random.default_rng(part.seeds.min()).standard_normal((dim, own.shape[1]))
            own = own @ np.linalg.qr(normal)[0].T.astype(np.float32)
        vectors[part.nodes, : own.shape[1]] = own
    return vectors


def fill_in(vectors: np.ndarray, links: csr_array, seeds: np.ndarray, wanted: np.ndarray) -> None:
    """Give the `wanted` nodes whose vectors are zero a mean of their neighbours', in place.

    They start as faint random vectors, which are all that counts where no node near has one.
    Those keep to the last quarter of the columns: noise in the first, which say most about the
    other nodes, would cost a classifier of those two points.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    found = lengths > SHORTEST
    rows = np.flatnonzero(wanted & ~found)
    if not len(rows):
        return
    typical = np.median(lengths[found]) if found.any() else 1
    steps = scaled(links[rows], inverse(degrees(links[rows])))
    pull, among = multiply(steps, vectors), steps[:, rows]
    own = random_table(seeds[rows], vectors.shape[1])
    own *= 1e-5 * typical
    own[:, : -max(own.shape[1] // 4, 16)] = 0
    total, spare = np.zeros_like(own), np.zeros_like(own)
    for rounds in _SMOOTHING_ROUNDS:
        for _ in range(rounds):
            spare[:] = own
            # More than half stays, or a node could cancel itself out over a negative loop.
            multiply_add(own, among, spare, 0.4, 0.6, pull, 0.4)
        total += unit_rows(own)
    vectors[rows] = unit_rows(total) * typical


def _large_components(links: csr_array, seeds: np.ndarray) -> Iterator[Component]:
    """Largest first."""
    if not links.nnz:
        return
    # In a symmetric matrix the strong components are the components, and need no transpose.
    labels = connected_components(links, connection="strong")[1]
    sizes = np.bincount(labels, np.diff(links.indptr) > 0).astype(np.int64)
    members = np.argsort(labels, kind="stable")
    ends = np.cumsum(np.bincount(labels))
    places = np.zeros(len(labels), links.indices.dtype)
    for label in np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes >= SMALL))]:
        nodes = members[ends[label] - sizes[label] : ends[label]]
        places[nodes] = np.arange(len(nodes))
        rows = links[nodes]
        own = csr_array((rows.data, places[rows.indices], rows.indptr), (len(nodes),) * 2)
        del rows
        yield Component(nodes, own, seeds[nodes])
