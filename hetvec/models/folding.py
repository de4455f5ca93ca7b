"""Place nodes in a fitted space without the method that made it: among their neighbours."""

from dataclasses import replace

import numpy as np

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency
from hetvec.models.sparse import multiply

# A new node further than this from any that has a vector gets none.
_ROUNDS = 4


def fold_in(graph: Graph, live: Embedding, changed: np.ndarray, weight: str) -> Embedding:
    """The `changed` nodes, each at the weighted mean direction of the nodes two steps away.

    Two steps, since in a typed graph those are of the node's own kind, and many methods keep
    labels apart. Where that finds none with a vector, one step serves.
    """
    matrix = adjacency(graph, weight)
    vectors, known = live.on(graph)
    typical = np.median(np.linalg.norm(vectors[known], axis=1))
    tables = [vectors]
    if any(part.context is not None for part in live.labels.values()):
        tables.append(live.on(graph, context=True)[0])
    table = np.hstack(tables)
    table[changed] = 0
    placed = np.zeros(graph.num_nodes, bool)
    for _ in range(_ROUNDS):
        rows = np.flatnonzero(changed & ~placed)
        first = matrix[rows]
        between = np.unique(first.indices)
        second = matrix[between]
        means = multiply(second, table) / second.sum(axis=1)[:, None]
        sums = multiply(first[:, between], means)
        lonely = ~sums.any(axis=1)
        sums[lonely] = multiply(first[lonely], table)
        table[rows] = sums
        placed[rows] = sums[:, : live.dim].any(axis=1)
    parts = [table[:, start : start + live.dim] for start in range(0, table.shape[1], live.dim)]
    for part in parts:
        part[placed] = unit_rows(part[placed]) * typical
    context = parts[1] if len(parts) > 1 else None
    embedding = Embedding.of(graph, parts[0], placed, context, {"device": "cpu"})
    return replace(embedding, state=live.state)
