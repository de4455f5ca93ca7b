"""`compare`: several methods on the same splits, over several seeds."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import HetvecError, InputError, SettingsError
from hetvec.flows.model_selection.entrants import Entrant, entrants
from hetvec.flows.model_selection.fanning import Entry, fan_out
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.predictions.training import stated, stored_encoder, trial_for
from hetvec.flows.source import GraphSource, read_source
from hetvec.models.base import ClassProblem, Encoder, Fit, Method, Objective
from hetvec.progress import progress
from hetvec.tasks.metrics import Evaluation, top_class_f1
from hetvec.tasks.noise import RATES, noisy_trials
from hetvec.tasks.trial import Trial

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

_SEEDS, _SEEDS_WITH_NOISE = 3, 5
_COLUMNS = {
    "method": pa.string(),
    "metric": pa.string(),
    "mean": pa.float64(),
    "spread": pa.float64(),
    "seconds": pa.float64(),
    "seeds": pa.int64(),
    "note": pa.string(),
}
_NOISE_COLUMNS = {"noise": pa.string(), "mode": pa.string(), "rate": pa.float64()}

Scores = dict[str, float]


@dataclass(frozen=True)
class _Result:
    """One method on one split. `noisy` is keyed by the kind of noise, the mode and the rate."""

    evaluation: Evaluation
    validation: float | None
    seconds: float
    noisy: dict[tuple[str, str, float], Scores]


def compare(
    methods: Sequence[str] = (),
    graph: GraphSource = None,
    *,
    classify: str | None = None,
    link: str | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    pretrained: str | None = None,
    noise: bool | Sequence[float] = False,
    out: str | Path | None = None,
    workers: int = 1,
    seed: int = 0,
    device: str = "auto",
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> pa.Table:
    """Score methods on a task. Within a seed, all get the same split. Nothing is published.

    The table has a row for each method and metric, the main metric first and the baseline last:
    `method`, `metric`, `mean`, `spread` (the standard deviation over `seeds`, 3 by default),
    `seconds` a fit and `note`. A method that refuses the graph has one row, whose note says why.
    A setting goes to every method that has it, or to one as `method.setting`. With `pretrained`,
    an encoder runs both from scratch and fine-tuned, and a note says if that validates worse.

    `noise` is True or the rates to try, and makes 5 seeds the default. It adds rows for perturbed
    graphs, with the columns `noise`, `rate` and `mode` (poisoning or evasion).
    `options` are the other fields of `Task`. With `workers` above 1, that many fits run on Ray.
    """
    rates = RATES if noise is True else tuple(noise or ())
    seeds = (_SEEDS_WITH_NOISE if rates else _SEEDS) if seeds is None else seeds
    if seeds < 1:
        raise SettingsError(f"seeds must be at least 1, not {seeds}.")
    if not all(0 <= rate <= 1 for rate in rates):
        raise SettingsError(f"A rate of noise is a share from 0 to 1, such as 0.1, not {rates}.")
    values = {"classify": classify, "link": link, **options}
    task = stated(TrainSpec, graph, values)
    field = entrants(task, methods, settings or {}, pretrained)
    if out is not None:
        check_output(out)
    found, _ = read_source(graph, connection, select)
    entries = [
        [Entry(name, x.spec, each, stored_encoder(x.spec)) for name, x in field.items()]
        for each in range(seed, seed + seeds)
    ]
    groups = ((trial_for(task, found, own[0].seed), own) for own in entries)
    results: dict[str, list[_Result]] = {name: [] for name in field}
    errors: dict[str, HetvecError] = {}
    with (
        fan_out("compare", partial(_judge, rates), workers, device) as fits,
        progress("Comparing", seeds * len(field)) as advance,
    ):
        for entry, outcome in zip(chain(*entries), fits(groups), strict=True):
            if outcome.error:
                # A mean over some of the splits could not be compared with the others'.
                errors.setdefault(entry.name, outcome.error)
                results.pop(entry.name, None)
                if not results:
                    raise next(iter(errors.values()))
            elif not outcome.value.evaluation.scores:
                raise InputError(f"There is too little data to score a method on: {task}.")
            elif entry.name in results:
                results[entry.name].append(outcome.value)
            advance(1)
    schema = pa.schema(_COLUMNS | _NOISE_COLUMNS if rates else _COLUMNS)
    table = pa.Table.from_pylist(list(_rows(field, results, errors)), schema)
    if out is not None:
        write_table(table, out)
    return table


def _judge(rates: Sequence[float], trial: Trial, method: Method, encoder: Path | None) -> _Result:
    start = time.perf_counter()
    fit = trial.fit(method, encoder)
    evaluation, seconds, noisy = trial.score(fit), time.perf_counter() - start, {}
    for (kind, rate), other in noisy_trials(trial, rates, method.compute.seed):
        noisy[kind, "poisoning", rate] = trial.score(other.fit(method, encoder)).scores
        if fit.predict_on:
            evaded = replace(fit, predict=fit.predict_on(other.graph))
            noisy[kind, "evasion", rate] = trial.score(evaded).scores
    can_be_pretrained = isinstance(method, Encoder | Objective)
    validation = _validation(trial, fit) if can_be_pretrained else None
    return _Result(evaluation, validation, seconds, noisy)


def _validation(trial: Trial, fit: Fit) -> float | None:
    problem = trial.problem
    if not isinstance(problem, ClassProblem):
        # A finished ranker has taken the validation edges in, so only its training can tell.
        return max((score for _, score in fit.report.get("validation", ())), default=None)
    truth = problem.validation_targets
    return top_class_f1(fit.predict(problem.validation), truth) if len(truth) else None


def _rows(
    field: dict[str, Entrant], results: dict[str, list[_Result]], errors: dict[str, HetvecError]
) -> Iterator[dict[str, Any]]:
    for name, own in results.items():
        note = _negative_transfer(own, results.get(field[name].scratch or "", []))
        seconds = float(np.mean([each.seconds for each in own]))
        runs = [each.evaluation.scores for each in own]
        yield from _summaries(runs, method=name, seconds=seconds, note=note)
        noisy = defaultdict(list)
        for each in own:
            for key, scores in each.noisy.items():
                noisy[key].append(scores)
        for (kind, mode, rate), runs in noisy.items():
            yield from _summaries(runs, method=name, noise=kind, mode=mode, rate=rate)
    tested = [each.evaluation for each in next(iter(results.values()))]
    for name, error in errors.items():
        yield {"method": name, "metric": tested[0].metric, "note": f"Not scored. {error}"}
    baselines = [each.baseline for each in tested]
    yield from _summaries(baselines, method=f"{tested[0].baseline_name} baseline")


def _summaries(runs: list[Scores], **columns: Any) -> Iterator[dict[str, Any]]:
    for metric in runs[0]:
        values = [scores[metric] for scores in runs if metric in scores]
        mean, spread = np.mean(values), np.std(values, ddof=1) if len(values) > 1 else 0
        yield {"metric": metric, "mean": mean, "spread": spread, "seeds": len(values), **columns}


def _negative_transfer(tuned: list[_Result], scratch: list[_Result]) -> str | None:
    pairs = [
        (one.validation, other.validation)
        for one, other in zip(tuned, scratch, strict=False)
        if one.validation is not None and other.validation is not None
    ]
    if not pairs:
        return None
    (own, plain), worse = np.mean(pairs, axis=0), sum(one < other for one, other in pairs)
    if own >= plain or np.isclose(own, plain):
        return None
    return (
        f"Negative transfer: pre-trained, it validates worse than from scratch "
        f"({own:.3f} against {plain:.3f}, and worse on {worse} of {len(pairs)} seeds). "
        "Train it from scratch, or try another objective."
    )
