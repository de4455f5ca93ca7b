"""Edge properties as inputs, encoded as the properties of nodes are."""

import pyarrow as pa

from hetvec.graph.graph import Graph, Nodes


def edges_as_nodes(graph: Graph) -> Graph:
    """One label for each relation, named as the relation is, with a node for each edge."""
    nodes = {
        str(relation): Nodes(pa.nulls(len(edges), pa.string()), edges.properties)
        for relation, edges in graph.edges.items()
    }
    return Graph(nodes, {})
