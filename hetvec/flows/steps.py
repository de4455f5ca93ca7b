"""What every fitting step shares: its device, its checkpoint folder and its place in the record."""

from collections.abc import Callable

from hetvec.flows.resources import claimed_device
from hetvec.flows.store.run import Run
from hetvec.graph.graph import Graph
from hetvec.models.base import Compute
from hetvec.models.distributed.group import kept_workers
from hetvec.models.threads import limit_threads

Step = Callable[[Run, Graph, Compute], None]


def run_step(name: str, step: Step, run: Run, graph: Graph, device: str, resumable: bool) -> None:
    """Run a step, and record its time and where it ran."""
    record = run.record
    deterministic = bool(record.config.get("deterministic"))
    wanted = "cpu" if deterministic and device == "auto" else device
    limit_threads()
    with claimed_device(wanted) as claimed, run.step(name), kept_workers(record.workers):
        # Left as auto where that means the same, so that a method may keep a small job on the CPU.
        given = wanted if claimed.name == "cuda:0" or record.workers > 1 else claimed.name
        checkpoint = run.checkpoint(name) if resumable else None
        compute = Compute(record.seed, given, deterministic, checkpoint, record.workers)
        run.update(devices={name: claimed.description})
        step(run, graph, compute)
        if used := run.record.reports.get(name, {}).get("device"):
            run.update(devices={name: used})
