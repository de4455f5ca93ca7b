"""GPT-GNN: generative pre-training of a graph network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from hetvec.models.training.objective import NeuralObjective, ObjectiveSettings

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class GptGnnConfig(ObjectiveSettings, frozen=True):
    edge_weight: float = Field(
        default=1, ge=0, description="Weight of edge generation in the loss."
    )
    attribute_weight: float = Field(default=3, ge=0, description="Weight of attribute generation.")
    generate_text: bool = Field(
        default=False, description="Also write each node's text, with an LSTM."
    )
    masked_share: float = Field(
        default=0.5, gt=0, le=1, description="Of a node's edges to earlier ones."
    )
    negatives: int = Field(
        default=255, ge=1, le=8192, description="Unlinked nodes from the same step."
    )
    queue: int = Field(default=256, ge=0, le=8192, description="Unlinked nodes from earlier steps.")

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if not self.edge_weight and not self.attribute_weight:
            raise ValueError("edge_weight and attribute_weight cannot both be 0")
        return self


class GptGnn(NeuralObjective[GptGnnConfig]):
    """Pre-train a graph network to generate each node's attributes and then its edges.

    Hu et al., KDD 2020, arXiv:2006.15437. Nodes are ordered as in the paper, which the released
    code omits. Unlike both: nodes of every label are generated, a node's structural input is
    hidden while it is generated, a step asks about a bounded sample of the masked edges, and
    the temperature (0.2) and the attribute weight are higher.
    An epoch on the full graph takes O(layers * (nodes * dim^2 + edges * dim)).
    """

    name = "gpt-gnn"
    Config = GptGnnConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.pretraining.generation import Generator

        return Generator(model, feed, self.config)
