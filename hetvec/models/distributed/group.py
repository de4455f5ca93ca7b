"""Run one function on every worker of a Ray Train group, which starts again if one dies."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, TypeVar
from uuid import uuid4

import torch.distributed as dist

from hetvec.errors import HetvecError, RunError
from hetvec.models.distributed.cluster import Share, cluster, share_of
from hetvec.models.distributed.keeper import Keeper
from hetvec.models.distributed.team import Team

_RESTARTS = 3

ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Worker:
    team: Team
    device: str
    keeper: Any

    def fetch_checkpoint(self, file: Path) -> None:
        import ray

        if checkpoint := ray.get(self.keeper.checkpoint.remote()):
            file.write_bytes(checkpoint)

    def keep_checkpoint(self, file: Path) -> None:
        import ray

        if refusal := ray.get(self.keeper.keep.remote(file.read_bytes())):
            raise refusal


def on_workers(
    work: Callable[[Worker], ResultT], workers: int, device: str, checkpoint: Path | None = None
) -> ResultT:
    """Call `work` on all workers at once, and return the first one's result.

    The numpy and Arrow arrays in `work` lie once in each machine's shared memory, read-only.
    """
    with cluster(workers), TemporaryDirectory(prefix="hetvec-") as storage:
        import ray
        from ray import train
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        share = share_of(workers, device)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        keeper = ray.remote(Keeper).options(num_cpus=0, scheduling_strategy=here).remote(checkpoint)
        # Not TorchTrainer, whose workers meet at a port that is open on every interface.
        trainer = DataParallelTrainer(
            partial(_serve, ray.put(work), share, keeper),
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
        try:
            result = trainer.fit().return_value
            refusal = ray.get(keeper.refusal.remote())
        except train.TrainingFailedError as error:
            cause = str(error).strip().splitlines()[-1]
            raise RunError(
                f"The workers failed {_RESTARTS + 1} times, the last with: {cause}\nCheck that the "
                "cluster is free and has hetvec on every machine, or lower workers to save memory."
            ) from error
        except SystemExit as stop:
            # Ray Train answers Ctrl-C by exiting as if all had gone well.
            raise stop if stop.code else KeyboardInterrupt from None
        finally:
            ray.kill(keeper)
        if refusal:
            raise refusal
        return result


def _serve(work: Any, share: Share, keeper: Any) -> Any:
    import ray

    # Ray Train starts again after any failure, though a refusal would only come again.
    if ray.get(keeper.refusal.remote()):
        return None
    team = _meet(share)
    try:
        result = ray.get(work)(Worker(team, share.device, keeper))
        team.agree(0)  # Nobody hangs up on a worker that is still reading.
        return None if team.rank else result
    except HetvecError as error:
        return ray.get(keeper.refuse.remote(error))
    finally:
        dist.destroy_process_group()


def _meet(share: Share) -> Team:
    """Form torch's process group: on one machine through a file, and over loopback only."""
    import ray
    from ray.train.collective import broadcast_from_rank_zero

    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size())
    if context.get_local_world_size() == team.size:
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        place = Path(gettempdir(), f"hetvec-{uuid4().hex}").as_uri()
    else:
        with socket.create_server((ray.util.get_node_ip_address(), 0)) as free:
            place = "tcp://{}:{}".format(*free.getsockname())
    # NCCL refuses two workers on one GPU.
    backend = "cpu:gloo,cuda:nccl" if share.gpus == 1 else "gloo"
    place = broadcast_from_rank_zero(place)
    dist.init_process_group(backend, place, rank=team.rank, world_size=team.size)
    return team
