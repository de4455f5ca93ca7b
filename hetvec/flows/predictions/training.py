"""`train`: score a method on held-out data, refit it on everything, and keep its predictions."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.headers import read_listing
from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import HetvecError, InputError
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.records.merging import merge_for
from hetvec.flows.reports import findings, outcome, task_note
from hetvec.flows.resources import check_memory
from hetvec.flows.source import GraphSource, read_source, selection_for
from hetvec.flows.steps import Step, run_step
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.flows.store.scores import record_evaluation, scores_of
from hetvec.graph.graph import Graph
from hetvec.graph.sets import with_graph_nodes
from hetvec.models import registry
from hetvec.models.adjacency import check_edge_property
from hetvec.models.base import Compute, Fit
from hetvec.models.device import resolve_device
from hetvec.models.distributed.group import kept_workers
from hetvec.tasks.classification import ClassTrial
from hetvec.tasks.giveaways import find_giveaways
from hetvec.tasks.graph_sets import with_target_label
from hetvec.tasks.prepare import prepare
from hetvec.tasks.targets import find_target
from hetvec.tasks.trial import Trial

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection, Database
    from hetvec.connectors.publishing.result import Published

_GIVEAWAYS_NAMED = 5

SpecT = TypeVar("SpecT", bound=TrainSpec)


@dataclass(frozen=True, eq=False)
class Trained:
    """A run's record with its held-out scores, the refit's predictions, and what was published."""

    record: RunRecord
    predictions: pa.Table
    published: Published | None = None

    def __str__(self) -> str:
        return "\n".join([outcome(self.record), *findings(self.record)])


def train(
    method: str | None = None,
    graph: GraphSource = None,
    *,
    classify: str | None = None,
    link: str | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    seed: int = 0,
    device: str = "auto",
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Trained:
    """Learn to `classify` nodes or to rank a `link`, on `graph` or else the database.

    `options` are the other fields of `TrainSpec`, such as `for_label`, `split`, `pretrained`,
    `top_k`, `workers` and `write`. With `dry_run`, the result says what publishing would change.
    """
    settings = dict(settings or {})
    deterministic = bool(settings.pop("deterministic", False))
    values = {"method": method, "classify": classify, "link": link, "settings": settings}
    spec = stated(TrainSpec, graph, values | options)
    steps = {"evaluate": evaluate_task, "fit": fit_task}
    return run_task(
        "train",
        spec,
        steps,
        graph,
        out=out,
        dry_run=dry_run,
        seed=seed,
        device=device,
        deterministic=deterministic,
        select=select,
        connection=connection,
    )


def stated(kind: type[SpecT], graph: GraphSource, options: Mapping[str, Any]) -> SpecT:
    """A command's task, with the `[merge]` of `./hetvec.toml` unless it has its own."""
    merge = merge_for(graph, options.get("merge"))
    return registry.validated(kind, {**options, "merge": merge}, "task option")


def run_task(
    command: str,
    spec: TrainSpec,
    steps: Mapping[str, Step],
    graph: GraphSource,
    *,
    out: str | Path | None,
    dry_run: bool,
    seed: int,
    device: str,
    deterministic: bool,
    select: Selection | None,
    connection: Connection,
) -> Trained:
    """Read the graph, run the steps, and write and publish the table that they store."""
    select = selection_for(graph, select)
    config = {
        "spec": spec.recorded(),
        "deterministic": deterministic,
        "select": select.model_dump(mode="json", exclude_defaults=True),
    }
    resolve_device(device)
    stored_encoder(spec)
    if out is not None:
        check_output(out)
    with ExitStack() as stack:
        name, place = spec.publication, None
        if name is not None:
            # Imported here, since a file in and a file out need no driver.
            from hetvec.flows import publishing

            connection, place = stack.enter_context(publishing.reserved(connection, name))
        run = stack.enter_context(
            pruned_run(
                command,
                method=spec.method_name,
                config=config,
                seed=seed,
                workers=spec.workers,
                name=name or str(spec),
                database=place,
            )
        )
        with run.step("extract"):
            found, origin = read_source(graph, connection, select)
            run.describe_graph(found, origin, keep=True)
        if name is not None:
            check_publishable(spec, found, connection)
        stack.enter_context(kept_workers(spec.workers))
        for step_name, step in steps.items():
            run_step(step_name, step, run, found, device, resumable=False)
        predictions, published = run.table(), None
        if out is not None:
            write_table(predictions, out)
        if name is not None:
            published = publishing.publish_run(run, connection, dry_run=dry_run, by_hand=True)
    return Trained(run.record, predictions, published)


def spec_of(record: RunRecord) -> TrainSpec:
    return TrainSpec.model_validate(record.config["spec"])


def trial_for(spec: TrainSpec, graph: Graph, seed: int) -> Trial:
    """Split the graph for a spec, reading the candidates that it names."""
    if spec.candidates is None:
        return prepare(graph, spec, seed)
    if not spec.candidates.is_file():
        raise InputError(f"There is no file {spec.candidates}. Give a table of source and target.")
    return prepare(graph, spec, seed, read_listing(spec.candidates, "edges").sheet.table)


def stored_encoder(spec: TrainSpec) -> Path | None:
    if spec.pretrained is None:
        return None
    from hetvec.flows.pretraining import encoder_folder

    return encoder_folder(spec.pretrained)


def evaluate_task(run: Run, graph: Graph, compute: Compute) -> None:
    evaluated(run, spec_of(run.record), graph, compute)


def evaluated(run: Run, spec: TrainSpec, graph: Graph, compute: Compute) -> tuple[Trial, Fit]:
    """Fit the graph less what is held out, and record the scores and what validation chose."""
    method, trial = spec.create(compute), trial_for(spec, graph, compute.seed)
    check_edge_property(graph, getattr(method.config, "weight", ""), default="weight")
    check_memory(method, graph)
    task = trial.describe()
    if note := task_note(task):
        task["note"] = note
    run.update(reports={"task": task})
    fit = trial.fit(method, stored_encoder(spec))
    evaluation = trial.score(fit)
    record_evaluation(run, evaluation)
    run.update(reports={"evaluate": {**fit.report, "chosen": dict(fit.chosen)}})
    if not evaluation.scores:
        run.update(reports={"score": {"note": "There is too little data to hold any out."}})
    elif not evaluation.beats_baseline:
        note = "The test cases do not show that this is any better than the baseline."
        run.update(reports={"score": {"note": note}})
    if evaluation.scores and isinstance(trial, ClassTrial):
        _score_without_giveaways(run, spec, trial, replace(compute, checkpoint=None))
    return trial, fit


def _score_without_giveaways(
    run: Run, spec: TrainSpec, trial: ClassTrial, compute: Compute
) -> None:
    if not (found := find_giveaways(trial.graph, trial.problem)):
        return
    texts, blind = list(map(str, found)), trial.lacking(found)
    more = f"; and {len(texts) - _GIVEAWAYS_NAMED:,} more" * (len(texts) > _GIVEAWAYS_NAMED)
    note = f"Nearly gives a class away, in training: {'; '.join(texts[:_GIVEAWAYS_NAMED])}{more}."
    try:
        evaluation = blind.score(blind.fit(spec.create(compute), stored_encoder(spec)))
        run.update(scores=[*run.record.scores, *scores_of(evaluation, "no_giveaways")])
    except HetvecError as error:
        note += f" There is no score without: {error}"
    run.update(reports={"giveaways": {"found": texts, "note": note}})


def fit_task(run: Run, graph: Graph, compute: Compute) -> None:
    spec = spec_of(run.record)
    trial, fit = refitted(run, spec, graph, compute)
    predictions = trial.predictions(fit, spec.top_k)
    run.save_table(predictions)
    run.update(counts={"predictions": len(predictions)})


def refitted(run: Run, spec: TrainSpec, graph: Graph, compute: Compute) -> tuple[Trial, Fit]:
    """Refit on everything with the evaluation's choices."""
    trial = trial_for(spec, graph, compute.seed)
    chosen = run.record.reports["evaluate"]["chosen"]
    fit = trial.refit(spec.create(compute), chosen, stored_encoder(spec))
    run.update(reports={"fit": dict(fit.report)})
    return trial, fit


def check_publishable(spec: TrainSpec, graph: Graph, connection: Connection) -> None:
    """Refuse, before any training, a name that the predictions could not be published as."""
    from hetvec.connectors.database.connection import connect
    from hetvec.connectors.database.keys import stored_labels
    from hetvec.connectors.publishing.predictions import check_links, check_values, classes_name

    assert spec.write is not None
    with connect(connection) as database:
        if spec.gives_links or spec.classify is None:
            return check_links(database, spec.write)
        label = find_target(with_target_label(graph, spec.classify), spec.classify).label
        nodes = with_graph_nodes(graph).nodes_of(label)
        check_values(database, classes_name(spec.write), stored_labels({label: nodes}))


def publish_stored(run: Run, database: Database, dry_run: bool = False) -> Published:
    """Write a stored run's predictions under its name."""
    from hetvec.connectors.publishing.predictions import publish_classes, publish_links

    record = run.record
    task, name = record.reports["task"], record.name or ""
    table, graph = run.table(), with_graph_nodes(run.graph())
    if "label" in task:
        return publish_classes(database, table, graph, task["label"], name, run.id, dry_run=dry_run)
    end = task["query_end"]
    return publish_links(database, table, graph, name, run.id, query_end=end, dry_run=dry_run)
