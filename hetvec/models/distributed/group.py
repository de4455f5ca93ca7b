"""Run one function on every worker of a Ray Train group, which starts again if one dies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeVar

from hetvec.errors import HetvecError, RunError
from hetvec.models.distributed.cluster import Share, cluster, share_of
from hetvec.models.distributed.keeper import Keeper

if TYPE_CHECKING:
    from hetvec.models.distributed.worker import Worker

_RESTARTS = 3

ResultT = TypeVar("ResultT")

_kept: ContextVar[dict[tuple[int, Share], _Group] | None] = ContextVar("groups", default=None)


@contextmanager
def kept_workers(workers: int) -> Iterator[dict[tuple[int, Share], _Group]]:
    """Workers take many seconds to start, so within this block they stay between calls."""
    if (groups := _kept.get()) is not None:
        yield groups
        return
    groups = {}
    with cluster(workers):
        token = _kept.set(groups)
        try:
            yield groups
        finally:
            _kept.reset(token)
            for group in groups.values():
                group.close()


def on_workers(
    work: Callable[[Worker], ResultT], workers: int, device: str, checkpoint: Path | None = None
) -> ResultT:
    """Call `work` on all workers at once, and return the first one's result.

    The numpy and Arrow arrays in `work` lie once in each machine's shared memory, read-only.
    """
    with kept_workers(workers) as groups, cluster(workers):
        key = workers, share_of(workers, device)
        group = groups.pop(key, None) or _Group(*key)
        try:
            result = group.run(work, checkpoint)
        except HetvecError:
            group.close()
            raise
        except BaseException:
            group.abandon()
            raise
        groups[key] = group
        return result


class _Group:
    def __init__(self, workers: int, share: Share) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._keeper: Any = ray.remote(num_cpus=0, scheduling_strategy=here)(Keeper).remote()
        self._failure: Exception | None = None
        self._thread = Thread(target=self._fit, args=(workers, share), daemon=True)
        self._thread.start()

    def run(self, work: Callable[[Worker], ResultT], checkpoint: Path | None) -> ResultT:
        import ray

        pending = self._keeper.run.remote([ray.put(work)], checkpoint)
        while not ray.wait([pending], timeout=0.5)[0]:
            if error := self._failure:
                raise RunError(
                    f"The workers kept failing: {str(error).strip().splitlines()[-1]}\nCheck that "
                    "the cluster is free and has hetvec on every machine, or lower workers."
                ) from error
        if isinstance(outcome := ray.get(pending), HetvecError):
            raise outcome
        # The result's arrays lie in the cluster's memory, which they must outlive.
        return deepcopy(ray.get(outcome[0]))

    def close(self) -> None:
        self._keeper.close.remote()
        self._thread.join()
        self.abandon()

    def abandon(self) -> None:
        import ray

        ray.kill(self._keeper)

    def _fit(self, workers: int, share: Share) -> None:
        try:
            with TemporaryDirectory(prefix="hetvec-") as storage:
                _trainer(workers, share, self._keeper, storage).fit()
        except Exception as error:
            self._failure = error


def _trainer(workers: int, share: Share, keeper: Any, storage: str) -> Any:
    from ray import train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    from hetvec.models.distributed.worker import serve

    # Not TorchTrainer, whose workers meet at a port that is open on every interface.
    return DataParallelTrainer(
        partial(serve, share, keeper),
        scaling_config=train.ScalingConfig(
            num_workers=workers,
            use_gpu=bool(share.gpus),
            resources_per_worker={"CPU": share.cpus, "GPU": share.gpus},
        ),
        run_config=train.RunConfig(
            storage_path=storage,
            worker_runtime_env={"env_vars": share.environment},
            failure_config=train.FailureConfig(_RESTARTS, controller_failure_limit=_RESTARTS),
        ),
    )
