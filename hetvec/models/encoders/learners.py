"""How the classic encoders learn classes."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from hetvec.models.base import ClassProblem
from hetvec.models.encoders.grand import GrandConfig
from hetvec.models.training.feed import Feed
from hetvec.models.training.heads import ClassLearner
from hetvec.models.training.loop import Loss
from hetvec.models.training.model import NodeModel

# At full weight from the start, the views can agree on one class for all before any is learned.
_RAMP = 0.3


class PenalisedLearner(ClassLearner):
    """As in the papers, the head is the network's last layer, and the penalty restrains it too."""

    head_pace = 1.0
    smoothing = 0.0

    def penalised(self) -> Iterable[Tensor]:
        return [*super().penalised(), self.head.weight]


class ConsistentLearner(PenalisedLearner):
    """GRAND's loss: the known classes, and everywhere agreement between random views."""

    head_pace = 3.0

    def __init__(
        self, model: NodeModel, feed: Feed, problem: ClassProblem, config: GrandConfig
    ) -> None:
        super().__init__(model, feed, problem)
        self.config = config

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, config, size = self.feed, self.config, len(self.feed.graph.nodes[self.problem.label])
        chosen = np.arange(self.examples)[feed.team.own] if batch is None else batch
        known = self.problem.train[chosen]
        others = np.arange(size)[feed.team.own]
        if batch is not None:
            others = rng.integers(size, size=feed.batching.size)
        part, plan = feed.planned(self.first + np.r_[known, others], rng)

        def loss(done: float) -> Tensor:
            rows = feed.rows(part.nodes[plan.inputs])
            x = torch.stack([self.model.project(rows) for _ in range(config.views)], dim=1)
            logits = self.head(self.model.network(x, plan.to(feed.device.name)))
            of_known, of_others = logits.split([len(known), len(others)])
            error = self.error(of_known.flatten(0, 1), chosen.repeat(config.views))
            apart = disagreement(of_others, config.temperature, self.problem.multilabel)
            return error + config.consistency * min(done / _RAMP, 1) * apart

        return loss


def disagreement(logits: Tensor, temperature: float, multilabel: bool) -> Tensor:
    """From logits [nodes, views, classes], the mean squared distance to the sharpened mean."""
    # Softmax over a short last axis is slow, so the nodes go last.
    logits = logits.permute(1, 2, 0).contiguous()
    chances = logits.sigmoid() if multilabel else logits.softmax(dim=1)
    mean = chances.detach().mean(dim=0)
    odds = (mean.logit() if multilabel else mean.log()) / temperature
    sharp = odds.sigmoid() if multilabel else odds.softmax(dim=0)
    return (chances - sharp).square().sum(dim=1).mean()
