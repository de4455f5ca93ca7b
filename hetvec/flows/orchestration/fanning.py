"""Fits as the tasks of a Prefect flow, which its Ray task runner spreads over a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from hetvec.errors import RunError, SettingsError
from hetvec.flows.model_selection.fanning import Entry, Fits, Judge, Outcome
from hetvec.flows.orchestration.launch import prefect_server
from hetvec.models.distributed.cluster import Share, cluster, share_of
from hetvec.tasks.trial import Trial

# A worker imports Prefect before any module of ours, so it needs these from the start.
_PASSED_ON = ("DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED", "no_proxy")


@contextmanager
def on_ray(name: str, judge: Judge, workers: int, device: str) -> Iterator[Fits]:
    with cluster(workers), prefect_server() as reach_server:
        import ray

        share = share_of(workers, device)
        machines = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
        if reach_server() and len(machines) > 1:
            raise SettingsError(
                "Other machines cannot reach hetvec's own Prefect server. Set PREFECT_API_URL "
                "to one that the whole Ray cluster can reach."
            )
        yield partial(_run_flow, name, judge, workers, share)


def _run_flow(
    name: str,
    judge: Judge,
    workers: int,
    share: Share,
    groups: Iterable[tuple[Trial, list[Entry]]],
) -> list[Outcome]:
    import ray
    from prefect_ray import RayTaskRunner
    from prefect_ray.context import remote_options

    # Prefect searches and copies a task's arguments, but does not look inside a function.
    fits = [
        (entry.name, partial(_run_entry, entry, judge, shared, share.device))
        for trial, entries in groups
        for shared in [ray.put(trial)]
        for entry in entries
    ]
    passed = {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
    options = {
        "num_cpus": share.cpus,
        "num_gpus": share.gpus,
        "runtime_env": {"env_vars": passed | share.environment},
    }
    runner: Any = RayTaskRunner()

    @flow(name=f"hetvec-{name}", task_runner=runner, persist_result=False, result_serializer="json")
    def spread() -> list[Outcome]:
        futures: list[Any] = []
        with remote_options(**options):
            for label, fit in fits:
                if len(futures) >= workers:
                    started = [future.wrapped_future for future in futures]
                    ray.wait(started, num_returns=len(started) - workers + 1)
                futures.append(_fit.with_options(name=label).submit(fit))
        return [future.result() for future in futures]

    try:
        return spread()
    except ray.exceptions.RayError as error:
        raise RunError(
            f"A worker kept failing: {str(error).strip().splitlines()[0]}\nCheck that every "
            "machine has hetvec, or lower workers to save memory."
        ) from error


@task(cache_policy=NO_CACHE, persist_result=False)
def _fit(fit: Callable[[], Outcome]) -> Outcome:
    return fit()


def _run_entry(entry: Entry, judge: Judge, shared: Any, device: str) -> Outcome:
    import ray

    # Shared arrays are read-only, and scipy sorts some of its inputs in place.
    return entry.run(judge, deepcopy(ray.get(shared)), device)
