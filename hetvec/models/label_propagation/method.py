"""Label propagation as a method."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat, PositiveInt

from hetvec.models.base import Classifier, ClassProblem, Fit, Settings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class LabelPropagationConfig(Settings, frozen=True):
    label_weight: PositiveFloat = Field(default=1, description="Of keeping a given class.")
    neighbour_weight: PositiveFloat = Field(default=0.01, description="Of agreeing along an edge.")
    prior_weight: PositiveFloat = Field(
        default=0.01, description="Of staying undecided; the higher, the sooner a class fades."
    )
    top_labels: PositiveInt = Field(default=5, description="The most classes that a node carries.")
    iterations: PositiveInt = Field(default=100, description="The most rounds of spreading.")
    precision: float = Field(
        default=0.9,
        gt=0,
        le=1,
        description="Report the least score from which this share of held-out classes is right.",
    )
    weight: str = Field(default="weight", description="The edge property that weighs an edge.")


class LabelPropagation(Classifier[LabelPropagationConfig]):
    """Spread known classes along the edges alone; unlike `propagation`, it reads no features.

    Ravi and Diao, AISTATS 2016, arXiv:1512.01752: the given-label, neighbour and prior losses,
    with each node keeping its top labels. Classes pass through nodes of every label. Unlike the
    paper, what a node holds is rescaled into chances, as validation finds best, and a node that
    nothing reaches gets the classes' shares.
    A round takes O(edges * top_labels), however many classes there are.
    """

    name = "label-propagation"
    Config = LabelPropagationConfig

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.label_propagation.fitting import fit_labels

        return fit_labels(graph, problem, self.config)

    def memory_needed(self, graph: Graph) -> int:
        return 64 * graph.num_edges + 16 * min(self.config.top_labels, 1000) * graph.num_nodes
