"""Skip-gram on a copy of each node in each layer, with a node's copies drawn to their mean."""

from dataclasses import replace

import numpy as np
from scipy.sparse import block_diag, csr_array

from hetvec.graph.embedding import Embedding
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute
from hetvec.models.refinements import rounds
from hetvec.models.refinements.faceted import averaging, shares_of, with_facets
from hetvec.models.refinements.multiplex import MultiplexConfig
from hetvec.models.sparse import multiply, multiply_add
from hetvec.models.walks.skipgram import make_noise, sample_noise
from hetvec.models.walks.walker import uniform_walks

# By default, all layers together get no more than this many times `deepwalk`'s walks.
_MOST_WORK = 3


def stacked_layers(
    graph: Graph, weight: str
) -> tuple[csr_array, list[str], np.ndarray, np.ndarray]:
    """The layers as one graph with no edge between them, their names, and each copy's node and
    layer. A node has a copy in each layer where it has an edge.
    """
    names, blocks, members = sorted({relation.type for relation in graph.edges}), [], []
    for name in names:
        edges = {relation: own for relation, own in graph.edges.items() if relation.type == name}
        matrix = adjacency(replace(graph, edges=edges), weight)
        members.append(np.flatnonzero(np.diff(matrix.indptr)))
        blocks.append(matrix[members[-1]][:, members[-1]])
    layers = np.repeat(np.arange(len(names)), list(map(len, members)))
    return csr_array(block_diag(blocks, "csr")), names, np.concatenate(members), layers


def embed(graph: Graph, config: MultiplexConfig, compute: Compute) -> Embedding:
    pooled = uniform_walks(adjacency(graph, config.weight), config.walk_length, compute.seed)
    shared = rounds.started(make_noise(np.ones(graph.num_nodes), [graph.num_nodes]), config, pooled)
    matrix, names, owners, layers = stacked_layers(graph, config.weight)
    walks = uniform_walks(matrix, config.walk_length, compute.seed)
    labels = np.searchsorted(list(graph.offsets.values()), owners, "right") - 1
    groups = np.unique(layers * len(graph.nodes) + labels, return_counts=True)[1]
    model = rounds.untrained(sample_noise(walks, groups.tolist()), config, walks.seed)
    model.vectors[:], model.context[:] = shared.vectors[owners], shared.context[owners]
    count = rounds.walk_count(config, walks)
    if config.walks_per_node is None:
        count = min(count, max(_MOST_WORK * rounds.walk_count(config, pooled), len(owners)))
    del pooled, shared

    shares = shares_of(owners, matrix.sum(axis=1))
    to_nodes = averaging(graph, owners, shares)
    to_copies = to_nodes.sign().T.tocsr()

    def tie(part: range) -> None:
        kept = (1 - config.tie) ** (1 - part.start / count)
        for table in (model.vectors, model.context):
            multiply_add(table, to_copies, multiply(to_nodes, table), 1 - kept, keep=kept)

    report = rounds.train_in_rounds(model, walks, count, compute, tie)
    note = "`hetvec facets` writes each node's vector in each relationship type."
    report |= {"layers": names, "note": note}
    tables = (table[:, : config.dim] for table in (model.vectors, model.context))
    facets = Facets("layer", names, owners, layers, shares, *tables)
    return with_facets(graph, model, facets, report)
