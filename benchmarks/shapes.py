"""Generated graphs of awkward shapes, each with five edges a node.

All have Items with a class `kind`, which Users LIKE, mostly within their own kind.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.graph import Edges, Graph, Nodes, Relation

KINDS = 5
LIKES = Relation("User", "LIKES", "Item")


def _nodes(count, **properties):
    return Nodes(pa.array(np.arange(count)).cast(pa.string()), properties)


def _edges(count, sources, targets, rng, skew=1):
    source = rng.integers(sources, size=count)
    kind = np.where(rng.random(count) < 0.8, source, rng.integers(KINDS, size=count)) % KINDS
    target = (targets // KINDS * rng.random(count) ** skew).astype(int) * KINDS + kind
    return Edges(source.astype(np.int32), target.astype(np.int32))


def _graph(size, likes):
    kinds = pa.array(np.arange(size // 2) % KINDS).cast(pa.string())
    return Graph({"Item": _nodes(size // 2, kind=kinds), "User": _nodes(size // 2)}, {LIKES: likes})


def hubs(size, rng):
    """A few items hold most edges, and every user is in one country."""
    graph = _graph(size, _edges(9 * size // 2, size // 2, size // 2, rng, skew=12))
    graph.nodes["Country"] = _nodes(1)
    everyone = np.arange(size // 2, dtype=np.int32)
    return graph.with_edges(Relation("User", "IN", "Country"), Edges(everyone, everyone * 0))


def relations(size, rng):
    """200 relations among 22 labels."""
    graph = _graph(size // 2, _edges(size, size // 4, size // 4, rng))
    graph.nodes.update({f"Tag{i}": _nodes(max(size // 40, KINDS)) for i in range(20)})
    for number in range(199):
        ends = [str(label) for label in rng.choice(list(graph.nodes), 2)]
        edges = _edges(4 * size // 199, *(len(graph.nodes[end]) for end in ends), rng)
        graph.edges[Relation(ends[0], f"R{number}", ends[1])] = edges
    return graph


def text(size, rng):
    """Each item has 500 words, of 50,000."""
    graph = _graph(size, _edges(5 * size, size // 2, size // 2, rng))
    words = pa.array([f"w{number}x" for number in range(50_000)])
    drawn = (10_000 * rng.random((size // 2, 500)) ** 3).astype(int) * KINDS
    drawn[:, :25] += np.arange(size // 2)[:, None] % KINDS
    lists = pa.ListArray.from_arrays(np.arange(size // 2 + 1) * 500, words.take(drawn.ravel()))
    graph.nodes["Item"].properties["text"] = pc.binary_join(lists, " ")
    return graph


def components(size, rng):
    """Islands of ten users and ten items, all of one kind."""
    source = rng.integers(size // 2 // (10 * KINDS) * 10 * KINDS, size=5 * size)
    island = source // (10 * KINDS) * 10 * KINDS + source % KINDS
    target = island + KINDS * rng.integers(10, size=len(source))
    return _graph(size, Edges(source.astype(np.int32), target.astype(np.int32)))


SHAPES = {shape.__name__: shape for shape in (hubs, relations, text, components)}
