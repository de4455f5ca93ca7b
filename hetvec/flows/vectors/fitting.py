"""Fit a run's vectors, and judge them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hetvec.errors import InputError, RunError, SettingsError
from hetvec.flows import gate
from hetvec.flows.records.merging import merging
from hetvec.flows.resources import check_memory
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import CASES, Run
from hetvec.flows.store.runs import open_run
from hetvec.flows.vectors import stability
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.models import registry
from hetvec.models.adjacency import check_edge_property
from hetvec.models.base import Compute, Embedder
from hetvec.models.factorization.enhancement import SETTING as PROPAGATION

if TYPE_CHECKING:
    from hetvec.tasks.probe import Probe

EVALUATION = "evaluation"


def vector_config(
    method: str,
    settings: Mapping[str, Any],
    deterministic: bool,
    merge: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Check an embedder's settings, and give them with every default, for the run record."""
    settings = dict(settings)
    # It is no setting of any one method, but `--set deterministic=true` is what people try.
    deterministic = settings.pop("deterministic", deterministic)
    if not isinstance(deterministic, bool):
        raise SettingsError(f"Bad setting deterministic = {deterministic!r}: give true or false.")
    config = registry.create(method, Embedder, settings).config
    recorded = {"settings": config.model_dump(mode="json"), "deterministic": deterministic}
    return recorded | ({"merge": dict(merge)} if merge else {})


def embedder_of(record: RunRecord, compute: Compute) -> Embedder:
    method = registry.create(record.method, Embedder, record.config["settings"], compute)
    return merging(method, record.config.get("merge", {}))


def evaluate_vectors(run: Run, graph: Graph, compute: Compute) -> None:
    """Fit the graph less its held-out edges, and score the fit on them.

    It always starts afresh, since the published vectors have seen those edges.
    """
    from hetvec.flows.store.scores import record_evaluation

    method = embedder_of(run.record, compute)
    if method.near_means == "role":
        note = f"Not scored on held-out edges, since {method.name} finds roles and not neighbours."
        run.update(reports={"evaluate": {"note": note}})
        return
    probe = _probe(run, graph)
    if graph.num_edges - probe.graph.num_edges < gate.FEWEST_CASES:
        run.update(reports={"evaluate": {"note": "The graph is too small to hold edges out."}})
        return
    check_memory(method, graph)
    embedding = _nonempty(method.embed(probe.graph), method, graph)
    run.save_embedding(replace(embedding, state={}), EVALUATION)
    run.update(reports={"evaluate": dict(embedding.report)})
    del embedding  # Scoring copies the tables, and the stored ones take no memory of their own.
    record_evaluation(run, probe.score_embedding(run.embedding(EVALUATION)))


def fit_vectors(run: Run, graph: Graph, compute: Compute) -> None:
    """Fit the whole graph, in the space of the previous run where that can be done."""
    method, start = embedder_of(run.record, compute), run.record.previous
    check_edge_property(graph, getattr(method.config, "weight", ""), default="weight")
    live, report = _starting_point(start)
    check_memory(method, graph, tables=1 if live else 0)
    embedding = None
    if live and _can_start_from(method, open_run(start or "").record):
        embedding = stability.in_own_space(partial(method.embed, graph), live)
        report["start"] = "warm"
        if _lags(embedding, run, graph):
            report["note"] = "A warm start fitted the graph worse than a fresh one, so was dropped."
            method = embedder_of(run.record, replace(compute, checkpoint=run.checkpoint("again")))
            embedding = None
    if embedding is None:
        embedding, report["start"] = method.embed(graph), "fresh"
    gate.check_sound(_nonempty(embedding, method, graph))
    if live:
        if report["start"] == "fresh" and live.dim == embedding.dim:
            embedding, report["start"] = stability.rotated_onto(embedding, live), "rotated"
        report["neighbours_kept"] = stability.neighbours_kept(embedding, live)
    run.save_embedding(embedding)
    run.update(
        counts={"vectors": len(embedding), "without_vector": graph.num_nodes - len(embedding)},
        reports={"fit": dict(embedding.report), "stability": report},
    )


def judge_vectors(run: Run, graph: Graph, compute: Compute) -> None:
    """Hold the run unless its evaluation fit matches recent runs' on today's held-out edges."""
    rivals = gate.rivals(run.record)
    probe, ours = _probe(run, graph), run.table(CASES)["value"].to_numpy()
    for record in rivals:
        rival = open_run(record.id)
        try:
            if not rival.has(EVALUATION) and record is rivals[0]:
                # `hetvec embed` makes no evaluation fit, so the live run may need one now.
                own = replace(compute, seed=record.seed, checkpoint=None)
                evaluate_vectors(rival, rival.graph(), own)
            theirs = probe.score_embedding(rival.embedding(EVALUATION)).values
        except RunError as error:
            run.update(reports={"gate": _compared(run, record.id, f"not compared: {error}")})
            continue
        if len(theirs):
            run.update(reports={"gate": _compared(run, record.id, float(theirs.mean()))})
        gate.check_not_worse(ours, theirs, record.id)
        gate.check_not_collapsed(ours, theirs, record)


def _probe(run: Run, graph: Graph) -> "Probe":
    from hetvec.tasks.probe import Probe

    return Probe(graph, merge=run.record.config.get("merge"))


def _compared(run: Run, rival: str, outcome: float | str) -> dict[str, Any]:
    return {**run.record.reports.get("gate", {}), rival: outcome}


def _starting_point(run_id: str | None) -> tuple[Embedding | None, dict[str, Any]]:
    if run_id is None:
        return None, {}
    try:
        return open_run(run_id).embedding(), {}
    except RunError as error:
        return None, {"note": str(error)}


def _can_start_from(method: Embedder, record: RunRecord) -> bool:
    settings = record.config["settings"]
    same_tables = all(
        settings.get(name) == getattr(method.config, name, None) for name in ("dim", PROPAGATION)
    )
    return method.warm_starts and record.method == method.name and same_tables


def _lags(embedding: Embedding, run: Run, graph: Graph) -> bool:
    """Whether vectors that saw the held-out edges find them worse than the fit that did not."""
    if not run.has(EVALUATION):
        return False
    seen = _probe(run, graph).score_embedding(embedding).values
    return gate.is_worse(seen, run.table(CASES)["value"].to_numpy())


def _nonempty(embedding: Embedding, method: Embedder, graph: Graph) -> Embedding:
    if not len(embedding):
        raise InputError(
            f"{method.name} could place none of the {graph.num_nodes:,} nodes, which have "
            f"{graph.num_edges:,} relationships among them. Nothing was written."
        )
    return embedding
