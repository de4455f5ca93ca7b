"""The hops that a path may take, and the metapaths that they form between two labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import csr_array, issparse

from hetvec.graph.features.columns import Matrix
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.features.text import HashedText
from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.kernel import SQUARE, Hops, Tree
from hetvec.models.paths.steps import Step, adjacency, damped

Metapath = tuple[int, ...]

_MOST_METAPATHS = 5000
_WORD = "(word)"


@dataclass(frozen=True, eq=False)
class Hop:
    """A weighted matrix from one label to another. Hops come in pairs: `i ^ 1` reverses `i`.

    `relation` is None for a hop that is no degree-weighted relation, such as one to words.
    """

    start: str
    end: str
    arrow: str
    matrix: csr_array
    relation: Relation | None = None


def relation_hops(graph: Graph, damping: float) -> list[Hop]:
    """Each relation both ways, the largest first."""
    hops = []
    for relation in sorted(graph.edges, key=lambda relation: -len(graph.edges[relation])):
        source, _, target = relation
        joined = adjacency(graph, relation)
        if not joined.nnz:
            continue
        arrows = Step(relation, True).arrow, Step(relation, False).arrow
        hops += both_ways(source, target, arrows, damped(joined, damping), relation)
    return hops


def property_hops(encoder: FeatureEncoder, blocks: Mapping[str, Mapping[str, Matrix]]) -> list[Hop]:
    """Hops through what the labels' sparse features hold. All texts share their words."""
    texts = [
        column.buckets
        for label in blocks
        for column in encoder.columns[label].values()
        if isinstance(column, HashedText)
    ]
    words = np.unique(np.concatenate([np.zeros(0, np.int64), *texts]))
    hops = []
    for label in blocks:
        for name, block in blocks[label].items():
            if not issparse(block):
                continue
            column, end, matrix = (
                encoder.columns[label][name],
                f"({label}.{name})",
                csr_array(abs(block)),
            )
            if isinstance(column, HashedText):
                end, shared = _WORD, np.searchsorted(words, column.buckets)[matrix.indices]
                matrix = csr_array(
                    (matrix.data, shared, matrix.indptr), (block.shape[0], len(words))
                )
            hops += both_ways(label, end, (f"-{name}-", f"-{name}-"), matrix, None)
    return hops


def both_ways(
    start: str, end: str, arrows: tuple[str, str], matrix: csr_array, relation: Relation | None
) -> list[Hop]:
    return [
        Hop(start, end, arrows[0], matrix, relation),
        Hop(end, start, arrows[1], matrix.T.tocsr(), relation),
    ]


def packed(hops: Sequence[Hop], ranked: Relation, query_label: str, damping: float) -> Hops:
    """The hops as the kernel reads them."""
    matrices = [hop.matrix for hop in hops]
    degrees = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    leaves_query = np.array([hop.relation == ranked and hop.start == query_label for hop in hops])
    bit = (leaves_query << np.cumsum(leaves_query)).astype(np.uint8)
    return Hops(
        np.cumsum(degrees, dtype=np.int64),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32).view(np.uint32),
        np.concatenate([matrix.data for matrix in matrices], dtype=np.float32),
        np.cumsum([0] + [matrix.shape[0] for matrix in matrices]),
        bit,
        bit[np.arange(len(hops)) ^ 1],
        np.flatnonzero(leaves_query),
        np.array([hop.end == query_label for hop in hops]),
        max(max(matrix.shape) for matrix in matrices),
        float(damping),
    )


def metapaths_between(hops: Sequence[Hop], start: str, end: str, length: int) -> list[Metapath]:
    """The metapaths of up to `length` hops, shortest first, as many as the budget allows."""
    leads_to_end = [{end}]
    for _ in range(length):
        leads_to_end.append({hop.start for hop in hops if hop.end in leads_to_end[-1]})

    def extend(path: Metapath, label: str, left: int) -> Iterator[Metapath]:
        if not left:
            yield path
            return
        for index, hop in enumerate(hops):
            if hop.start == label and hop.end in leads_to_end[left - 1]:
                yield from extend((*path, index), hop.end, left - 1)

    every = (path for size in range(1, length + 1) for path in extend((), start, size))
    return list(islice(every, _MOST_METAPATHS))


def sharpened(metapaths: Sequence[Metapath], ranked: Metapath, votes: int) -> list[Metapath]:
    """More versions of the metapaths whose first two hops, out and back, measure likeness.

    Squaring it lets a few close nodes outweigh many distant ones. Where the `ranked` hop comes
    next, another version takes the undamped hop `votes`: each node votes for all its partners.
    """
    alike = [path for path in metapaths if len(path) > 2 and path[0] ^ 1 == path[1]]
    return [(*path[:2], SQUARE, *path[2:]) for path in alike] + [
        (*path[:2], SQUARE, votes) for path in alike if path[2:] == ranked
    ]


def tree_of(metapaths: Sequence[Metapath]) -> Tree:
    prefixes = sorted({(), *(path[: size + 1] for path in metapaths for size in range(len(path)))})
    place = {prefix: at for at, prefix in enumerate(prefixes)}
    return Tree(
        np.array([prefix[-1] if prefix else 0 for prefix in prefixes], np.int64),
        np.array([place[prefix[:-1]] for prefix in prefixes], np.int64),
        np.array([place[path] for path in metapaths], np.int64),
    )


def spelled(hops: Sequence[Hop], path: Metapath) -> str:
    """Such as `Disease -ASSOCIATES-> Gene <-BINDS- Compound`."""
    parts = ["(squared)" if i == SQUARE else f"{hops[i].arrow} {hops[i].end}" for i in path]
    return " ".join([hops[path[0]].start, *parts])
