"""Between skip-gram's tables z and y, and the embedding that is stored and published.

Published vectors are z less its label's mean. Trained vectors share one large direction, which
flattens their cosines and costs a vector index a tenth of its recall. The published context is
that vector plus y: by cosine it ranks another label better than either does alone. Both steps
can be undone, so the run keeps all that training needs.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.models.walks.skipgram import SkipGram, over_rows

# Centring a few nodes would turn them against each other, and a lone one into zeros.
_FEWEST_TO_CENTRE = 20


def to_embedding(
    graph: Graph,
    model: SkipGram,
    placed: np.ndarray,
    report: Mapping[str, Any],
    live: Embedding | None = None,
) -> Embedding:
    """The `placed` nodes, centred as `live` is if given. This uses up the model's tables."""
    context = model.context[:, : model.dim] if model.nodes_have_context else None
    embedding = Embedding.of(graph, model.vectors[:, : model.dim], placed, context, report)
    labels, state = {}, dict(live.state if live else {})
    for label, part in embedding.labels.items():
        vectors, rows = np.ascontiguousarray(part.vectors), range(len(part.vectors))
        context = None if part.context is None else np.ascontiguousarray(part.context)
        mean = sum(over_rows(rows, _sum, vectors)) / len(rows) * (len(rows) >= _FEWEST_TO_CENTRE)
        mean = state.setdefault(_centre(label), np.asarray(mean, np.float32))
        over_rows(rows, _shift, vectors, context, mean)
        labels[label] = replace(part, vectors=vectors, context=context)
    return replace(embedding, labels=labels, state=state)


def _sum(table: np.ndarray, start: int, stop: int) -> np.ndarray:
    return table[start:stop].sum(axis=0, dtype=np.float64)


def _shift(
    vectors: np.ndarray, context: np.ndarray | None, mean: np.ndarray, start: int, stop: int
) -> None:
    vectors[start:stop] -= mean
    if context is not None:
        context[start:stop] += vectors[start:stop]


def centre(model: SkipGram, span: slice) -> None:
    """Take from both tables the mean of a label's trained rows."""
    reached = model.reached[span]
    if np.count_nonzero(reached) >= _FEWEST_TO_CENTRE:
        for table in (model.vectors, model.context):
            table[span] -= table[span].mean(axis=0, dtype=np.float64, where=reached[:, None])


def restore(embedding: Embedding, graph: Graph, model: SkipGram) -> bool:
    """Copy an embedding's nodes into the model, if it came from a model like this one."""
    if embedding.dim != model.dim or any(
        _centre(label) not in embedding.state for label in embedding.labels
    ):
        return False
    for label in embedding.labels.keys() & graph.nodes.keys():
        part = embedding.labels[label]
        rows = graph.nodes[label].rows_of(part.nodes.ids)
        # In blocks, so that the temporary arrays stay in the cache.
        for start in range(0, len(rows), 1024):
            kept = start + np.flatnonzero(rows[start : start + 1024] >= 0)
            vectors, nodes = part.vectors[kept], graph.offsets[label] + rows[kept]
            model.vectors[nodes, : model.dim] = vectors + embedding.state[_centre(label)]
            if model.nodes_have_context and part.context is not None:
                model.context[nodes, : model.dim] = part.context[kept] - vectors
    return True


def _centre(label: str) -> str:
    return f"centre of {label}"
