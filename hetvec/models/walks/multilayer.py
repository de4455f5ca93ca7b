"""struc2vec's walks: among nodes of like structure, in layers that look ever further out."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.kernels import kernel
from hetvec.models.walks.choices import Choices, choose, fraction, make_choices, random_bits
from hetvec.models.walks.corpus import END, GraphWalks, shuffled_starts
from hetvec.models.walks.rings import candidate_pairs, distances, find_rings

# The chance of a step within the layer, from the authors' code.
_STAY = 0.3


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilayerWalks(GraphWalks):
    """A node's list in a layer is `layer * nodes + node`.

    `climbs[layer, node]` is the chance that a change of layer goes up.
    """

    climbs: np.ndarray

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.full((count, self.length), END, np.int32)
        _walk(walks, first, self.seed, self.starts, self.neighbours, self.climbs)
        return walks


def multilayer_walks(matrix: csr_array, layers: int, length: int, seed: int) -> MultilayerWalks:
    """Walks from each node of a symmetric matrix that has an edge."""
    nodes = matrix.shape[0]
    starts, seed = shuffled_starts(np.diff(matrix.indptr) > 0, seed)
    rings = find_rings(matrix, layers)
    pairs = candidate_pairs(rings, starts, seed)
    apart = distances(rings, pairs)
    del rings
    ends = np.concatenate([pairs, pairs[:, ::-1]])
    order = np.argsort(ends[:, 0], kind="stable")
    ends, order = ends[order], order % max(len(pairs), 1)
    sizes, items, weights, climbs = zip(
        *(_layer(ends, f[order], nodes) for f in apart), strict=True
    )
    indptr = np.append(0, np.cumsum(sizes))
    return MultilayerWalks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=make_choices(indptr, np.concatenate(items), np.concatenate(weights)),
        step_bases={range(nodes): range(0, layers * nodes, nodes)},
        climbs=np.array(climbs, np.float32),
    )


def _layer(ends: np.ndarray, apart: np.ndarray, nodes: int) -> tuple[np.ndarray, ...]:
    """From pairs sorted by their first node: list sizes, items, weights, and chances to climb."""
    defined = np.isfinite(apart)
    own, apart = ends[defined, 0], apart[defined]
    # Less the node's nearest, or exp(-f) would be zero for all of a hub's list.
    nearest = np.full(nodes, np.inf, np.float32)
    np.minimum.at(nearest, own, apart)
    weights = np.exp(nearest[own] - apart)
    plain = np.exp(-apart.astype(np.float64))
    heavy = np.bincount(own[plain > plain.sum() / max(len(plain), 1)], minlength=nodes)
    odds = np.log(np.e + heavy)
    return np.bincount(own, minlength=nodes), ends[defined, 1], weights, odds / (odds + 1)


@kernel
def _walk(
    walks: np.ndarray,
    first: int,
    seed: int,
    starts: np.ndarray,
    neighbours: Choices,
    climbs: np.ndarray,
) -> None:
    layers, nodes = climbs.shape
    count, length = walks.shape
    indptr = neighbours.indptr
    for w in range(count):
        walks[w, 0] = node = starts[(first + w) % len(starts)]
        if indptr[node] == indptr[node + 1]:
            continue
        own_seed, draws, layer = np.int64(random_bits(seed, first + w)), 0, 0
        for position in range(1, length):
            while True:
                draws += 1
                chance = fraction(random_bits(own_seed, draws))
                if chance < _STAY:
                    break
                above = (layer + 1) * nodes + node
                if chance >= _STAY + (1 - _STAY) * climbs[layer, node]:
                    layer = max(layer - 1, 0)
                elif layer + 1 < layers and indptr[above] < indptr[above + 1]:
                    layer += 1
            bits = random_bits(own_seed, ~position)
            walks[w, position] = node = choose(neighbours, layer * nodes + node, bits)
