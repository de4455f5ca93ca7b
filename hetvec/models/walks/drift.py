"""How much each node's edges have changed since an earlier fit, and so how fast it may move.

At the full rate, a retrain shuffles every node's neighbours even on an unchanged graph. At a low
one, it does not follow a real change. So each node learns at a pace set by its own change.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from hetvec.graph.graph import Graph
from hetvec.graph.hashing import hash_text, mix, node_keys
from hetvec.models.adjacency import edge_weights
from hetvec.models.kernels import kernel
from hetvec.models.parallel import in_parallel
from hetvec.models.walks.base import WalkConfig

_SKETCH = 8
_RESTING_PACE = 0.01


def describe(graph: Graph, config: WalkConfig) -> dict[str, np.ndarray]:
    """Each node's key, and the sum of random signs that stand for its edges.

    The squared distance between two such sums estimates how many edges differ.
    """
    keys = np.concatenate(list(in_parallel(partial(node_keys, graph), graph.nodes)))
    sketches = np.zeros((graph.num_nodes, _SKETCH), np.float32)
    weights = {relation: edge_weights(graph, relation, config.weight) for relation in graph.edges}

    def sketch(label: str) -> None:
        for relation, edges in graph.edges.items():
            for own, ends, other, far_ends in [
                (relation.source, edges.source, relation.target, edges.target),
                (relation.target, edges.target, relation.source, edges.source),
            ]:
                if own == label:
                    signs = mix(keys[graph.span(other)] ^ hash_text(relation.type)).astype(np.uint8)
                    _add_signs(sketches[graph.span(own)], ends, far_ends, signs, weights[relation])

    list(in_parallel(sketch, graph.nodes))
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


@kernel
def _add_signs(
    sums: np.ndarray, rows: np.ndarray, far_ends: np.ndarray, bits: np.ndarray, weights: np.ndarray
) -> None:
    for edge in range(len(rows)):
        weight = weights[edge] if len(weights) else np.float32(1)
        row, signs = rows[edge], bits[far_ends[edge]]
        for place in range(_SKETCH):
            sums[row, place] += weight * np.float32(2 * (signs >> place & 1) - 1)
