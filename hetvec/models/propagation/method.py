"""The default classifier."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hetvec.models.base import Classifier, ClassProblem, Fit
from hetvec.models.vectors import VectorSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class Propagation(Classifier[VectorSettings]):
    """Classify nodes by linear models on features and classes propagated along each relation.

    Each view of a node (its own features, its neighbours' by relation, their known classes, its
    degrees, its embedding) gets a ridge regression with exact leave-one-out predictions, and a
    logistic regression on those predictions weighs the views. The propagation follows SGC (Wu et
    al. 2019) and SeHGNN (Yang et al. 2023), with no neural network. Time is linear in the edges.
    A node that stands for a small graph is also viewed by the subtree patterns in that graph.
    """

    name = "propagation"
    Config = VectorSettings

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.propagation.fitting import fit_propagation

        return fit_propagation(graph, problem, self.config, self.compute)

    def memory_needed(self, graph: Graph) -> int:
        return 80 * graph.num_edges + 3000 * graph.num_nodes
