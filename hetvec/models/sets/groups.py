"""Nodes in groups that no edge joins: the graphs of a set, or a graph's connected components."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency
from hetvec.models.gnn.messages import MessageGraph


class Groups:
    """`owners` gives each node's group, of `count`. A group may be empty."""

    def __init__(self, owners: np.ndarray, count: int) -> None:
        self.owners, self.sizes = owners, np.bincount(owners, minlength=count)
        self._order, self._ends = np.argsort(owners, kind="stable"), np.cumsum(self.sizes)

    @classmethod
    def components(cls, graph: Graph) -> Groups:
        count, owners = connected_components(adjacency(graph, ""), directed=False)
        return cls(owners, count)

    def nodes_of(self, groups: np.ndarray) -> np.ndarray:
        """The nodes of these groups, group after group."""
        sizes = self.sizes[groups]
        shifts = np.repeat(self._ends[groups] - np.cumsum(sizes), sizes)
        return self._order[shifts + np.arange(len(shifts))]


def closed_part(messages: MessageGraph, nodes: np.ndarray) -> MessageGraph:
    """The messages of `nodes`, which ascend and hear from no others. It is whole, not a sample."""
    position = np.empty(messages.num_nodes, np.int32)
    position[nodes] = np.arange(len(nodes))
    indptr = np.r_[0, np.cumsum(messages.indptr[nodes + 1] - messages.indptr[nodes])]
    part = messages.part(nodes, indptr, messages.messages_to(nodes), position)
    return replace(part, whole_degrees=None)
