"""Edge properties as inputs, encoded as the properties of nodes are."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Graph, Nodes
from hetvec.models.training.axes import principal_axes, projected, sample


@dataclass(frozen=True, eq=False)
class EdgeSpace:
    """The encoders of edge properties, and by relation a projection of them all to `width`."""

    features: FeatureEncoder
    axes: Mapping[str, np.ndarray]
    width: int

    @classmethod
    def fit(
        cls, graph: Graph, width: int, exclude: Collection[str], rng: np.random.Generator
    ) -> EdgeSpace | None:
        """None if no edge has a property to read."""
        edges = edges_as_nodes(graph)
        features = FeatureEncoder.fit(edges, exclude=exclude)
        axes = {
            name: principal_axes(features.matrix(name, sample(own, rng)), width, rng)
            for name, own in edges.nodes.items()
            if features.columns[name]
        }
        return cls(features, axes, max(x.shape[1] for x in axes.values())) if axes else None

    def attributes(self, graph: Graph) -> np.ndarray:
        """[edges, width], relation after relation."""
        edges = edges_as_nodes(graph)
        table = np.zeros((graph.num_edges, self.width), np.float32)
        for name in self.axes.keys() & edges.nodes.keys():
            own = projected(self.features.matrix(name, edges.nodes[name]), self.axes[name])
            table[edges.span(name), : own.shape[1]] = own
        return table


def edges_as_nodes(graph: Graph) -> Graph:
    """One label for each relation, named as the relation is, with a node for each edge."""
    nodes = {
        str(relation): Nodes(pa.nulls(len(edges), pa.string()), edges.properties)
        for relation, edges in graph.edges.items()
    }
    return Graph(nodes, {})
