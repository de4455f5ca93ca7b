"""Each relation in each direction, weighted so that a path through a hub counts for little."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.graph import Graph, Relation
from hetvec.models.ranking import pair_matrix

DAMPING = 0.5


class Step(NamedTuple):
    """A relation, followed along its edges or against them."""

    relation: Relation
    forward: bool

    @property
    def start(self) -> str:
        return self.relation.source if self.forward else self.relation.target

    @property
    def end(self) -> str:
        return self.relation.target if self.forward else self.relation.source

    @property
    def back(self) -> "Step":
        return Step(self.relation, not self.forward)

    @property
    def arrow(self) -> str:
        return f"-{self.relation.type}->" if self.forward else f"<-{self.relation.type}-"


def adjacency(graph: Graph, relation: Relation) -> csr_array:
    """The relation as 0/1, without the self-loops that no path uses."""
    edges = graph.edges[relation]
    pairs = np.column_stack([edges.source, edges.target])
    if relation.source == relation.target:
        pairs = pairs[edges.source != edges.target]
    return pair_matrix(
        pairs, (len(graph.nodes[relation.source]), len(graph.nodes[relation.target]))
    )


def damped(matrix: csr_array, damping: float) -> csr_array:
    """Weigh each edge of a 0/1 matrix by (the degrees of its ends, multiplied) ** -damping."""
    out, into = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    out_scale, into_scale = (np.maximum(x, 1).astype(np.float32) ** -damping for x in (out, into))
    weights = np.repeat(out_scale, out) * into_scale[matrix.indices]
    return csr_array((weights, matrix.indices, matrix.indptr), shape=matrix.shape)


def weighted_steps(graph: Graph, damping: float = DAMPING) -> dict[Step, csr_array]:
    """Every step that has edges, as start rows x end rows with sorted columns."""
    steps = {}
    for relation in graph.edges:
        matrix = damped(adjacency(graph, relation), damping)
        if matrix.nnz:
            steps[Step(relation, True)] = matrix
            steps[Step(relation, False)] = matrix.T.tocsr()
    return steps
