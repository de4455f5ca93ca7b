"""`tune`: search a method's settings with Optuna, judged on validation data alone."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import optuna

from hetvec.connectors.database.selection import Selection
from hetvec.errors import SettingsError
from hetvec.flows.model_selection.fanning import Entry, fan_out
from hetvec.flows.model_selection.search_space import (
    Space,
    check_space,
    default_space,
    suggest,
    with_settings,
)
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.predictions.training import stated, stored_encoder, trial_for
from hetvec.flows.source import GraphSource, read_source
from hetvec.models.device import resolve_device
from hetvec.models.distributed.cluster import check_workers
from hetvec.progress import progress
from hetvec.tasks.validation import validation_metric, validation_score

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

# When this many draws in a row have all been tried, the search has nothing new to offer.
_MOST_REPEATS = 50


@dataclass(frozen=True)
class Attempt:
    """The searched settings of one fit, and its validation score or else why it failed."""

    settings: dict[str, Any]
    score: float | None
    seconds: float
    error: str | None = None


@dataclass(frozen=True)
class Tuned:
    """The best `settings`, given ones included. The first attempt varies nothing.

    `score` is the best of many, and so flatters: `train` gives the test score.
    """

    method: str
    metric: str
    settings: dict[str, Any]
    score: float
    attempts: list[Attempt]


def tune(
    method: str | None = None,
    graph: GraphSource = None,
    *,
    classify: str | None = None,
    link: str | None = None,
    trials: int = 20,
    search: Space | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int = 1,
    seed: int = 0,
    device: str = "auto",
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Tuned:
    """Try at most `trials` settings, `workers` at a time, on the split that `train` would use.

    `search` gives each setting to vary a list of values, or a tuple of the lowest and highest. By
    default values around the method's own are tried. `settings` stay fixed, and `options` are the
    other fields of `TrainSpec`. Nothing is stored or published.
    """
    if trials < 1:
        raise SettingsError(f"trials must be at least 1, not {trials}.")
    values = {"method": method, "classify": classify, "link": link, "settings": settings or {}}
    spec = stated(TrainSpec, graph, values | options)
    if spec.candidates or spec.namesakes or spec.write:
        raise SettingsError("tune takes no candidates, namesakes or write. Give those to train.")
    space = search or default_space(spec)
    check_space(spec, space)
    check_workers(workers)
    resolve_device(device)
    encoder = stored_encoder(spec)
    trial = trial_for(spec, read_source(graph, connection, select)[0], seed)
    metric = validation_metric(trial)

    attempts: list[Attempt] = []
    errors = []
    with (
        _study(space, trials, seed) as study,
        fan_out("tune", validation_score, workers, device) as fits,
        progress("Tuning", trials) as advance,
    ):
        proposals = islice(_proposals(study, spec, space), trials)
        # In rounds, so that what is proposed does not depend on which fit ends first.
        while batch := list(islice(proposals, workers)):
            entries = [
                Entry(f"{spec.method_name}, try {number}", with_settings(spec, own), seed, encoder)
                for number, (_, own) in enumerate(batch, len(attempts) + 1)
            ]
            for (asked, own), outcome in zip(batch, fits([(trial, entries)]), strict=True):
                error = outcome.error
                attempts.append(
                    Attempt(own, outcome.value, outcome.seconds, str(error) if error else None)
                )
                errors += [error] if error else []
                if asked:
                    study.tell(asked, -math.inf if error else outcome.value)
                advance(1)
    if len(errors) == len(attempts):
        raise errors[0]
    scored = [(each.score, each.settings) for each in attempts if each.score is not None]
    score, best = max(scored, key=lambda pair: pair[0])
    return Tuned(spec.method_name, metric, {**spec.settings, **best}, score, attempts)


@contextmanager
def _study(space: Space, trials: int, seed: int) -> Iterator[optuna.Study]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(
            seed=seed % 2**32, n_startup_trials=min(trials // 3, 10)
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        lists = [range(len(values)) for values in space.values() if isinstance(values, list)]
        if len(lists) == len(space) and math.prod(map(len, lists)) <= trials:
            for places in product(*lists):
                study.enqueue_trial(dict(zip(space, places, strict=True)))
        yield study
    finally:
        optuna.logging.set_verbosity(verbosity)


def _proposals(
    study: optuna.Study, spec: TrainSpec, space: Space
) -> Iterator[tuple[optuna.Trial | None, dict[str, Any]]]:
    """The starting settings, so that the best is no worse than those, and then only new ones."""
    yield None, {}
    start = spec.create().config.model_dump(mode="json")
    tried, repeats = [start], 0
    while repeats < _MOST_REPEATS:
        asked = study.ask()
        settings = suggest(asked, space)
        if start | settings in tried:
            # Counted as bad, which moves the sampler on to other values.
            study.tell(asked, state=optuna.trial.TrialState.PRUNED)
            repeats += 1
            continue
        tried.append(start | settings)
        repeats = 0
        yield asked, settings
