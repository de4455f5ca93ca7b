"""Ways of looking at one label's nodes: their features, their neighbours', and their structure."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from hetvec.graph.embedding import unit_rows
from hetvec.graph.features.columns import Matrix
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import mix
from hetvec.models.bags import unit_bags
from hetvec.models.factorization.solvers import truncated_svd
from hetvec.models.paths.steps import Step, adjacency, damped
from hetvec.models.sparse import multiply, scaled

Blocks = Mapping[str, Mapping[str, Matrix]]
OWN, DIFFUSED = "features", "diffused features"

_WIDTH = 192
_MOST_RELATIONS = 12
_FEW_COLUMNS = 16
_ROUNDS = 8
_RESTART = 0.15


class Neighbourhoods:
    """The label's largest relations, each as a damped matrix from its rows to their neighbours."""

    def __init__(self, graph: Graph, label: str) -> None:
        self.label, self.size = label, len(graph.nodes[label])
        self.links: dict[str, tuple[str, csr_array]] = {}
        self._backwards: dict[str, csr_array] = {}
        self.degrees: list[np.ndarray] = []
        touching = [each for each in graph.edges if label in (each.source, each.target)]
        touching.sort(key=lambda relation: -len(graph.edges[relation]))
        for relation in touching[:_MOST_RELATIONS]:
            step, joined = Step(relation, relation.source == label), adjacency(graph, relation)
            joined = joined if step.forward else joined.T.tocsr()
            if not joined.nnz:
                continue
            self.degrees.append(np.log1p(joined.sum(axis=1)))
            if step.end == label:
                self.degrees.append(np.log1p(joined.sum(axis=0)))
                joined = (joined + joined.T).sign()
            self.degrees.append(_mean_over(joined, np.log1p(joined.sum(axis=0))[:, None])[:, 0])
            matrix = damped(joined, 0.5)
            self.links[str(relation)] = step.end, matrix
            if step.end != label:
                self._backwards[str(relation)] = matrix.T.tocsr()

    def around(self, name: str, x: np.ndarray) -> np.ndarray:
        """Spread rows to the label's nearest other nodes along one relation."""
        back = self._backwards.get(name)
        return multiply(self.links[name][1], x if back is None else multiply(back, x))

    def diffused(self, x: np.ndarray) -> np.ndarray:
        """Personalised PageRank along all the relations at once."""
        ones = np.ones((self.size, 1), np.float32)
        totals = sum(self.around(name, ones) for name in self.links)
        spread = x
        for _ in range(_ROUNDS):
            spread = sum((self.around(name, spread) for name in self.links), np.zeros_like(x))
            spread *= (1 - _RESTART) / np.maximum(totals, np.float32(1e-9))
            spread += _RESTART * x
        return spread


def feature_views(near: Neighbourhoods, blocks: Blocks) -> Iterator[tuple[str, np.ndarray]]:
    """Dense tables for regression, by name."""
    numbers = [_dense(x) for x in blocks[near.label].values() if x.shape[1] <= _FEW_COLUMNS]
    if numbers:
        yield "numbers and categories", _curved(np.hstack(numbers))
    if near.degrees:
        degrees = np.column_stack(near.degrees).astype(np.float32)
        yield "degrees", _curved(degrees / np.maximum(degrees.std(axis=0), 1e-6))
    own = _compact(blocks[near.label].values())
    if own is not None:
        yield OWN, own
    for name, (end, matrix) in near.links.items():
        if end != near.label:
            theirs = _compact(blocks[end].values())
            if theirs is not None:
                yield f"features of {name}", _mean_over(matrix, theirs)
        if own is not None:
            ones = np.ones((near.size, 1), np.float32)
            total = np.maximum(near.around(name, ones), np.float32(1e-9))
            yield f"features around {name}", near.around(name, own) / total
    if own is not None and near.links:
        yield DIFFUSED, near.diffused(own)


def class_views(
    near: Neighbourhoods, blocks: Blocks, known: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """The `known` classes [nodes, classes] of each node's neighbours, never its own."""
    has_class = known.any(axis=1, keepdims=True)
    votes = np.hstack([known, has_class], dtype=np.float32)

    def mean(sums: np.ndarray) -> np.ndarray:
        weights = np.maximum(sums[:, -1:], 0)
        return sums[:, :-1] / (weights + 0.3 * weights.mean() + np.float32(1e-4))

    def through(matrix: csr_array) -> np.ndarray:
        return mean(matrix @ (matrix.T @ votes) - matrix.power(2).sum(axis=1)[:, None] * votes)

    for name, (end, matrix) in near.links.items():
        if end == near.label:
            yield f"classes of {name}", mean(matrix @ votes)
        yield f"classes through {name}", through(matrix)
    for name, block in blocks[near.label].items():
        if issparse(block) and block.shape[1] > _WIDTH:
            sizes = abs(block)
            rarity = (sizes.sum(axis=0) + 1e-6) ** -0.5
            yield f"classes through {name}", through(scaled(sizes, np.ones(near.size), rarity))


def _rare_first(block: Matrix) -> Matrix:
    """Weigh a bag of words or categories by inverse document frequency."""
    if isinstance(block, np.ndarray):
        return block
    holders = np.bincount(block.indices, minlength=block.shape[1])
    return unit_bags(block, np.log((block.shape[0] + 2) / (holders + 1)))


def _dense(block: Matrix) -> np.ndarray:
    return block if isinstance(block, np.ndarray) else block.toarray()


def _mean_over(matrix: csr_array, x: np.ndarray) -> np.ndarray:
    return multiply(matrix, x) / np.maximum(matrix.sum(axis=1), np.float32(1e-9))[:, None]


def _compact(blocks: Collection[Matrix]) -> np.ndarray | None:
    """The blocks as one centred dense table. Wide ones keep their leading singular directions."""
    if not blocks:
        return None
    wide = [_rare_first(block) for block in blocks if block.shape[1] > _FEW_COLUMNS]
    parts = [_dense(block) for block in blocks if block.shape[1] <= _FEW_COLUMNS]
    if wide:
        x = (
            hstack(list(map(csr_array, wide)), "csr")
            if any(map(issparse, wide))
            else np.hstack(wide)
        )
        if x.shape[1] > _WIDTH:
            sample = x[:: x.shape[0] // 20_000 + 1]
            seeds = mix(np.arange(sample.shape[0], dtype=np.uint64))
            axes = unit_rows(truncated_svd(csr_array(sample.T), _WIDTH, seeds).T).T
            x = multiply(x, axes) if issparse(x) else x @ axes
        parts.append(unit_rows(_dense(x)) if issparse(wide[0]) else _dense(x))
    table = np.hstack(parts, dtype=np.float32)
    return table - table.mean(axis=0)


def _curved(x: np.ndarray) -> np.ndarray:
    """Radial basis features, in which a linear model can follow a curved boundary."""
    x = x - x.mean(axis=0)
    landmarks = np.unique(x[np.random.default_rng(0).permutation(len(x))[:_WIDTH]], axis=0)
    distances = (x * x).sum(axis=1)[:, None] - 2 * x @ landmarks.T + (landmarks**2).sum(axis=1)
    distances /= -max(0.5 * distances.mean(), 1e-12)
    return np.exp(np.minimum(distances, 0, out=distances), out=distances)
