"""Deep Graph Infomax as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from hetvec.models.training.objective import EncoderName, NeuralObjective, ObjectiveSettings
from hetvec.models.training.settings import default

if TYPE_CHECKING:
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel


class DgiConfig(ObjectiveSettings, frozen=True):
    own_network: ClassVar = {"dim": 512, "layers": 1, "dropout": 0.5, "output": "prelu"}

    encoder: EncoderName = "gcn"
    learning_rate: float = default("learning_rate", 0.005)
    node_dropout: float = default("node_dropout", 0)


class Dgi(NeuralObjective[DgiConfig]):
    """Deep Graph Infomax: pre-train a network to tell true inputs from shuffled ones.

    Velickovic et al., ICLR 2019, arXiv:1809.10341. Unlike the paper, inputs are shuffled within
    each label, each label has its own summary, the network has dropout, and training takes a fixed
    number of epochs. A step costs two passes of the network.
    """

    name = "dgi"
    Config = DgiConfig

    def learner(self, model: NodeModel, feed: Feed) -> Learner:
        from hetvec.models.pretraining.infomax import Discriminator

        return Discriminator(model, feed)
