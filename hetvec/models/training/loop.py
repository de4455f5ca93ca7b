"""The one training loop: AdamW on a cosine schedule, with early stopping and checkpoints."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from hetvec.errors import RunError
from hetvec.models.base import Compute
from hetvec.models.device import Device
from hetvec.models.distributed.fitting import train_on_workers
from hetvec.models.parallel import in_parallel
from hetvec.models.threads import thread_count
from hetvec.models.training import checkpoint
from hetvec.models.training.checkpoint import Progress
from hetvec.models.training.feed import Feed, is_out_of_memory
from hetvec.models.training.model import NodeModel
from hetvec.models.training.optimiser import AdamW
from hetvec.models.training.settings import TrainingSettings
from hetvec.progress import progress as progress_bar

CHECKPOINT_SECONDS = 30.0
_WARM_UP = 0.05
_PATIENCE = 0.3

# From the share of training that is done, a batch's loss.
Loss = Callable[[float], Tensor]


class Learner(nn.Module, ABC):
    """A model with a head and a loss over numbered examples: a task, or a pre-training objective.

    Whatever must survive a restart is a parameter or a buffer.
    """

    examples: int
    validates = False
    head_pace = 1.0

    def __init__(self, model: NodeModel, feed: Feed) -> None:
        super().__init__()
        self.model, self.feed = model, feed

    @abstractmethod
    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        """Sample and plan for a batch of examples, or for None on the full graph.

        This may run ahead in another thread, so only the function returned may touch the weights.
        """

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The distinct examples for one epoch of batches."""
        return rng.choice(self.examples, count, replace=False)

    def validate(self) -> float:
        """A score on validation data, higher being better. Called only if `validates`."""
        raise NotImplementedError

    def penalised(self) -> Iterable[Tensor]:
        """The weights to which the setting `penalty` applies."""
        return self.model.parameters()

    def named_weights(self) -> dict[str, np.ndarray]:
        heads = {name: x.detach().cpu().numpy().copy() for name, x in self.heads().items()}
        return {**self.model.named_weights(), **heads}

    def load_named_weights(self, stored: Mapping[str, np.ndarray]) -> None:
        self.model.load_named_weights(stored)
        for name, weight in self.heads().items():
            if name in stored and stored[name].shape == weight.shape:
                weight.detach().copy_(torch.tensor(stored[name]))

    def heads(self) -> dict[str, Tensor]:
        """The parameters outside the model."""
        own = ((name, x) for name, x in self.named_parameters() if not name.startswith("model."))
        return {f"head.{name}": weight for name, weight in own}


@contextmanager
def seeded(compute: Compute) -> Iterator[None]:
    """Set threads and torch's random state for a fit, and give the caller's own back after it."""
    # Sums are split by thread, so only a fixed count gives the same bytes on every machine.
    threads, before = 1 if compute.deterministic else thread_count(), torch.get_num_threads()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus), threadpool_limits(threads), torch.enable_grad():
        torch.set_num_threads(threads)
        torch.manual_seed(compute.seed % 2**63)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def train(
    learner: Learner,
    settings: TrainingSettings,
    compute: Compute,
    description: str,
    stop_at: int | None = None,
    on_checkpoint: Callable[[Path], None] = lambda file: None,
) -> dict[str, Any]:
    """Train, leave the learner at its best epoch, and return a report of JSON values.

    `stop_at` ends the same schedule early, as a refit does where validation once found its best.
    With several workers, each runs this function on its own share of every step.
    """
    if learner.feed.needs_workers:
        loop = partial(train, settings=settings, description=description, stop_at=stop_at)
        return train_on_workers(loop, learner, compute, description)
    feed, epochs = learner.feed, min(stop_at or settings.epochs, settings.epochs)
    learner.to(feed.device.name)
    groups = (learner.model.parameters(), 1.0), (learner.heads().values(), learner.head_pace)
    optimiser = AdamW(groups, settings.weight_decay)
    path = compute.checkpoint and compute.checkpoint / checkpoint.TRAINING_FILE
    state = checkpoint.resume(path, learner, optimiser) if path else Progress()
    vars(feed.batching).update(state.batching)
    resumed_at, saved_at = len(state.losses), time.monotonic()
    with progress_bar(description, epochs - resumed_at) as advance:
        while len(state.losses) < epochs and not _has_stalled(state, settings):
            state.losses.append(_epoch(learner, optimiser, settings, compute, len(state.losses)))
            epoch = len(state.losses)
            # Validation is exact, so on a graph that needs sampling it costs many batches.
            due = (1.5 if feed.batching.sampled else 1.12) * _last_validated(state)
            if learner.validates and (epoch >= due or epoch == epochs):
                _validate(learner, state)
            if path and not feed.team.rank and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                state.batching = dict(vars(feed.batching))
                checkpoint.save(path, state, learner, optimiser)
                on_checkpoint(path)
                saved_at = time.monotonic()
            advance(1)
    if state.best:
        learner.load_state_dict(state.best)
    learner.eval()
    return {
        "losses": state.losses,
        "validation": state.validation,
        "best_epoch": state.best_epoch or len(state.losses),
        "resumed_at_epoch": resumed_at,
        **feed.report(),
    }


def _epoch(
    learner: Learner, optimiser: AdamW, settings: TrainingSettings, compute: Compute, epoch: int
) -> float:
    """One epoch's mean loss. Its draws depend on its number alone, so a resume repeats them."""
    batching, team = learner.feed.batching, learner.feed.team
    learner.train()
    while True:
        rng = np.random.default_rng([compute.seed, epoch])
        _seed(int(rng.integers(2**63)) + team.rank, learner.feed.device)
        batches: list[Any] = [None] * team.size
        if batching.sampled:
            count = min(learner.examples, settings.batches * settings.batch_size)
            steps = math.ceil(count / (batching.size * team.size))
            batches = np.array_split(learner.draw(count, rng), steps * team.size)
        jobs = list(zip(batches, rng.spawn(len(batches)), strict=True))[team.own]
        try:
            losses = []
            for number, loss_at in enumerate(_prepared(learner, jobs)):
                done = (epoch + (number + 0.5) / len(jobs)) / settings.epochs
                pace = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
                rate = settings.learning_rate * pace
                own = jobs[number][0] if batching.sampled else range(learner.examples)[team.own]
                losses.append(_step(learner, optimiser, loss_at(done), len(own), rate))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            team.drop_step(learner, error)
        else:
            break
        # Outside the handler, whose traceback holds the failed step's tensors.
        learner.feed.shrink()
    loss = float(torch.stack(losses).mean())
    if not math.isfinite(loss):
        raise RunError(
            f"Training diverged in epoch {epoch + 1}. Lower the setting learning_rate "
            f"(now {settings.learning_rate})."
        )
    return loss


def _seed(seed: int, device: Device) -> None:
    """`torch.manual_seed` seeds every kind of device, which takes as long as a small step."""
    torch.default_generator.manual_seed(seed)
    if device.is_cuda:
        torch.cuda.manual_seed_all(seed)


def _prepared(learner: Learner, jobs: list[tuple[Any, np.random.Generator]]) -> Iterator[Loss]:
    """On a GPU, threads prepare the batches ahead so that it need not wait for them."""
    if learner.feed.device.is_cuda and len(jobs) > 1:
        return in_parallel(lambda job: learner.prepare(*job), jobs, min(thread_count(), 4))
    return starmap(learner.prepare, jobs)


def _step(learner: Learner, optimiser: AdamW, loss: Tensor, size: int, rate: float) -> Tensor:
    learner.zero_grad()
    if loss.requires_grad:
        loss.backward()
    with learner.feed.team.averaged(learner, loss.detach(), size) as joined:
        nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
        if penalty := learner.feed.settings.penalty / learner.examples:
            for weight in learner.penalised():
                if weight.grad is not None:
                    weight.grad.add_(weight.detach(), alpha=penalty)
        optimiser.step(rate)
    return joined


def _validate(learner: Learner, state: Progress) -> None:
    learner.eval()
    with torch.no_grad():
        score = learner.feed.team.agree(learner.validate())
    if all(score > earlier for _, earlier in state.validation):
        state.best_epoch = len(state.losses)
        state.best = {name: tensor.clone() for name, tensor in learner.state_dict().items()}
    state.validation.append([len(state.losses), score])


def _has_stalled(state: Progress, settings: TrainingSettings) -> bool:
    return _last_validated(state) - state.best_epoch >= max(_PATIENCE * settings.epochs, 10)


def _last_validated(state: Progress) -> float:
    return state.validation[-1][0] if state.validation else 0
