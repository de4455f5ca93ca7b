"""Hand the training loop, or inference, to several workers that share one copy of the graph."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from hetvec.errors import SettingsError
from hetvec.models.base import Compute
from hetvec.models.device import resolve_device
from hetvec.models.distributed.group import on_workers
from hetvec.models.distributed.worker import Worker
from hetvec.models.threads import limit_threads
from hetvec.models.training import checkpoint
from hetvec.progress import progress

if TYPE_CHECKING:
    from hetvec.models.training.feed import Batching, Feed
    from hetvec.models.training.loop import Learner
    from hetvec.models.training.model import NodeModel

Report = dict[str, Any]
# The training loop, lacking only `compute` and what to do with each checkpoint that it saves.
Loop = Callable[..., Report]


def train_on_workers(loop: Loop, learner: Learner, compute: Compute, description: str) -> Report:
    """Run the loop on a copy of the learner in each worker, and take their common result."""
    settings = learner.feed.settings
    if compute.workers > (most := min(learner.examples, settings.batches * settings.batch_size)):
        raise SettingsError(f"An epoch has only {most} examples. Use at most as many workers.")
    file = compute.checkpoint and compute.checkpoint / checkpoint.TRAINING_FILE
    work = partial(_train, loop, learner.cpu(), compute)
    with progress(f"{description} on {compute.workers} workers"):
        report, weights, batching = on_workers(work, compute.workers, _device(compute), file)
    learner.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    learner.to(learner.feed.device.name).eval()
    learner.feed.batching = batching
    return report | {"device": f"{compute.workers} Ray workers, {report['device']}"}


def infer_on_workers(feed: Feed, model: NodeModel, nodes: np.ndarray | None) -> np.ndarray:
    """Each worker computes its share of every layer, and they exchange the rows."""
    compute = feed.compute
    with progress(f"Inferring on {compute.workers} workers"):
        work = partial(_infer, feed, model.cpu(), nodes)
        vectors = on_workers(work, compute.workers, _device(compute))
    model.to(feed.device.name)
    return vectors


def seat(feed: Feed, worker: Worker) -> None:
    """Make the feed that a worker received its own."""
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    limit_threads()
    feed.join(worker.team, resolve_device(worker.device))


def _train(
    loop: Loop, learner: Learner, compute: Compute, worker: Worker
) -> tuple[Report, dict[str, np.ndarray], Batching]:
    seat(learner.feed, worker)
    if compute.deterministic:
        torch.set_num_threads(1)
    with TemporaryDirectory(prefix="hetvec-") as folder:
        worker.fetch_checkpoint(Path(folder, checkpoint.TRAINING_FILE))
        compute = replace(compute, checkpoint=Path(folder))
        report = loop(learner, compute=compute, on_checkpoint=worker.keep_checkpoint)
    weights = {name: tensor.cpu().numpy() for name, tensor in learner.state_dict().items()}
    return report, weights, learner.feed.batching


def _infer(feed: Feed, model: NodeModel, nodes: np.ndarray | None, worker: Worker) -> np.ndarray:
    seat(feed, worker)
    return feed.infer(model.to(feed.device.name), nodes)


def _device(compute: Compute) -> str:
    return "cpu" if compute.deterministic and compute.device == "auto" else compute.device
