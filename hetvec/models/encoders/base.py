"""What the classic encoders share as methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from hetvec.models.encoders.settings import ClassicSettings
from hetvec.models.training.encoder import NeuralEncoder

if TYPE_CHECKING:
    from hetvec.models.base import ClassProblem
    from hetvec.models.training.feed import Feed
    from hetvec.models.training.heads import ClassLearner
    from hetvec.models.training.model import NodeModel

ClassicSettingsT = TypeVar("ClassicSettingsT", bound=ClassicSettings)


class ClassicEncoder(NeuralEncoder[ClassicSettingsT]):
    def classifier(self, model: NodeModel, feed: Feed, problem: ClassProblem) -> ClassLearner:
        from hetvec.models.encoders.learners import PenalisedLearner

        return PenalisedLearner(model, feed, problem)
