"""What outlives a group's workers. It runs beside the caller, so no disk need be shared."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from hetvec.errors import RunError
from hetvec.models.distributed.cluster import Share, session_folder

_RESTARTS = 3


class Keeper:
    """A Ray actor that holds the work in hand, and its last checkpoint, also in a file if given.

    It owns the Ray Train run, so the workers end when it is killed or its caller dies.
    """

    def __init__(self, workers: int, share: Share) -> None:
        self._trainer = _trainer(workers, share)
        self._fit: asyncio.Future[Any] | None = None
        self._offered = asyncio.Condition()
        self._number = 0
        self._work: Any = None
        self._closed = False

    async def run(self, work: Any, file: Path | None) -> Any:
        """Offer work to the workers, and return what one `finish`es with, or why none could."""
        self._file = file
        self._checkpoint = file.read_bytes() if file and file.exists() else b""
        self._outcome = asyncio.get_running_loop().create_future()
        self._fit = self._fit or asyncio.ensure_future(asyncio.to_thread(self._trainer.fit))
        async with self._offered:
            self._number, self._work = self._number + 1, work
            self._offered.notify_all()
        await asyncio.wait([self._outcome, self._fit], return_when=asyncio.FIRST_COMPLETED)
        if self._outcome.done():
            return self._outcome.result()
        cause = str(self._fit.exception()).strip().rpartition("\n")[2]
        return RunError(
            f"The workers kept failing: {cause}\nCheck that the cluster is free and has hetvec on "
            "every machine, or lower workers to save memory."
        )

    async def work_after(self, number: int) -> tuple[int, Any] | None:
        """Wait for unfinished work with a higher number, or for the end."""
        async with self._offered:
            await self._offered.wait_for(
                lambda: self._closed or (self._work is not None and self._number > number)
            )
            return None if self._closed else (self._number, self._work)

    async def close(self) -> None:
        async with self._offered:
            self._closed = True
            self._offered.notify_all()
        if self._fit:
            await asyncio.wait([self._fit])

    async def finish(self, outcome: Any) -> None:
        self._work = None
        if not self._outcome.done():
            self._outcome.set_result(outcome)

    async def keep(self, checkpoint: bytes) -> RunError | None:
        self._checkpoint = checkpoint
        if self._file:
            draft = self._file.with_suffix(".partial")
            try:
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(checkpoint)
                draft.replace(self._file)
            except OSError as error:
                return RunError(f"Cannot write {self._file}: {error}. Make room and run again.")
        return None

    async def checkpoint(self) -> bytes:
        return self._checkpoint


def _trainer(workers: int, share: Share) -> Any:
    import ray
    from ray import train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    # Not TorchTrainer, whose workers meet at a port that is open on every interface.
    return DataParallelTrainer(
        partial(_serve, share, ray.get_runtime_context().current_actor),
        scaling_config=train.ScalingConfig(
            num_workers=workers,
            use_gpu=bool(share.gpus),
            resources_per_worker={"CPU": share.cpus, "GPU": share.gpus},
        ),
        run_config=train.RunConfig(
            storage_path=session_folder(),
            worker_runtime_env={"env_vars": share.environment},
            failure_config=train.FailureConfig(_RESTARTS, controller_failure_limit=_RESTARTS),
        ),
    )


def _serve(share: Share, keeper: Any) -> None:
    from hetvec.models.distributed.worker import serve  # So that only workers load torch.

    serve(share, keeper)
