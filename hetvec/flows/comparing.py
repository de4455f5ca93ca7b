"""`compare`: several methods on the same splits, over several seeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import InputError, SettingsError, unknown
from hetvec.flows.fanning import Entry, fan_out
from hetvec.flows.source import GraphSource, read_source
from hetvec.flows.train_spec import TrainSpec
from hetvec.flows.training import stored_encoder, trial_for
from hetvec.models import registry
from hetvec.models.base import Encoder, Method
from hetvec.progress import progress
from hetvec.tasks.metrics import Evaluation
from hetvec.tasks.trial import Trial

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection


def compare(
    methods: Sequence[str] = (),
    graph: GraphSource = None,
    *,
    classify: str | None = None,
    link: str | None = None,
    seeds: int = 3,
    settings: Mapping[str, Any] | None = None,
    pretrained: str | None = None,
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
    `method`, `metric`, `mean`, `spread` (the standard deviation over seeds) and `seconds` a fit.
    A setting goes to every method that has it, or to one as `method.setting`. With `pretrained`,
    an encoder runs both from scratch and fine-tuned. `options` are the other fields of `Task`.
    With `workers` above 1, that many fits run at once on Ray.
    """
    if seeds < 1:
        raise SettingsError(f"seeds must be at least 1, not {seeds}.")
    values = {"classify": classify, "link": link, **options}
    task = registry.validated(TrainSpec, values, "task option")
    specs = _entrants(task, methods, settings or {}, pretrained)
    if out is not None:
        check_output(out)
    found, _ = read_source(graph, connection, select)
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in specs}
    seconds = dict.fromkeys(specs, 0.0)
    entries = [
        [Entry(name, spec, each, stored_encoder(spec)) for name, spec in specs.items()]
        for each in range(seed, seed + seeds)
    ]
    groups = ((trial_for(task, found, own[0].seed), own) for own in entries)
    with (
        fan_out("compare", _evaluate, workers, device) as fits,
        progress("Comparing", seeds * len(specs)) as advance,
    ):
        for entry, outcome in zip(chain(*entries), fits(groups), strict=True):
            if outcome.error:
                raise outcome.error
            result = outcome.value
            if not result.scores:
                raise InputError(f"There is too little data to score a method on: {task}.")
            scores[entry.name].append(result.scores)
            seconds[entry.name] += outcome.seconds / seeds
            if entry.name == next(iter(specs)):
                scores.setdefault(f"{result.baseline_name} baseline", []).append(result.baseline)
            advance(1)
    rows = [
        {"method": name, "metric": metric, **_summary(runs, metric), "seconds": seconds.get(name)}
        for name, runs in scores.items()
        for metric in runs[0]
    ]
    table = pa.Table.from_pylist(rows)
    if out is not None:
        write_table(table, out)
    return table


def _evaluate(trial: Trial, method: Method, pretrained: Path | None) -> Evaluation:
    return trial.score(trial.fit(method, pretrained))


def _summary(runs: list[dict[str, float]], metric: str) -> dict[str, float]:
    values = [scores[metric] for scores in runs if metric in scores]
    spread = np.std(values, ddof=1) if len(values) > 1 else 0
    return {"mean": float(np.mean(values)), "spread": float(spread)}


def _entrants(
    task: TrainSpec, methods: Sequence[str], settings: Mapping[str, Any], pretrained: str | None
) -> dict[str, TrainSpec]:
    names = methods or [task.method_name, "hgt" if pretrained else "metapath2vec"]
    specs = {}
    known: set[str] = set()
    for name in names:
        method = registry.lookup(name)
        keys = {
            key: field
            for prefix in ("", f"{name}.")
            for field in method.Config.model_fields
            for key in [prefix + field]
        }
        known |= keys.keys()
        own = {field: settings[key] for key, field in keys.items() if key in settings}
        specs[name] = spec = task.model_copy(update={"method": name, "settings": own})
        spec.create()
        if pretrained and issubclass(method, Encoder):
            tuned = specs[f"{name} from {pretrained}"] = spec.model_copy(
                update={"pretrained": pretrained}
            )
            stored_encoder(tuned)
    if strays := sorted(settings.keys() - known):
        raise SettingsError(unknown("setting", strays[0], known))
    if pretrained and not any(spec.pretrained for spec in specs.values()):
        raise SettingsError("None of these methods can be fine-tuned. Add hgt to them.")
    return specs
