"""Splitter's training: skip-gram on the persona graph, anchored to DeepWalk on the nodes."""

from dataclasses import dataclass, replace

import numpy as np

from hetvec.graph.embedding import Embedding
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute
from hetvec.models.refinements import rounds
from hetvec.models.refinements.egos import persona_graph
from hetvec.models.refinements.faceted import shares_of, with_facets
from hetvec.models.refinements.splitter import SplitterConfig
from hetvec.models.walks import training
from hetvec.models.walks.corpus import Corpus
from hetvec.models.walks.skipgram import make_noise, sample_noise
from hetvec.models.walks.walker import uniform_walks


@dataclass(frozen=True, eq=False, kw_only=True)
class _Anchors(Corpus):
    """Pairs of a persona and its node, whose row is `parents[persona]`."""

    parents: np.ndarray

    def make(self, first: int, count: int) -> np.ndarray:
        personas = self.starts[np.arange(first, first + count) % len(self.starts)]
        return np.column_stack([personas, self.parents[personas]]).astype(np.int32)


def embed(graph: Graph, config: SplitterConfig, compute: Compute) -> Embedding:
    matrix = adjacency(graph, config.weight)
    walks = uniform_walks(matrix, config.walk_length, compute.seed)
    base = rounds.started(sample_noise(walks, [graph.num_nodes]), config, walks)
    count = rounds.walk_count(config, walks)
    training.train(base, walks, count, compute)

    split, owners = persona_graph(matrix, config.smallest_circle)
    size, passes = len(owners), count // len(walks.starts)
    walks = uniform_walks(split, config.walk_length, compute.seed)
    # The tables hold the personas, and then the nodes, which stay as they are.
    visits = np.concatenate([sample_noise(walks, [size]).visits, base.noise.visits])
    model = rounds.untrained(make_noise(visits, [size, graph.num_nodes]), config, walks.seed)
    for table, start in [(model.vectors, base.vectors), (model.context, base.context)]:
        table[:size], table[size:] = start[owners], start
    model.pace[size:] = 0
    del base

    # One pair stands in for those of a whole walk.
    pull = config.anchor * config.walk_length * 2 * model.pair_weights().sum()
    anchored = replace(model, window=1, nearness=np.array([pull], np.float32), losses=[])
    anchors = _Anchors(starts=walks.starts, length=2, seed=walks.seed + 2, parents=size + owners)
    count = passes * size
    report = rounds.train_in_rounds(
        model,
        walks,
        count,
        compute,
        lambda part: training.train(anchored, anchors, count, compute, part),
    )

    numbers = np.arange(size) - np.searchsorted(owners, owners)
    report |= {"personas": size, "note": _note(size, int(np.count_nonzero(numbers == 1)))}
    tables = (table[:size, : config.dim] for table in (model.vectors, model.context))
    shares = shares_of(owners, split.sum(axis=1))
    facets = Facets("persona", range(numbers.max() + 1), owners, numbers, shares, *tables)
    return with_facets(graph, model, facets, report)


def _note(personas: int, split_nodes: int) -> str:
    if not split_nodes:
        return "No node has two circles of neighbours, which takes triangles, so none was split."
    return (
        f"Split {split_nodes:,} nodes, which makes {personas:,} personas in all. `hetvec facets` "
        "writes their vectors, and `hetvec cluster` finds their overlapping communities."
    )
