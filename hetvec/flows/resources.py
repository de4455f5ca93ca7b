"""This machine's memory and GPUs, as the runs on it share them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from hetvec.errors import RunError
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import hash_text
from hetvec.home import cache
from hetvec.models.base import Method
from hetvec.models.device import Device, gpu_count, resolve_device

_CGROUP = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """The bytes that this process could still use, a container's limit included."""
    available = psutil.virtual_memory().available
    # Absent outside Linux, and "max" where there is no limit.
    with suppress(OSError, ValueError):
        limit = int((_CGROUP / "memory.max").read_text())
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        available = min(available, limit - int(used["anon"]))
    return available


def check_memory(method: Method, graph: Graph, tables: int = 0) -> None:
    """Refuse a fit that cannot fit in memory, beside `tables` more tables of vectors."""
    dim = getattr(method.config, "dim", 0)
    needed, free = (
        method.memory_needed(graph) + tables * 4 * dim * graph.num_nodes,
        available_memory(),
    )
    if needed > free:
        lower = f"Lower the setting `dim` (now {dim}), or select" if dim else "Select"
        raise RunError(
            f"{method.name} would need about {needed / 1e9:,.2f} GB of memory for "
            f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges, and {free / 1e9:,.2f} GB is "
            f"available. Nothing was started. {lower} less of the graph with [select] in "
            "hetvec.toml."
        )


@contextmanager
def claimed_device(wanted: str) -> Iterator[Device]:
    """The device for one fit. Unless `wanted` names a GPU, it is the one that fewest fits hold."""
    device = resolve_device(wanted)
    if not device.is_cuda:
        yield device
        return
    named = wanted.partition(":")[2]
    with claimed_gpu([int(named)] if named else range(gpu_count())) as gpu:
        yield resolve_device(f"cuda:{gpu}")


@contextmanager
def claimed_gpu(choices: Sequence[int]) -> Iterator[int]:
    """Hold a seat on one of these GPUs. Every first seat is taken before any second one."""
    # Processes may number the same card differently.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    for seat in count():
        for gpu in choices:
            card = visible[gpu] if visible[0] else str(gpu)
            lock = FileLock(cache() / "gpus" / f"{hash_text(card):x}-{seat}.lock", timeout=0)
            with ExitStack() as held:
                try:
                    held.enter_context(lock)
                except Timeout:
                    continue
                yield gpu
                return
