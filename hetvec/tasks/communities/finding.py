"""Communities by spherical k-means on the directions of vectors, with k chosen without labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph
from hetvec.models.ranking import blocks

MOST_COMMUNITIES = 2000
_MOST_TRIED = 300
# Centres are fitted on a sample, so that only the assignment grows with the graph.
_SAMPLE, _SAMPLE_PER_CENTRE = 10_000, 40
# They start among a part of that sample, each as the best of a few offers.
_SEEDED, _SEEDED_PER_CENTRE, _OFFERS = 2000, 10, 6
_MOST_ROUNDS, _SETTLED = 30, 1e-4
_SILHOUETTE_SAMPLE = 3000
# More communities must raise the score by this share, within so many tries.
_WORTHWHILE, _PATIENCE = 0.02, 4
_FEWEST_TO_CENTRE = 20


@dataclass(frozen=True, eq=False)
class Points:
    """Unit vectors: one for each of the graph indices `nodes`, or one for each of its personas.

    `owners` holds positions in `nodes`, and a node's `shares` add up to 1.
    """

    nodes: np.ndarray
    owners: np.ndarray
    shares: np.ndarray
    vectors: np.ndarray
    overlapping: bool

    @classmethod
    def of(
        cls, embedding: Embedding, facets: Facets | None, graph: Graph, label: str | None = None
    ) -> Points:
        """The nodes that have a vector, of one label or of all."""
        table, wanted = embedding.on(graph)
        if label is not None:
            wanted[: graph.span(label).start] = wanted[graph.span(label).stop :] = False
        indices = np.flatnonzero(wanted)
        shares = np.ones(len(indices), np.float32)
        personas = facets if facets and facets.kind == "persona" else None
        if personas is None:
            vectors = table if wanted.all() else table[indices]
        else:
            # A node that `refresh` placed has no personas, and stands for itself.
            whole, own = ~np.isin(indices, personas.owners), wanted[personas.owners]
            vectors = np.vstack([table[indices[whole]], personas.vectors[own]])
            shares = np.concatenate([shares[whole], personas.shares[own]])
            indices = np.concatenate([indices[whole], personas.owners[own]])
            order = np.argsort(indices, kind="stable")
            vectors, shares, indices = vectors[order], shares[order], indices[order]
        for part in np.split(vectors, np.searchsorted(indices, list(graph.offsets.values()))):
            _centre(part)
        nodes, owners = np.unique(indices, return_inverse=True)
        return cls(nodes, owners, shares, vectors, personas is not None)


def _centre(vectors: np.ndarray) -> None:
    """Unit vectors about their mean, in place, or each label would be a community of its own."""
    pieces = np.array_split(vectors, len(vectors) // 4096 + 1)
    for piece in pieces:
        piece[:] = unit_rows(piece)
    if len(vectors) >= _FEWEST_TO_CENTRE:
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        for piece in pieces:
            piece[:] = unit_rows(piece - mean)


@dataclass(frozen=True, eq=False)
class Partition:
    """Each point's community, numbered from the largest, and its cosine with that one's centre."""

    points: Points
    communities: np.ndarray
    cosines: np.ndarray

    @property
    def count(self) -> int:
        return int(self.communities.max()) + 1

    def membership(self, values: np.ndarray | float = 1.0) -> csr_array:
        """[nodes, communities]: the points' shares times their `values`, added up."""
        points = self.points
        entries = points.shares * values, (points.owners, self.communities)
        return csr_array(entries, shape=(len(points.nodes), self.count))


def partition(points: Points, count: int, seed: int) -> Partition:
    """At most `count` communities. Equal vectors cannot be told apart, so there may be fewer."""
    rng = np.random.default_rng(seed)
    size = len(points.vectors)
    sample = rng.choice(size, min(size, max(_SAMPLE, _SAMPLE_PER_CENTRE * count)), replace=False)
    vectors, shares = points.vectors[sample], points.shares[sample]
    # Luck in the start matters most where there are few centres.
    starts = (_first_centres(vectors, count, rng) for _ in range(np.clip(40 // count, 1, 4)))
    centres, _ = max((_settled(vectors, shares, each) for each in starts), key=lambda x: x[1])
    nearest, cosines = _nearest(points.vectors, centres)
    by_size = np.argsort(-np.bincount(nearest, points.shares), kind="stable")
    return Partition(points, np.argsort(by_size)[nearest], cosines)


def _first_centres(vectors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++. scikit-learn's reads every row in float64, and took most of a search."""
    vectors = vectors[: max(_SEEDED, _SEEDED_PER_CENTRE * count)]
    chosen = [rng.integers(len(vectors))]
    distances = np.maximum(1 - vectors @ vectors[chosen[0]], 0)
    while len(chosen) < count and distances.max() > 1e-5:
        totals = np.cumsum(distances, dtype=np.float64)
        offers = np.searchsorted(totals, totals[-1] * rng.random(_OFFERS))
        after = np.clip(1 - vectors[offers] @ vectors.T, 0, distances)
        best = after.sum(axis=1).argmin()
        chosen.append(offers[best])
        distances = after[best]
    return vectors[chosen]


def _settled(
    vectors: np.ndarray, shares: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, float]:
    """Move each centre to its points' direction until their mean cosine, also given, stays put."""
    fit, shape = -1.0, (len(centres), len(vectors))
    for _ in range(_MOST_ROUNDS):
        nearest, cosines = _nearest(vectors, centres)
        members = csc_array((shares, nearest, np.arange(len(vectors) + 1)), shape)
        centres = unit_rows(members @ vectors)
        before, fit = fit, float(np.average(cosines, weights=shares))
        if fit - before < _SETTLED:
            break
    return centres, fit


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's nearest centre, and its cosine with it."""
    nearest, cosines = np.empty(len(vectors), np.int64), np.empty(len(vectors), np.float32)
    for rows in blocks(np.arange(len(vectors)), max(centres.shape)):
        products = vectors[rows[0] : rows[-1] + 1] @ centres.T
        nearest[rows] = products.argmax(axis=1)
        cosines[rows] = products[rows - rows[0], nearest[rows]]
    return nearest, cosines


def best_partition(
    points: Points, judge: Callable[[Partition], float], seed: int
) -> tuple[Partition, dict[int, float]]:
    """Try ever more communities until the `judge` sees no gain. Also gives each try's score."""
    count = 1
    best = partition(points, count, seed)
    top, misses = judge(best), 0
    tried = {count: top}
    most = min(len(points.vectors) // 2, _MOST_TRIED)
    while misses < _PATIENCE and (count := count + max(1, count // 4)) <= most:
        found = partition(points, count, seed)
        tried[count] = judge(found)
        misses += 1
        if tried[count] > top + _WORTHWHILE * abs(top):
            best, top, misses = found, tried[count], 0
    return best, tried


def silhouette(found: Partition) -> float:
    """How much nearer a point is to its own community than to the next, from -1 to 1."""
    from sklearn.metrics import silhouette_score

    rows = np.random.default_rng(0).permutation(len(found.communities))[:_SILHOUETTE_SAMPLE]
    if not 1 < len(np.unique(found.communities[rows])) < len(rows):
        return 0.0
    vectors = found.points.vectors[rows]
    return float(silhouette_score(vectors, found.communities[rows], metric="cosine"))
