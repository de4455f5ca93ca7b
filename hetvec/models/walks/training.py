"""Run skip-gram training: on which device, with progress, and resuming from a checkpoint."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from hetvec.graph.hashing import hash_text
from hetvec.models.base import Compute
from hetvec.models.device import CPU, Device, resolve_device
from hetvec.models.walks.corpus import Corpus
from hetvec.models.walks.skipgram import WIDEST_GPU_WINDOW, SkipGram, pieces
from hetvec.progress import progress

# Positions between checkpoints: about a minute on two cores, and some seconds on a GPU.
STAGE_POSITIONS = {"cpu": 2**28, "cuda": 2**33}
# A corpus below this is finished on the CPU before CUDA would have started.
_WORTH_A_GPU = 2**23


def train(
    model: SkipGram, walks: Corpus, count: int, compute: Compute, part: range | None = None
) -> dict[str, Any]:
    """Train on `count` walks, and report what ran where.

    A caller that works in rounds gives each one's `part` of them. A round keeps no checkpoint.
    """
    # One fit of a network may train several sets of vectors with the same checkpoint folder.
    job = count, walks.seed, model.vectors.shape, model.noise.visits.sum(), model.pace.sum()
    saved = None
    if part is None:
        name = f"skipgram-{hash_text(str(job)):x}.safetensors"
        saved = compute.checkpoint and compute.checkpoint / name
        part = range(_resume(model, saved) if saved and saved.exists() else 0, count)
    device = _choose_device(model, len(part) * walks.length, compute)
    report: dict[str, Any] = {"device": device.description, "resumed_at_walk": part.start}

    def run(stage: range) -> Iterator[int]:
        nonlocal device
        if device.is_cuda:
            from hetvec.models.walks import skipgram_gpu

            try:
                yield from skipgram_gpu.train(model, walks, stage, count, device)
                return
            except skipgram_gpu.NoRoomError:
                if compute.device != "auto":
                    raise
            # The model's own tables are still as they were when this stage began.
            report["device"] = f"cpu, since {device.description} ran out of memory"
            device = CPU
        yield from model.train(walks, stage, count, _threads(compute))

    size = STAGE_POSITIONS["cuda" if device.is_cuda else "cpu"] // walks.length
    with progress("Training on walks", len(part)) as advance:
        for stage in pieces(part, size):
            for trained in run(stage):
                advance(trained)
            if saved and stage.stop < count:
                _save(model, stage.stop, saved)
    return {**report, "losses": model.losses}


def _choose_device(model: SkipGram, positions: int, compute: Compute) -> Device:
    gains = positions >= _WORTH_A_GPU and model.window <= WIDEST_GPU_WINDOW
    if compute.device == "auto" and (compute.deterministic or model.needs_cpu or not gains):
        return CPU
    device = resolve_device(compute.device)
    return CPU if model.needs_cpu else device


def train_rows(
    model: SkipGram, walks: Corpus, rows: np.ndarray, each: int, compute: Compute
) -> None:
    """Fit the nodes that the boolean array marks, on `each` short walks, and move no other.

    Walks from those nodes alone are a fair sample of their contexts, but not of the nodes that
    they are contexts of. So their context rows are fitted as centres too, with the tables swapped.
    """
    walks = walks.around(rows, model.window + 1)
    forward = replace(model, pace=rows.astype(np.float32), context_pace=0.0)
    swapped = replace(forward, vectors=model.context, context=model.vectors)
    count = each * len(walks.starts)
    with progress("Placing nodes", 2 * count) as advance:
        # In turns, so that new nodes joined only to each other learn from each other.
        for part in pieces(range(count), count // 16 + 1):
            for side in (swapped, forward):
                for trained in side.train(walks, part, count, _threads(compute)):
                    advance(trained)


def _threads(compute: Compute) -> int | None:
    return 1 if compute.deterministic else None


def _arrays(model: SkipGram) -> dict[str, np.ndarray]:
    return {"vectors": model.vectors, "context": model.context, "reached": model.reached}


def _save(model: SkipGram, done: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({**_arrays(model), "done": np.array([done])}, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(model: SkipGram, path: Path) -> int:
    stored = load_file(path)
    for name, array in _arrays(model).items():
        array[:] = stored[name]
    return int(stored["done"][0])
