"""GraphSAGE's unsupervised loss as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from hetvec.models.training.objective import EncoderName, NeuralObjective, ObjectiveSettings

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class GraphSageUnsupervisedConfig(ObjectiveSettings, frozen=True):
    own_network: ClassVar = {"dropout": 0.5}

    encoder: EncoderName = "graphsage"
    walk_length: int = Field(
        default=5, ge=2, le=1000, description="Nodes in a walk; its first is paired with another."
    )
    negatives: int = Field(default=20, ge=1, le=1000, description="Noise nodes for each pair.")
    weight: str = Field(default="weight", description="The edge property that weighs an edge.")


class GraphSageUnsupervised(NeuralObjective[GraphSageUnsupervisedConfig]):
    """Pre-train a network to bring together the nodes that short random walks join.

    Hamilton et al., NeurIPS 2017, arXiv:1706.02216, equation 1: negative sampling with both
    vectors from the network. Unlike the paper, every step makes new walks, the vectors are not
    held to length 1, and logits are lowered by log(negatives), as in noise-contrastive
    estimation.
    """

    name = "graphsage-unsupervised"
    Config = GraphSageUnsupervisedConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.pretraining.proximity import WalkPairs

        return WalkPairs(model, feed, self.config)
