"""A fit's progress, and the files from which it resumes."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import Tensor, nn

from hetvec.errors import RunError
from hetvec.models.base import Compute
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.optimiser import AdamW

TRAINING_FILE = "training.safetensors"


@dataclass
class Progress:
    """`best` is the module's state at `best_epoch`. `validation` holds [epoch, score] pairs."""

    losses: list[float] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)
    best_epoch: int = 0
    batching: dict[str, Any] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)


def save(path: Path, progress: Progress, module: nn.Module, optimiser: AdamW) -> None:
    groups = {"module": module.state_dict(), "best": progress.best}
    groups |= {str(number): state for number, state in enumerate(optimiser.state)}
    arrays = {
        f"{group}/{name}": tensor.cpu().numpy()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    write_arrays(path, {**vars(progress), "best": {}}, arrays)


def resume(path: Path, module: nn.Module, optimiser: AdamW) -> Progress:
    """Put the module and the optimiser back as they were saved, if they were."""
    if (saved := read_arrays(path)) is None:
        return Progress()
    groups: dict[str, dict[str, Tensor]] = {"best": {}}
    for key, array in saved[1].items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = torch.tensor(array)
    module.load_state_dict(groups.pop("module"))
    progress = Progress(**{**saved[0], "best": groups.pop("best")})
    for number, members in groups.items():
        for name, tensor in members.items():
            optimiser.state[int(number)][name].copy_(tensor)
    return progress


def within(compute: Compute, name: str) -> Compute:
    """For one of a fit's several trainings, which each need their own checkpoints."""
    return replace(compute, checkpoint=compute.checkpoint and compute.checkpoint / name)


def kept_space(compute: Compute, fit: Callable[[Compute], InputSpace]) -> InputSpace:
    """Fit the inputs once only: walks on threads would give resumed weights other vectors."""
    if compute.checkpoint is None:
        return fit(compute)
    path = compute.checkpoint / "inputs.safetensors"
    if saved := read_arrays(path):
        return InputSpace.restore(*saved)
    space = fit(compute)
    write_arrays(path, *space.state())
    return space


def write_arrays(path: Path, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    draft = path.with_suffix(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(contiguous, draft, {"values": json.dumps(values)})
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        raise RunError(f"Cannot write {path}: {error}. Make room there and run again.") from None


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    """None if there is no whole file, in which case the work is done again."""
    try:
        with safe_open(path, "np") as file:
            names = file.keys()
            return json.loads(file.metadata()["values"]), {x: file.get_tensor(x) for x in names}
    except (OSError, SafetensorError):
        return None
