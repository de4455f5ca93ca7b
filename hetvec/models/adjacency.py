"""A typed, weighted graph as the one symmetric matrix that type-blind methods read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Graph, Relation

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A lighter edge, such as a p-value can give, would vanish in float32 or overflow a ratio.
_LIGHTEST = 1e-12


def adjacency(graph: Graph, weight: str = "weight") -> csr_array:
    """Every relation in both directions, as float32 [nodes, nodes] with sorted indices.

    Parallel edges and relations add up, a self-loop counts once, and weight 0 is no edge.
    """
    return pooled(graph, lambda relation: edge_masses(graph, relation, weight))


def signed_adjacency(graph: Graph, weight: str = "weight", sign: str = "sign") -> csr_array:
    """As `adjacency`, but an edge counts as negative where its `sign` or its weight is."""

    def masses(relation: Relation) -> np.ndarray:
        sizes = edge_masses(graph, relation, weight, signed=True)
        signs = _numbers(graph, relation, sign, "Name a property that holds 1 or -1 as sign.")
        return np.where(signs < 0, -np.abs(sizes), sizes) if len(signs) else sizes

    return pooled(graph, masses)


def pooled(graph: Graph, masses_of: Callable[[Relation], np.ndarray]) -> csr_array:
    """As `adjacency`, with the weights that a function gives each relation's edges."""
    # Imported here, since metapath2vec reads weights from this module, and needs no matrix.
    from scipy.sparse import csr_array

    source, target = edge_ends(graph)
    masses = np.concatenate([np.empty(0, np.float32), *map(masses_of, graph.edges)])
    masses[source == target] /= 2
    one_way = csr_array((masses, (source, target)), shape=(graph.num_nodes,) * 2)
    return one_way + one_way.T


def edge_ends(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The int32 indices of all edges' sources and targets, one relation after another."""
    sources, targets = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for relation, edges in graph.edges.items():
        sources.append(edges.source + np.int32(graph.offsets[relation.source]))
        targets.append(edges.target + np.int32(graph.offsets[relation.target]))
    return np.concatenate(sources), np.concatenate(targets)


def check_edge_property(graph: Graph, name: str, default: str) -> None:
    """Refuse a name that no relation has, or a mistyped one would be taken for none."""
    known = {each for edges in graph.edges.values() for each in edges.properties}
    if name not in {*known, default, ""}:
        raise InputError(unknown("edge property", name, known))


def edge_masses(graph: Graph, relation: Relation, name: str, signed: bool = False) -> np.ndarray:
    """As `edge_weights`, but ones where the relation has no weights."""
    weights = edge_weights(graph, relation, name, signed)
    return weights if len(weights) else np.ones(len(graph.edges[relation]), np.float32)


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
    sizes = np.sign(values) * np.maximum(np.abs(values) / (mean or 1), _LIGHTEST)
    return np.where(known, sizes, 1).astype(np.float32)


def _numbers(graph: Graph, relation: Relation, name: str, advice: str) -> np.ndarray:
    """An edge property with NaN for no value, or an empty array if no edge has one."""
    column = graph.edges[relation].properties.get(name)
    if column is None or column.null_count == len(column):
        return np.empty(0)
    try:
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{name!r} on {relation} is no number: {error}. {advice}") from None
