"""What the tests run inside workers."""

import os
import signal
from pathlib import Path

import numpy as np
import psutil
import torch

from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.distributed.fitting import seat
from hetvec.models.training import loop
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.feed import Feed
from hetvec.models.training.heads import ClassLearner
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.model import NodeModel

# Without dropout, a step depends on nothing but its examples.
EXACT = {"dim": 16, "structure_dim": 0, "dropout": 0, "node_dropout": 0}


def classifier(trial, workers, kind=ClassLearner, checkpoint=None, **settings):
    compute = Compute(0, "cpu", checkpoint=checkpoint, workers=workers)
    method = registry.create("hgt", NeuralEncoder, EXACT | settings, compute)
    with loop.seeded(compute):
        feed = Feed(trial.graph, method.config, compute)
        feed.load(InputSpace.fit(trial.graph, method.config, compute).inputs(trial.graph, compute))
        learner = kind(NodeModel(method.network(feed.schema), feed.inputs, 0), feed, trial.problem)
        # A head of zeros would pass no gradient down.
        torch.nn.init.normal_(learner.head.weight)
    return learner


def train(learner):
    return loop.train(learner, learner.feed.settings, learner.feed.compute, "Testing")


def gradients(learner):
    return {name: x.grad.numpy() for name, x in learner.named_parameters() if x.grad is not None}


class Unsampled(ClassLearner):
    """Takes batches, but sees their whole neighbourhoods, so that batches can be joined exactly."""

    def prepare(self, batch, rng):
        self.feed.around = lambda seeds, rng: self.feed.whole
        return super().prepare(batch, rng)


class ShortOfMemory(ClassLearner):
    """The second worker has room for small batches only."""

    def prepare(self, batch, rng):
        if self.feed.team.rank == 1 and self.feed.batching.size > 16:
            raise MemoryError
        return super().prepare(batch, rng)


class Doomed(ClassLearner):
    """The second worker kills itself in the fourth epoch, once."""

    steps = 0
    mark: Path

    def prepare(self, batch, rng):
        loop.CHECKPOINT_SECONDS = 0
        self.steps += 1
        if self.feed.team.rank == 1 and self.steps == 4 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().prepare(batch, rng)


def examine(learners, worker):
    """Train each learner as a team, and tell what that looked like from inside."""
    found = {}
    for name, learner in learners.items():
        seat(learner.feed, worker)
        found[name] = {"report": train(learner), "gradients": gradients(learner)}
    feed, model = learners["whole"].feed, learners["whole"].model
    rows = []
    model.network.layers[-1].register_forward_hook(lambda _, __, out: rows.append(len(out)))
    arrays = feed.whole.messages.source, feed.inputs.tables["Disease"], feed._tables[0].numpy()
    return found | {
        "vectors": feed.infer(model),
        "rows": sum(rows),
        "one vector": feed.infer(model, np.array([5])),
        "mapped": [mapped_file(array) for array in arrays],
        "listening": [
            (each.laddr.ip, each.pid)
            for each in psutil.net_connections("inet")
            if each.status == psutil.CONN_LISTEN
        ],
        "pid": os.getpid(),
    }


def mapped_file(array):
    """The permissions and the file of the memory in which an array lies."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions, *rest = line.split(maxsplit=5)
        start, stop = (int(end, 16) for end in span.split("-"))
        if start <= array.ctypes.data < stop:
            return permissions, rest[-1]
