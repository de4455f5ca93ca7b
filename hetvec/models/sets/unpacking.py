"""Take the small graphs out of a graph that holds a set, and put their vectors back."""

from dataclasses import replace

import numpy as np

from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.graph.sets import any_set, with_graph_nodes
from hetvec.models.sets.members import described


class Unpacked:
    """`members` holds the small graphs or, if there is no set, is the graph itself."""

    def __init__(self, graph: Graph) -> None:
        self.graph = self.members = graph
        self.graphs = any_set(whole := with_graph_nodes(graph))
        if self.graphs:
            members, self._owners = self.graphs.members(whole)
            self.members = described(members)
            owners = self.graphs.owners.items()
            indices = [graph.offsets[label] + np.flatnonzero(own >= 0) for label, own in owners]
            self._indices = np.concatenate(indices)

    def affected(self, changed: np.ndarray) -> np.ndarray:
        """The members whose vectors are needed to place the graph's `changed` nodes."""
        if not self.graphs:
            return changed
        if self.graphs.label not in self.graph.nodes:
            return changed[self._indices]
        return changed[self._indices] | changed[self.graph.span(self.graphs.label)][self._owners]

    def completed(self, embedding: Embedding, wanted: np.ndarray | bool = True) -> Embedding:
        """The `wanted` nodes' vectors in the whole graph, from those of the members."""
        if not self.graphs or not len(embedding):
            return embedding
        vectors, placed = embedding.on(self.graph)
        if self.graphs.label in self.graph.nodes:
            span, counts = self.graph.span(self.graphs.label), np.bincount(self._owners)
            shares = vectors[self._indices] / counts[self._owners, None]
            np.add.at(vectors[span], self._owners, shares.astype(np.float32))
            placed[span][self._owners[placed[self._indices]]] = True
        whole = Embedding.of(self.graph, vectors, placed & wanted, report=embedding.report)
        return replace(whole, state=embedding.state)
