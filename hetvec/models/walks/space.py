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
from hetvec.models.walks.skipgram import SkipGram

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
    vectors, context = model.vectors[:, : model.dim], model.context[:, : model.dim]
    embedding = Embedding.of(graph, vectors, placed, context, report)
    labels, state = {}, dict(live.state if live else {})
    for label, part in embedding.labels.items():
        vectors, context = np.ascontiguousarray(part.vectors), np.ascontiguousarray(part.context)
        mean = vectors.mean(axis=0, dtype=np.float64) * (len(vectors) >= _FEWEST_TO_CENTRE)
        vectors -= state.setdefault(_centre(label), mean.astype(np.float32))
        context += vectors
        labels[label] = replace(part, vectors=vectors, context=context)
    return replace(embedding, labels=labels, state=state)


def restore(embedding: Embedding, graph: Graph, model: SkipGram) -> bool:
    """Copy an embedding's nodes into the model, if it came from a model like this one."""
    if embedding.dim != model.dim or any(
        _centre(label) not in embedding.state for label in embedding.labels
    ):
        return False
    for label in embedding.labels.keys() & graph.nodes.keys():
        part = embedding.labels[label]
        assert part.context is not None
        rows = graph.nodes[label].rows_of(part.nodes.ids)
        # In blocks, so that the temporary arrays stay in the cache.
        for start in range(0, len(rows), 1024):
            kept = start + np.flatnonzero(rows[start : start + 1024] >= 0)
            vectors, nodes = part.vectors[kept], graph.offsets[label] + rows[kept]
            model.vectors[nodes, : model.dim] = vectors + embedding.state[_centre(label)]
            model.context[nodes, : model.dim] = part.context[kept] - vectors
    return True


def _centre(label: str) -> str:
    return f"centre of {label}"
