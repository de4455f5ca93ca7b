"""From skip-gram over several rows a node to an embedding with facets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.embedding import Embedding
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph
from hetvec.models.sparse import multiply
from hetvec.models.walks import space
from hetvec.models.walks.skipgram import SkipGram


def shares_of(owners: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Each row's part of its owner's mass."""
    return (masses / np.bincount(owners, masses)[owners]).astype(np.float32)


def averaging(graph: Graph, owners: np.ndarray, shares: np.ndarray) -> csr_array:
    """The matrix that gives each node the mean of its rows."""
    return csr_array((shares, (owners, np.arange(len(owners)))), (graph.num_nodes, len(owners)))


def with_facets(
    graph: Graph, model: SkipGram, facets: Facets, report: Mapping[str, Any]
) -> Embedding:
    """Each node at the mean of its facets, by their shares. Those hold rows of the model's tables,
    and are stored as `space` publishes a node's.
    """
    mean = averaging(graph, facets.owners, facets.shares)
    vectors, context = multiply(mean, facets.vectors), multiply(mean, facets.context)
    offsets = facets.vectors - vectors[facets.owners]
    whole = replace(model, vectors=vectors, context=context)
    embedding = space.to_embedding(graph, whole, np.diff(mean.indptr) > 0, report)
    offsets += embedding.on(graph)[0][facets.owners]
    facets = replace(facets, vectors=offsets, context=offsets + facets.context)
    return replace(embedding, state={**embedding.state, **facets.to_state(graph)})
