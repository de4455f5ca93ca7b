"""Communities by k-means on the directions of vectors, with k chosen without labels."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph
from hetvec.models.ranking import blocks

MOST_COMMUNITIES = 2000
_MOST_TRIED = 300
# Centres are fitted on a sample, so that only the assignment grows with the graph.
_SAMPLE, _SAMPLE_PER_CENTRE = 20_000, 20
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
    vectors = points.vectors
    rng = np.random.default_rng(seed)
    sample = np.sort(rng.permutation(len(vectors))[: max(_SAMPLE, _SAMPLE_PER_CENTRE * count)])
    # Luck in the start matters most where there are few centres.
    starts = int(np.clip(40 // count, 1, 4))
    means = KMeans(count, n_init=starts, max_iter=30, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        means.fit(vectors[sample], sample_weight=points.shares[sample])
    centres = unit_rows(means.cluster_centers_).T
    nearest, cosines = np.empty(len(vectors), np.int64), np.empty(len(vectors), np.float32)
    for rows in blocks(np.arange(len(vectors)), max(count, vectors.shape[1])):
        products = vectors[rows[0] : rows[-1] + 1] @ centres
        nearest[rows] = products.argmax(axis=1)
        cosines[rows] = products[rows - rows[0], nearest[rows]]
    by_size = np.argsort(-np.bincount(nearest, points.shares), kind="stable")
    return Partition(points, np.argsort(by_size)[nearest], cosines)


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
    rows = np.random.default_rng(0).permutation(len(found.communities))[:_SILHOUETTE_SAMPLE]
    if not 1 < len(np.unique(found.communities[rows])) < len(rows):
        return 0.0
    vectors = found.points.vectors[rows]
    return float(silhouette_score(vectors, found.communities[rows], metric="cosine"))
