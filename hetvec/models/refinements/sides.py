"""BiNE's two corpora: walks that stay on one side of a bipartite graph, and its edges."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hetvec.errors import InputError
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import mix
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute
from hetvec.models.refinements import rounds
from hetvec.models.refinements.bine import BineConfig
from hetvec.models.walks import training
from hetvec.models.walks.corpus import END, Corpus, shuffled_starts
from hetvec.models.walks.edges import edge_walks
from hetvec.models.walks.metapaths import propose_metapaths
from hetvec.models.walks.skipgram import SkipGram, make_noise
from hetvec.models.walks.walker import metapath_walks

# Walks are cut where all but this share of them would have stopped.
_CUT = 0.05
_HITS_STEPS = 30
# Where most nodes are central, all would get the most walks. So the centralities are scaled down to
# this mean, or in a small graph to this sum.
_MEAN_CENTRALITY, _SMALL_SUM = 1 / 8, 100


@dataclass(frozen=True, eq=False, kw_only=True)
class OneSideWalks(Corpus):
    """Every other node of the `zigzags`, which end after each step with probability `stop`."""

    zigzags: Corpus
    stop: float

    def make(self, first: int, count: int) -> np.ndarray:
        walks = np.ascontiguousarray(self.zigzags.make(first, count)[:, ::2])
        draws = mix(np.arange(first, first + count, dtype=np.uint64) + np.uint64(self.seed))
        lasting = (1 - self.stop) ** np.arange(self.length - 1)
        walks[:, 1:][draws[:, None] / 2**64 > lasting] = END
        return walks


def one_side_walks(graph: Graph, matrix: csr_array, config: BineConfig, seed: int) -> OneSideWalks:
    """Walks among nodes of one label, more of them from central nodes. `matrix` is the graph's."""
    length = 2 + int(np.log(_CUT) / np.log(1 - config.stop))
    texts = [path.text for path in propose_metapaths(graph.edges, lambda _: 0)]
    zigzags = metapath_walks(graph, texts, 2 * length - 1, config.weight, seed)
    scores, linked = centrality(graph, matrix), np.diff(matrix.indptr) > 0
    scores *= min(max(_MEAN_CENTRALITY * linked.sum(), _SMALL_SUM) / scores.sum(), 1)
    repeats = np.ceil(config.most_walks * scores).clip(min=1).astype(int)
    starts, seed = shuffled_starts(repeats * linked, seed)
    zigzags = replace(zigzags, starts=starts)
    return OneSideWalks(starts=starts, length=length, seed=seed, zigzags=zigzags, stop=config.stop)


def centrality(graph: Graph, matrix: csr_array) -> np.ndarray:
    """HITS scores, as shares of the highest in each label."""
    scores = np.ones(graph.num_nodes, np.float32)
    for _ in range(_HITS_STEPS):
        scores = matrix @ scores
        for label in graph.nodes:
            scores[graph.span(label)] /= scores[graph.span(label)].max(initial=0) or 1
    return scores


def embed(graph: Graph, config: BineConfig, compute: Compute) -> Embedding:
    across = {r: edges for r, edges in graph.edges.items() if r.source != r.target and len(edges)}
    if not across:
        raise InputError(
            "bine needs edges between two labels, such as users and items, and this graph has "
            "none. Give the two sides a label each, or use deepwalk."
        )
    sides = replace(graph, edges=across)
    matrix = adjacency(sides, config.weight)
    walks = one_side_walks(sides, matrix, config, compute.seed)
    # Uniform, so that scores keep what popularity says about a link.
    linked = np.sign(np.diff(matrix.indptr))
    noise = make_noise(linked, [len(nodes) for nodes in graph.nodes.values()])
    model = SkipGram.untrained(
        noise, config.dim, config.window, config.negatives, config.learning_rate, walks.seed
    )
    edges = edge_walks(matrix, config.epochs * matrix.nnz, compute.seed + 1)
    nearness = np.array([config.explicit], np.float32)
    joined = replace(model, context=model.vectors, window=1, nearness=nearness, losses=[])
    count, edge_count = config.epochs * len(walks.starts), len(edges.starts)

    def join(part: range) -> None:
        own = range(part.start * edge_count // count, part.stop * edge_count // count)
        training.train(joined, edges, edge_count, compute, own)

    report = rounds.train_in_rounds(model, walks, count, compute, join)
    if left_out := graph.num_edges - sides.num_edges:
        report["note"] = f"Left out {left_out:,} edges that join two nodes of one label."
    return Embedding.of(graph, model.vectors[:, : config.dim], model.reached, report=report)
