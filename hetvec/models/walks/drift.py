"""How much each node's edges have changed since an earlier fit, and so how fast it may move.

At the full rate, a retrain shuffles every node's neighbours even on an unchanged graph. At a low
one, it does not follow a real change. So each node learns at a pace set by its own change.
"""

from collections.abc import Mapping

import numpy as np
from numba import njit

from hetvec.graph.graph import Graph
from hetvec.graph.hashing import hash_text, mix, node_keys
from hetvec.models.adjacency import edge_weights
from hetvec.models.walks.base import WalkConfig

_SKETCH = 8
_RESTING_PACE = 0.01


def describe(graph: Graph, config: WalkConfig) -> dict[str, np.ndarray]:
    """Each node's key, and the sum of random signs that stand for its edges.

    The squared distance between two such sums estimates how many edges differ.
    """
    keys = np.concatenate([node_keys(graph, label) for label in graph.nodes])
    sketches = np.zeros((graph.num_nodes, _SKETCH), np.float32)
    for relation, edges in graph.edges.items():
        weights = edge_weights(graph, relation, config.weight)
        source, target = graph.span(relation.source), graph.span(relation.target)
        for own, ends, other, far_ends in [
            (source, edges.source, target, edges.target),
            (target, edges.target, source, edges.source),
        ]:
            signs = mix(keys[other] ^ hash_text(relation.type)).astype(np.uint8)
            _add_signs(sketches[own], ends, signs[far_ends], weights)
    settings = np.array([hash_text(config.model_dump_json())]).view(np.int64)
    return {"keys": keys.view(np.int64), "sketches": sketches, "settings": settings}


def paces(before: Mapping[str, np.ndarray], now: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each node's share of the learning rate: all of it if new, almost none if undisturbed."""
    if not np.array_equal(before["settings"], now["settings"]):
        return np.ones(len(now["keys"]), np.float32)
    _, old_rows, rows = np.intersect1d(before["keys"], now["keys"], return_indices=True)
    old, new = np.zeros_like(now["sketches"]), now["sketches"]
    old[rows] = before["sketches"][old_rows]
    change = np.square(new - old).sum(axis=1) / (old**2 + new**2).sum(axis=1).clip(min=1e-12)
    # A node is also placed by its neighbours' edges, so all speed up as the whole graph changes.
    return (_RESTING_PACE + change + 2 * change.mean()).clip(max=1).astype(np.float32)


@njit(nogil=True, cache=True)
def _add_signs(sums: np.ndarray, rows: np.ndarray, bits: np.ndarray, weights: np.ndarray) -> None:
    for edge in range(len(rows)):
        weight = weights[edge] if len(weights) else np.float32(1)
        for place in range(_SKETCH):
            sums[rows[edge], place] += weight * np.float32(2 * (bits[edge] >> place & 1) - 1)
