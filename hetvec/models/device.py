"""Which device a fit runs on, and whether Triton's kernels can run there."""

import ctypes
import os
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from hetvec.errors import SettingsError


@dataclass(frozen=True)
class Device:
    """`name` is for torch ("cpu", "cuda:0") and `description` is for the run record."""

    name: str
    description: str
    triton: bool = False

    @property
    def is_cuda(self) -> bool:
        return self.name != "cpu"


CPU = Device("cpu", "cpu")


def resolve_device(wanted: str) -> Device:
    """Turn auto, cpu, cuda or cuda:N into a device. Without a CUDA driver, torch stays unloaded."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", wanted):
        raise SettingsError(f"Unknown device {wanted!r}. Choose auto, cpu, cuda or cuda:N.")
    if wanted == "cpu":
        return CPU
    count = gpu_count()
    if wanted == "auto" and not count:
        return CPU
    index = int(wanted.partition(":")[2] or 0)
    if not count:
        cause = "torch sees no GPU" if _has_cuda_driver() else "this machine has no CUDA driver"
        raise SettingsError(f"Cannot use device {wanted!r}: {cause}. Choose auto or cpu.")
    if index >= count:
        choices = ", ".join(f"cuda:{gpu}" for gpu in range(count))
        raise SettingsError(f"There is no device {wanted!r}. Choose one of: {choices}.")

    import torch

    obstacle = triton_obstacle(index)
    kernels = f"plain torch, since {obstacle}" if obstacle else "Triton kernels"
    name = f"cuda:{index}"
    return Device(name, f"{name} ({torch.cuda.get_device_name(index)}, {kernels})", not obstacle)


def gpu_count() -> int:
    if not _has_cuda_driver():
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def triton_obstacle(gpu: int) -> str | None:
    """Why Triton cannot run on this GPU, or None if it can."""
    import torch

    if find_spec("triton") is None:
        return "Triton is not installed"
    if torch.cuda.get_device_capability(gpu) < (8, 0):
        return "Triton needs compute capability 8.0"
    return _compiler_obstacle()


def _compiler_obstacle() -> str | None:
    """Triton builds its launcher as a C extension, and looks for a compiler in these places."""
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return "there is no C compiler"
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").is_file():
        return "Python's C headers are not installed"
    return None


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
