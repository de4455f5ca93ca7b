"""A fit's progress, and the files from which it resumes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from hetvec.errors import RunError
from hetvec.models.base import Compute
from hetvec.models.training.inputs import InputSpace

TRAINING_FILE = "training.safetensors"


@dataclass
class Progress:
    """`best` is the module's state at `best_epoch`. `validation` holds [epoch, score] pairs."""

    losses: list[float] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)
    best_epoch: int = 0
    batching: dict[str, Any] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)


def save(path: Path, progress: Progress, module: nn.Module, optimiser: Optimizer) -> None:
    groups = {"module": module.state_dict(), "best": progress.best}
    groups |= {str(number): state for number, state in optimiser.state_dict()["state"].items()}
    arrays = {
        f"{group}/{name}": tensor.cpu().numpy()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    _write(path, {**vars(progress), "best": {}}, arrays)


def resume(path: Path, module: nn.Module, optimiser: Optimizer) -> Progress:
    """Put the module and the optimiser back as they were saved, if they were."""
    if (saved := _read(path)) is None:
        return Progress()
    groups: dict[str, dict[str, Tensor]] = {"best": {}}
    for key, array in saved[1].items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = torch.tensor(array)
    module.load_state_dict(groups.pop("module"))
    progress = Progress(**{**saved[0], "best": groups.pop("best")})
    state = {int(number): members for number, members in groups.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return progress


def kept_space(compute: Compute, fit: Callable[[Compute], InputSpace]) -> InputSpace:
    """Fit the inputs once only: walks on threads would give resumed weights other vectors."""
    if compute.checkpoint is None:
        return fit(compute)
    path = compute.checkpoint / "inputs.safetensors"
    if saved := _read(path):
        return InputSpace.restore(*saved)
    space = fit(compute)
    _write(path, *space.state())
    return space


def _write(path: Path, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(contiguous, path.with_suffix(".partial"), {"values": json.dumps(values)})
        path.with_suffix(".partial").replace(path)
    except (OSError, SafetensorError) as error:
        raise RunError(f"Cannot write {path}: {error}. Make room there and run again.") from None


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    """None if there is no whole file, in which case the work is done again."""
    try:
        with safe_open(path, "np") as file:
            names = file.keys()
            return json.loads(file.metadata()["values"]), {x: file.get_tensor(x) for x in names}
    except (FileNotFoundError, SafetensorError):
        return None
