"""Run one function on every worker of a Ray Train group, which starts again if one dies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hetvec.errors import HetvecError
from hetvec.models.distributed.cluster import Share, cluster, share_of
from hetvec.models.distributed.keeper import Keeper

if TYPE_CHECKING:
    from hetvec.models.distributed.worker import Worker

ResultT = TypeVar("ResultT")

# The keeper of each idle group, by its number of workers and their share.
_idle: ContextVar[dict[tuple[int, Share], Any]] = ContextVar("idle")


@contextmanager
def kept_workers(workers: int) -> Iterator[None]:
    """Workers take many seconds to start, so within this block they stay between calls."""
    if workers == 1 or _idle.get(None) is not None:
        yield
        return
    with cluster(workers):
        token = _idle.set({})
        try:
            yield
        finally:
            keepers = _idle.get().values()
            _idle.reset(token)
            for keeper in keepers:
                _stop(keeper)


def on_workers(
    work: Callable[[Worker], ResultT], workers: int, device: str, checkpoint: Path | None = None
) -> ResultT:
    """Call `work` on two or more workers at once, and return the first one's result.

    The numpy and Arrow arrays in `work` lie once in each machine's shared memory, read-only.
    """
    with kept_workers(workers):
        idle = _idle.get()
        import ray

        key = workers, share_of(workers, device)
        keeper = idle.pop(key, None) or _start(*key)
        try:
            # Ray would fetch a reference that is not inside a list, and unpack it in the keeper.
            outcome = ray.get(keeper.run.remote([ray.put(work)], checkpoint))
        except BaseException:
            ray.kill(keeper)
            raise
        if isinstance(outcome, HetvecError):
            _stop(keeper)
            raise outcome
        idle[key] = keeper
        # The result's arrays lie in the cluster's memory, which they must outlive.
        return deepcopy(ray.get(outcome[0]))


def _start(workers: int, share: Share) -> Any:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor: Any = ray.remote(num_cpus=0, scheduling_strategy=here)(Keeper)
    return actor.remote(workers, share)


def _stop(keeper: Any) -> None:
    """Let the run end by itself, so that Ray Train gives back the CPUs and GPUs it reserved."""
    import ray

    try:
        ray.get(keeper.close.remote())
    finally:
        ray.kill(keeper)
