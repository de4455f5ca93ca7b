"""The default classifier."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hetvec.errors import SettingsError
from hetvec.models.base import Classifier, ClassProblem, Fit
from hetvec.models.vectors import VectorSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class Propagation(Classifier[VectorSettings]):
    """Logistic regression on features that are propagated along each relation."""

    name = "propagation"
    Config = VectorSettings

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.propagation.fitting import fit_propagation

        if pretrained:
            raise SettingsError(
                "propagation cannot be fine-tuned. Use hgt, or leave out --pretrained."
            )
        return fit_propagation(graph, problem, self.config, self.compute)
