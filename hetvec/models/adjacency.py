"""A typed, weighted graph as the one symmetric matrix that type-blind methods read."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Relation


def adjacency(graph: Graph, weight: str = "weight") -> csr_array:
    """Every relation in both directions, as float32 [nodes, nodes] with sorted indices.

    Parallel edges and relations add up, a self-loop counts once, and weight 0 is no edge.
    """
    return _pooled(graph, lambda relation: edge_weights(graph, relation, weight))


def signed_adjacency(graph: Graph, weight: str = "weight", sign: str = "sign") -> csr_array:
    """As `adjacency`, but an edge counts as negative where its `sign` or its weight is."""

    def masses(relation: Relation) -> np.ndarray:
        sizes = edge_weights(graph, relation, weight, signed=True)
        sizes = sizes if len(sizes) else np.ones(len(graph.edges[relation]), np.float32)
        signs = _numbers(graph, relation, sign, "Name a property that holds 1 or -1 as sign.")
        return np.where(signs < 0, -np.abs(sizes), sizes) if len(signs) else sizes

    return _pooled(graph, masses)


def _pooled(graph: Graph, masses_of: Callable[[Relation], np.ndarray]) -> csr_array:
    sources, targets = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    masses = [np.empty(0, np.float32)]
    for relation, edges in graph.edges.items():
        source = edges.source + np.int32(graph.offsets[relation.source])
        target = edges.target + np.int32(graph.offsets[relation.target])
        mass = masses_of(relation)
        mass = mass if len(mass) else np.ones(len(edges), np.float32)
        mass[source == target] /= 2
        sources.append(source)
        targets.append(target)
        masses.append(mass)
    ends = np.concatenate(sources), np.concatenate(targets)
    one_way = csr_array((np.concatenate(masses), ends), shape=(graph.num_nodes,) * 2)
    return one_way + one_way.T


def edge_weights(graph: Graph, relation: Relation, name: str, signed: bool = False) -> np.ndarray:
    """A relation's weights, or an empty array if it has none. Unless `signed`, none is negative.

    They are scaled to a mean size of 1, which is also what an edge without a value gets, so that
    relations in different units can pool.
    """
    advice = 'Set weight="" to ignore weights, or name another property.'
    values = _numbers(graph, relation, name, advice)
    if bad := np.count_nonzero(np.isinf(values) | ((values < 0) & (not signed))):
        advice += "" if np.isinf(values).any() else " signed-spectral embeds signed edges."
        raise InputError(f"{bad:,} {relation} edges have a negative or infinite {name!r}. {advice}")
    known = ~np.isnan(values)
    mean = np.abs(values[known]).mean() if known.any() else 1
    return np.where(known, values / (mean or 1), 1).astype(np.float32)


def _numbers(graph: Graph, relation: Relation, name: str, advice: str) -> np.ndarray:
    """An edge property with NaN for no value, or an empty array if no edge has one."""
    column = graph.edges[relation].properties.get(name)
    if column is None or column.null_count == len(column):
        return np.empty(0)
    try:
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{name!r} on {relation} is no number: {error}. {advice}") from None
