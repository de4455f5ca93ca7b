"""A typed, weighted graph as the one symmetric matrix that type-blind methods read."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Relation


def adjacency(graph: Graph, weight: str = "weight") -> csr_array:
    """Every relation in both directions, as float32 [nodes, nodes] with sorted indices.

    Parallel edges and relations add up, a self-loop counts once, and weight 0 is no edge.
    """
    sources, targets = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    masses = [np.empty(0, np.float32)]
    for relation, edges in graph.edges.items():
        source = edges.source + np.int32(graph.offsets[relation.source])
        target = edges.target + np.int32(graph.offsets[relation.target])
        mass = edge_weights(graph, relation, weight)
        mass = mass if len(mass) else np.ones(len(edges), np.float32)
        mass[source == target] /= 2
        sources.append(source)
        targets.append(target)
        masses.append(mass)
    ends = np.concatenate(sources), np.concatenate(targets)
    one_way = csr_array((np.concatenate(masses), ends), shape=(graph.num_nodes,) * 2)
    return one_way + one_way.T


def edge_weights(graph: Graph, relation: Relation, name: str) -> np.ndarray:
    """A relation's weights, or an empty array if it has none.

    They are scaled to a mean of 1, which is also what an edge without a value gets, so that
    relations in different units can pool.
    """
    column = graph.edges[relation].properties.get(name)
    if column is None or column.null_count == len(column):
        return np.empty(0, np.float32)
    advice = 'Set weight="" to ignore weights, or name another property.'
    try:
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{name!r} on {relation} is no number: {error}. {advice}") from None
    if bad := np.count_nonzero((values < 0) | np.isinf(values)):
        raise InputError(f"{bad:,} {relation} edges have a negative or infinite {name!r}. {advice}")
    known = ~np.isnan(values)
    mean = values[known].mean() if known.any() else 1
    return np.where(known, values / (mean or 1), 1).astype(np.float32)
