"""The graph autoencoder as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from hetvec.models.training.objective import EncoderName, NeuralObjective, ObjectiveSettings

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class GaeConfig(ObjectiveSettings, frozen=True):
    own_network: ClassVar = {"dropout": 0.5}

    encoder: EncoderName = "gcn"


class Gae(NeuralObjective[GaeConfig]):
    """Graph autoencoder: pre-train a network whose vectors' dot products give back the edges.

    Kipf and Welling, 2016, arXiv:1611.07308, in its plain form. Unlike the paper, each step
    estimates the balanced loss from sampled edges and non-edges between the same labels, so no
    matrix of all pairs is formed.
    """

    name = "gae"
    Config = GaeConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.pretraining.reconstruction import Reconstructor

        return Reconstructor(model, feed)
