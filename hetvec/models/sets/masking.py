"""Attribute masking."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.sets.objective import NodeLevelObjective, SetObjectiveSettings

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class MaskingConfig(SetObjectiveSettings, frozen=True):
    masked_share: float = Field(default=0.15, gt=0, lt=1, description="Of the nodes in a batch.")
    mask_edges: bool = Field(
        default=True, description="Also mask as many edges, if the encoder reads their properties."
    )


class AttributeMasking(NodeLevelObjective[MaskingConfig]):
    """Pre-train a graph network to recover hidden properties of nodes and edges from their context.

    Hu et al., ICLR 2020, arXiv:1905.12265. Unlike the paper, which predicts one category, a linear
    head predicts all the encoded properties, by their squared error.
    """

    name = "attribute-masking"
    Config = MaskingConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.sets.node_level import Unmasker

        return Unmasker(model, feed, self.config.masked_share, self.config.mask_edges)
