"""Weisfeiler-Lehman colours: a hash of the tree that each node sees within a few hops."""

from collections.abc import Callable, Iterator

import numpy as np

from hetvec.graph.graph import Columns, Graph
from hetvec.graph.hashing import hash_column, hash_text, mix

# From a label or a relationship type and its properties, those that tell two items apart.
Telling = Callable[[str, Columns], Columns]


def colours(graph: Graph, hops: int, telling: Telling) -> Iterator[np.ndarray]:
    """Every node's uint64 colour after 0, 1, ... `hops` rounds. Edges have no direction."""

    def first(name: str, size: int, columns: Columns) -> np.ndarray:
        hashes = np.full(size, hash_text(name))
        for key, column in telling(name, columns).items():
            hashes += mix(hash_column(column) ^ hash_text(key))
        return hashes

    colour = np.concatenate([first(k, len(x), x.properties) for k, x in graph.nodes.items()])
    kinds = {k: first(k.type, len(x), x.properties) for k, x in graph.edges.items()}
    yield colour
    for _ in range(hops):
        seen = colour.copy()
        for relation, edges in graph.edges.items():
            source = edges.source + graph.offsets[relation.source]
            target = edges.target + graph.offsets[relation.target]
            np.add.at(seen, source, mix(colour[target] + kinds[relation]))
            np.add.at(seen, target, mix(colour[source] + kinds[relation]))
        colour = mix(seen)
        yield colour


def shapes(graph: Graph, owners: np.ndarray, count: int, telling: Telling) -> np.ndarray:
    """A uint64 for each of `count` groups of nodes, equal for groups that are the same graph.

    A few unlike graphs, such as a 6-cycle and two triangles, share one too.
    """
    *_, colour = colours(graph, 3, telling)
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, owners, colour)
    return sums
