"""Context prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.sets.objective import NodeLevelObjective, SetObjectiveSettings

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class ContextConfig(SetObjectiveSettings, frozen=True):
    context_layers: int = Field(
        default=3,
        ge=1,
        le=16,
        description="Of the context's network, and its ring's width in hops.",
    )


class ContextPrediction(NodeLevelObjective[ContextConfig]):
    """Pre-train a graph network to tell the ring around a node's neighbourhood from other rings.

    Hu et al., ICLR 2020, arXiv:1905.12265. The ring begins `layers` - 1 hops out, and a second
    network's mean over the nodes that lie in both regions stands for it. Unlike the paper: all
    other rings of the batch are negatives; in a graph too small for a ring it begins further in;
    and in one large graph, a node belongs to the ring of the nearest centre alone.
    """

    name = "context-prediction"
    Config = ContextConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.sets.node_level import ContextLearner

        encoder = self.encoder()
        config = encoder.config.model_copy(update={"layers": self.config.context_layers})
        return ContextLearner(model, feed, type(encoder)(config, self.compute).model(feed))
