"""One vector for each whole graph, and the classifier that learns through it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from hetvec.models.base import ClassProblem
from hetvec.models.gnn.gin import BatchNorm
from hetvec.models.gnn.plan import Plan
from hetvec.models.gnn.stack import Stack
from hetvec.models.parallel import in_parallel
from hetvec.models.sets.groups import Groups, closed_part
from hetvec.models.training.feed import Feed
from hetvec.models.training.heads import ClassLearner
from hetvec.models.training.loop import Loss, train
from hetvec.models.training.model import NodeModel
from hetvec.models.training.settings import TrainingSettings

# From a model, the vectors of a batch that is drawn and planned already.
Reading = Callable[[NodeModel], Tensor]

_NODES_AT_ONCE = 16_384
_PACED_WIDTH = 128


class Reader(ABC):
    """Gives each row, which stands for a small graph, a vector of length `width(model)`."""

    feed: Feed
    views = 1

    @abstractmethod
    def width(self, model: NodeModel) -> int: ...

    @abstractmethod
    def prepare(self, rows: np.ndarray, rng: np.random.Generator) -> Reading:
        """Like `Learner.prepare`, this may run ahead in another thread."""

    @abstractmethod
    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        """The rows in runs that are small enough to read at once."""

    @torch.no_grad()
    def vectors(self, model: NodeModel, rows: np.ndarray) -> np.ndarray:
        """The rows' vectors, each a mean over `views` draws that the seed fixes."""
        vectors = np.zeros((len(rows), self.width(model)), np.float32)
        chunks = self.chunks(rows) if len(rows) else []
        starts = np.cumsum([0, *map(len, chunks)])
        jobs = list(product(range(len(chunks)), range(self.views)))

        def prepared(job: tuple[int, int]) -> Reading:
            rng = np.random.default_rng([self.feed.compute.seed, *job])
            return self.prepare(chunks[job[0]], rng)

        for (chunk, _), reading in zip(jobs, in_parallel(prepared, jobs), strict=True):
            vectors[starts[chunk] : starts[chunk + 1]] += reading(model).cpu().numpy() / self.views
        return vectors


class GraphReader(Reader):
    """Pools each layer's rows by their sum, as GIN does, and by their mean, as Hu et al. do.

    The graph's `own` inputs follow. Sums are divided by the `usual` number of nodes.
    """

    def __init__(self, feed: Feed, groups: Groups, own: np.ndarray, usual: float) -> None:
        self.feed, self.groups, self.own, self.usual = feed, groups, own, usual

    def width(self, model: NodeModel) -> int:
        network = model.network
        depths = len(network.layers) + 1 if isinstance(network, Stack) else 2
        return 2 * depths * network.dim + self.own.shape[1]

    def prepare(self, rows: np.ndarray, rng: np.random.Generator) -> Reading:
        feed, sizes = self.feed, self.groups.sizes[rows]
        members = self.groups.nodes_of(rows)
        order = np.argsort(members)
        nodes, owners = members[order], np.repeat(np.arange(len(rows)), sizes)[order]
        plan = feed.plan(closed_part(feed.whole.messages, nodes), np.arange(len(nodes)))
        beside = np.column_stack([1 / np.maximum(sizes, 1), self.own[rows]]).astype(np.float32)

        def reading(model: NodeModel) -> Tensor:
            x = feed.projector(model)(nodes)
            sums = pooled(model, x, plan.to(feed.device.name), feed.tensor(owners), len(rows))
            share, own = feed.tensor(beside).tensor_split([1], dim=1)
            return torch.cat([sums / self.usual, sums * share, own], dim=1)

        return reading

    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        filled = np.cumsum(self.groups.sizes[rows]) // _NODES_AT_ONCE
        return np.split(rows, np.flatnonzero(np.diff(filled)) + 1)


def pooled(model: NodeModel, x: Tensor, plan: Plan, owners: Tensor, count: int) -> Tensor:
    """For each of `count` graphs, the sums of its nodes' inputs `x` and outputs, side by side."""
    network = model.network
    depths = network.every_layer(x, plan) if isinstance(network, Stack) else [x, network(x, plan)]
    return torch.cat([x.new_zeros(count, network.dim).index_add(0, owners, h) for h in depths], 1)


class ReadingLearner(ClassLearner):
    """A linear head on a reader's vectors, of which it drops the share `dropout` in training.

    The vectors are standardised first, since pooling leaves graphs far more alike than different.
    """

    def __init__(
        self, model: NodeModel, reader: Reader, problem: ClassProblem, dropout: float
    ) -> None:
        super().__init__(model, reader.feed, problem, reader.width(model))
        self.reader, self.dropout = reader, dropout
        self.norm, self.head_pace = standardiser(reader.width(model))

    def forward(self, reading: Reading) -> Tensor:
        return functional.dropout(self.norm(reading(self.model)), self.dropout)

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        assert batch is not None
        reading = self.reader.prepare(self.problem.train[batch], rng)
        return lambda done: self.error(self.head(self(reading)), batch)

    def validate(self) -> float:
        self.settle()
        return super().validate()

    def settle(self) -> None:
        """Measure the batch statistics for the weights as they now are. Running ones lag behind."""
        rng = np.random.default_rng(self.feed.compute.seed)
        rows = rng.permutation(self.problem.train)
        enough = max(len(self.reader.chunks(rows)[0]), self.feed.batching.size)
        update_bn([self.reader.prepare(rows[:enough], rng)], self)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.standardised(self.reader.vectors(self.model, rows))

    def standardised(self, vectors: np.ndarray) -> np.ndarray:
        return self.norm(self.feed.tensor(vectors)).cpu().numpy()

    def fit(self, settings: TrainingSettings, description: str) -> dict[str, Any]:
        """Train for as long as validation says, now or in the evaluation fit."""
        stop_at = self.problem.chosen.get("epochs")
        report = train(self, settings, self.feed.compute, description, stop_at)
        self.settle()
        return report


def standardiser(width: int) -> tuple[nn.Module, float]:
    """What goes before a head of this width, and the pace at which its logits move steadily."""
    return BatchNorm(width, eps=1e-3, affine=False), _PACED_WIDTH / width
