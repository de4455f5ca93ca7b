"""Walks whose next step depends on the last node alone: along metapaths, or over a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.graph import Graph
from hetvec.models.kernels import inlined, kernel
from hetvec.models.lanes import prefetch_to_read
from hetvec.models.walks.choices import Choices, choose, make_choices, prefetch_choice, random_bits
from hetvec.models.walks.corpus import END, GraphWalks, shuffled_starts
from hetvec.models.walks.metapaths import Metapath, default_metapaths, parse_metapath
from hetvec.models.walks.steps import step_choices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# How many neighbours a step tries, looking for one from which the metapath can go on.
TRIES = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Walks(GraphWalks):
    """First-order walks, which a GPU can make too.

    `menus` lists each node's metapaths. `bases[metapath, position]` plus a node's index is its
    list in `neighbours` for the step that leaves that position.
    """

    menus: Choices
    bases: np.ndarray
    metapaths: Sequence[Metapath] = ()

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.empty((count, self.length), np.int32)
        paths = np.empty(count, np.int64)
        _walk(walks, paths, first, self.seed, self.starts, self.menus, self.neighbours, self.bases)
        return walks

    def around(self, nodes: np.ndarray, length: int) -> Self:
        return replace(super().around(nodes, length), bases=self.bases[:, :length].copy())


def uniform_walks(
    matrix: csr_array, length: int, seed: int, repeats: np.ndarray | None = None
) -> Walks:
    """Walks over a square matrix whose entries are positive weights.

    Each row is among the starts `repeats` times; by default once, if it has an entry.
    """
    nodes = matrix.shape[0]
    starts, seed = shuffled_starts(np.diff(matrix.indptr) > 0 if repeats is None else repeats, seed)
    equal = matrix.data.min() == matrix.data.max()
    return Walks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=make_choices(matrix.indptr, matrix.indices, None if equal else matrix.data),
        step_bases={range(nodes): [0]},
        menus=make_choices(np.arange(nodes + 1), np.zeros(nodes, np.int32), np.ones(nodes)),
        bases=np.zeros((1, length), np.int64),
    )


def metapath_walks(
    graph: Graph, texts: Sequence[str], length: int, weight: str, seed: int, anywhere: bool = False
) -> Walks:
    """Walks along the given metapaths or, given none, along those that the schema suggests.

    They start on a metapath's first label or, with `anywhere`, on any of its labels.
    """
    relations = [relation for relation, edges in graph.edges.items() if len(edges)]
    if not relations:
        raise InputError("The graph has no edges, so there is nothing to walk along.")
    metapaths = [parse_metapath(text, graph.nodes, relations) for text in texts]
    if anywhere:
        metapaths = [
            path._replace(steps=path.steps[turn:] + path.steps[:turn])
            for path in metapaths
            for turn in range(len(path.steps))
        ]
    metapaths = metapaths or default_metapaths(graph)
    steps = list(dict.fromkeys(step for metapath in metapaths for step in metapath.steps))
    neighbours, bases = step_choices(graph, steps, weight)

    def able_rows(path: Metapath) -> np.ndarray:
        span, base = graph.span(path.steps[0].source), bases[path.steps[0]]
        lists = neighbours.indptr[base + span.start : base + span.stop + 1]
        able = lists[1:] > lists[:-1]
        if len(path.steps) > 2:
            _leads_on(lists, neighbours, bases[path.steps[1]], able)
        return np.flatnonzero(able)

    menus = _menus(graph, metapaths, [able_rows(path) for path in metapaths])
    if not len(menus.items):
        raise InputError(
            f"No node can follow {' or '.join(path.text for path in metapaths)}: the edges do "
            "not join up that way, or all have weight 0."
        )
    table = np.array([np.resize([bases[s] for s in path.steps], length) for path in metapaths])
    by_label: dict[range, list[int]] = {}
    for step, base in bases.items():
        by_label.setdefault(range(graph.num_nodes)[graph.span(step.source)], []).append(base)
    starts, seed = shuffled_starts(np.diff(menus.indptr) > 0, seed)
    return Walks(
        starts=starts,
        length=length,
        seed=seed,
        neighbours=neighbours,
        step_bases=by_label,
        menus=menus,
        bases=table,
        metapaths=metapaths,
    )


def _menus(graph: Graph, metapaths: Sequence[Metapath], rows: Sequence[np.ndarray]) -> Choices:
    """The metapaths that each node can begin: half its walks for short ones, half for long."""
    sizes = list(map(len, rows))
    nodes = np.concatenate(
        [graph.offsets[path.steps[0].source] + r for path, r in zip(metapaths, rows, strict=True)]
    )
    halves = 2 * nodes + np.repeat([len(path.steps) > 2 for path in metapaths], sizes)
    shares = 1 / np.bincount(halves)[halves]
    order = np.argsort(nodes, kind="stable")
    indptr = np.append(0, np.bincount(nodes, minlength=graph.num_nodes).cumsum())
    return make_choices(indptr, np.repeat(np.arange(len(metapaths)), sizes)[order], shares[order])


@inlined
def _can_step(neighbours: Choices, row: int) -> bool:
    return neighbours.indptr[row + 1] > neighbours.indptr[row]


@kernel
def _leads_on(lists: np.ndarray, neighbours: Choices, next_base: int, found: np.ndarray) -> None:
    """Find for each list whether it holds a node that can take the next step."""
    for row in range(len(found)):
        slot, stop = lists[row], lists[row + 1]
        while slot < stop and not _can_step(neighbours, next_base + neighbours.items[slot]):
            slot += 1
        found[row] = slot < stop


@kernel
def _walk(
    walks: np.ndarray,
    paths: np.ndarray,
    first: int,
    seed: int,
    starts: np.ndarray,
    menus: Choices,
    neighbours: Choices,
    bases: np.ndarray,
) -> None:
    count, length = walks.shape
    for w in range(count):
        walks[w, 0] = starts[(first + w) % len(starts)]
        paths[w] = choose(menus, walks[w, 0], random_bits(seed, (first + w) * length * TRIES))
    # Each pass over the walks asks for the memory that the next will read, so the misses overlap.
    for position in range(1, length):
        for w in range(count):
            here, node = walks[w, position - 1], END
            row = bases[paths[w], position - 1] + here
            if here != END and _can_step(neighbours, row):
                counter = ((first + w) * length + position) * TRIES
                node = choose(neighbours, row, random_bits(seed, counter))
                prefetch_to_read(neighbours.indptr, bases[paths[w], position] + node)
            walks[w, position] = node
        for w in range(count):
            node, base = walks[w, position], bases[paths[w], position]
            if node == END:
                continue
            row = bases[paths[w], position - 1] + walks[w, position - 1]
            counter = ((first + w) * length + position) * TRIES
            for attempt in range(1, TRIES):
                if _can_step(neighbours, base + node):
                    break
                node = choose(neighbours, row, random_bits(seed, counter + attempt))
            walks[w, position] = node
            prefetch_choice(neighbours, base + node, random_bits(seed, counter + TRIES))
