"""Score vectors by how well they find edges that they never saw."""

from dataclasses import replace

import numpy as np

from hetvec.graph.hashing import node_keys
from hetvec.models.ranking import filtered_ranks
from hetvec.tasks.splits import draws, pair_keys

_MOST_QUERIES = 1000


def hide(graph, share, seed=0):
    """The graph without that share of its joined pairs, and those as [pairs, 2] rows by relation.

    A pair leaves every relation at once. Pairs with an end that has no edge left are not tested.
    """
    keys = {label: node_keys(graph, label) for label in graph.nodes}
    kept, hidden, linked = {}, {}, np.zeros(graph.num_nodes, bool)
    for relation, edges in graph.edges.items():
        ends = keys[relation.source][edges.source], keys[relation.target][edges.target]
        gone = (draws(pair_keys(*ends), seed) < share) & (ends[0] != ends[1])
        kept[relation] = edges.where(~gone)
        hidden[relation] = np.column_stack([edges.source, edges.target])[gone]
        linked[graph.span(relation.source)][kept[relation].source] = True
        linked[graph.span(relation.target)][kept[relation].target] = True
    for relation, pairs in hidden.items():
        sources, targets = linked[graph.span(relation.source)], linked[graph.span(relation.target)]
        hidden[relation] = pairs[sources[pairs[:, 0]] & targets[pairs[:, 1]]]
    return replace(graph, edges=kept), hidden


def auc_and_mrr(whole, relation, pairs, predict):
    """Rank each hidden pair's target among all that the relation joins to some other source.

    `predict` maps source rows to scores [rows, targets]. Up to 1,000 sources are tested.
    """
    excluded = whole.matrix(relation)
    if relation.source == relation.target:
        excluded = (excluded + excluded.T).tolil()
        excluded.setdiag(1)
        excluded = excluded.tocsr()
    offered = np.flatnonzero(excluded.sum(axis=0))
    sources = np.random.default_rng(0).permutation(np.unique(pairs[:, 0]))[:_MOST_QUERIES]
    pairs = pairs[np.isin(pairs[:, 0], sources)]
    pairs = np.column_stack([pairs[:, 0], np.searchsorted(offered, pairs[:, 1])])
    ranks, rivals = filtered_ranks(
        lambda rows: predict(rows)[:, offered], pairs, excluded[:, offered]
    )
    return np.array([np.mean(1 - (ranks - 1) / rivals.clip(min=1)), np.mean(1 / ranks)])


def products(graph, relation, left, right):
    """The predictor that multiplies two tables in the graph's index order."""
    left, right = left[graph.span(relation.source)], right[graph.span(relation.target)]
    return lambda rows: left[rows] @ right.T


def by_degree(graph, relation):
    matrix = graph.matrix(relation)
    degrees = (matrix + matrix.T if relation.source == relation.target else matrix).sum(axis=0)
    return lambda rows: np.broadcast_to(degrees, (len(rows), len(degrees)))
