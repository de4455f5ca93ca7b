"""One process of a Ray Train group: it meets the others, and does the work that it is offered."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch.distributed as dist

from hetvec.errors import HetvecError
from hetvec.models.distributed.cluster import Share, session_folder
from hetvec.models.distributed.team import Team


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


def serve(share: Share, keeper: Any) -> None:
    """Work until the keeper closes. After a restart, the unfinished work is offered again."""
    import ray

    worker, number = Worker(_meet(share), share.device, keeper), 0
    try:
        while offer := ray.get(keeper.work_after.remote(number)):
            number, work = offer
            _do(work.pop(), worker)
    except HetvecError as error:
        # Raised, it would make Ray Train start again, only to be refused again.
        ray.get(keeper.finish.remote(error))
    finally:
        dist.destroy_process_group()


def _do(work: Any, worker: Worker) -> None:
    import ray

    result = ray.get(work)(worker)
    worker.team.agree(0)  # The work is finished only when every worker has finished it.
    if not worker.team.rank:
        ray.get(worker.keeper.finish.remote([ray.put(result)]))


def _meet(share: Share) -> Team:
    """Form torch's process group: on one machine through a file, and over loopback only."""
    import ray
    from ray.train.collective import broadcast_from_rank_zero

    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size())
    if context.get_local_world_size() == team.size:
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        place = Path(session_folder(), f"meeting-{uuid4().hex}").as_uri()
    else:
        with socket.create_server((ray.util.get_node_ip_address(), 0)) as free:
            place = "tcp://{}:{}".format(*free.getsockname())
    # NCCL refuses two workers on one GPU.
    backend = "cpu:gloo,cuda:nccl" if share.gpus == 1 else "gloo"
    place = broadcast_from_rank_zero(place)
    dist.init_process_group(backend, place, rank=team.rank, world_size=team.size)
    return team
