"""Neighbour sampling, which draws for each node, and LADIES, which draws for each layer."""

import threading
from dataclasses import replace

import numpy as np

from hetvec.models.gnn.messages import MessageGraph, Part
from hetvec.models.gnn.subgraph import induced


class NeighbourSampler:
    """A node that is first reached at hop k keeps `fanouts[k]` of its neighbours, for all layers.

    Hamilton et al. 2017, but without replacement, so a node with few neighbours keeps them all.
    """

    def __init__(self, graph: MessageGraph, fanouts: tuple[int, ...]) -> None:
        self.graph, self.fanouts = graph, fanouts

    def sample(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        graph, chosen = self.graph, []
        reached = np.zeros(graph.num_nodes, bool)
        reached[seeds] = True
        fresh = np.flatnonzero(reached)
        for fanout in self.fanouts:
            chosen.append(_pick(graph, fresh, fanout, rng)[0])
            before = reached.copy()
            reached[graph.source[chosen[-1]]] = True
            fresh = np.flatnonzero(reached & ~before)
        nodes = np.flatnonzero(reached)
        kept = np.sort(np.concatenate([*chosen, graph.indptr[nodes + 1] - 1]))
        position = np.empty(graph.num_nodes, np.int32)
        position[nodes] = np.arange(len(nodes))
        indptr = np.append(np.searchsorted(kept, graph.indptr[nodes]), len(kept))
        return Part(nodes, graph.part(nodes, indptr, kept, position))


class Ladies:
    """Each layer draws `width` nodes, by the squared norms of the layer above's columns.

    Zou et al. 2019, arXiv:1911.07323. Unlike it, a layer keeps all of the layer above and not only
    the batch, since most networks read a node's own row; and a hub proposes only `width` nodes.
    """

    def __init__(self, graph: MessageGraph, width: int, depth: int) -> None:
        self.graph, self.width, self.depth = graph, width, depth
        self._local = threading.local()

    def sample(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        nodes, layers = np.unique(seeds), []
        for _ in range(self.depth):
            candidates, chances = self.chances(nodes, rng)
            # The least of these waiting times are a draw without replacement.
            drawn = np.argsort(rng.exponential(size=len(chances)) / chances)[: self.width]
            all_drawn = len(candidates) <= self.width
            included = np.minimum(self.width * chances[drawn] + all_drawn, 1)
            layers.append((nodes, candidates[drawn], 1 / included))
            nodes = np.union1d(nodes, candidates[drawn])
        importance = np.zeros((self.depth, len(nodes)), np.float32)
        for row, (above, added, weights) in zip(importance, layers, strict=True):
            row[np.searchsorted(nodes, above)] = 1
            row[np.searchsorted(nodes, added)] = weights
        if not hasattr(self._local, "position"):
            self._local.position = np.full(self.graph.num_nodes, -1, np.int32)
        part = induced(self.graph, nodes.astype(np.int32), self._local.position)
        return Part(nodes, replace(part, importance=importance))

    def chances(self, above: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours of the layer `above` that are not in it, and the chance of each."""
        graph = self.graph
        messages, row, stands_for = _pick(graph, above, self.width, rng)
        weight = 1 if graph.weight is None else graph.weight[messages]
        entries = weight / graph.degrees[above][row]
        candidates, column = np.unique(graph.source[messages], return_inverse=True)
        norms = np.bincount(column, stands_for * entries**2)
        fresh = ~np.isin(candidates, above, assume_unique=True) & (norms > 0)
        return candidates[fresh], norms[fresh] / norms[fresh].sum()


def _pick(
    graph: MessageGraph, nodes: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up to `most` messages to each node, their rows in `nodes`, and how many each stands for.

    A node's self message, its last, is left out. Evenly spaced picks from a random start are
    distinct, equally likely for all, and give each relation its share.
    """
    starts = graph.indptr[nodes]
    degrees = graph.indptr[nodes + 1] - starts - 1
    counts = np.minimum(degrees, most)
    row = np.repeat(np.arange(len(nodes)), counts)
    number = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    shift = (rng.random(len(nodes)) * degrees).astype(np.int64)
    degrees, counts = degrees[row], counts[row]
    return starts[row] + (shift[row] + number * degrees) // counts, row, degrees / counts
