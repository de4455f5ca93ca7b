"""`build`: learn from known classes which nodes are alike, and keep the edges that join them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.flows.predictions import training
from hetvec.flows.predictions.build_spec import BuildSpec
from hetvec.flows.source import GraphSource
from hetvec.flows.steps import Step
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import CASES, Run
from hetvec.graph.folder import check_destination, write_graph
from hetvec.graph.graph import Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.graph.sets import with_graph_nodes
from hetvec.models.base import Compute
from hetvec.tasks.candidates import pair_columns
from hetvec.tasks.graph_sets import with_target_label

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection, Database
    from hetvec.connectors.publishing.result import Published

_UNNAMED = "PREDICTED_SIMILAR"


@dataclass(frozen=True, eq=False)
class Built:
    """A run's record with its held-out scores, the refit's edges, and what was published."""

    record: RunRecord
    edges: pa.Table
    published: Published | None = None


def build(
    method: str = "grale",
    graph: GraphSource = None,
    *,
    classify: str,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    folder: str | Path | None = None,
    dry_run: bool = False,
    seed: int = 0,
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Built:
    """Join the nodes that are likely to agree on `classify`, a Label.property.

    The scores are those of label propagation over edges learned without the held-out classes.
    `folder` gets the graph with those edges and that split, so that later scores on it are honest.
    `out` and `write` get a refit on every class. `options` are as for `train`.
    """
    values = {"method": method, "classify": classify, "settings": dict(settings or {})}
    spec = training.stated(BuildSpec, graph, values | options)
    if folder is not None:
        check_destination(folder)
    steps: dict[str, Step] = {
        "evaluate": training.evaluate_task if folder is None else partial(_evaluate_into, folder),
        "fit": fit_edges,
    }
    done = training.run_task(
        "build",
        spec,
        steps,
        graph,
        out=out,
        dry_run=dry_run,
        seed=seed,
        device="cpu",
        deterministic=False,
        select=select,
        connection=connection,
    )
    return Built(done.record, done.predictions, done.published)


def fit_edges(run: Run, graph: Graph, compute: Compute) -> None:
    """Refit on every class, and store the edges in the columns of predicted links."""
    trial, fit = training.refitted(run, _spec_of(run), graph, compute)
    assert fit.edges is not None
    label, edges = trial.problem.label, fit.edges
    ends = pair_columns(trial.whole, (label, label), edges.source, edges.target)
    run.save_table(pa.table({**ends, "score": edges.properties["score"]}))
    run.update(counts={"predictions": len(edges)})


def publish_stored(run: Run, database: Database, dry_run: bool = False) -> Published:
    from hetvec.connectors.publishing.predictions import publish_links

    graph, name = with_graph_nodes(run.graph()), run.record.name or ""
    return publish_links(
        database, run.table(), graph, name, run.id, query_end="source", dry_run=dry_run
    )


def _spec_of(run: Run) -> BuildSpec:
    return BuildSpec.model_validate(run.record.config["spec"])


def _evaluate_into(folder: str | Path, run: Run, graph: Graph, compute: Compute) -> None:
    spec = _spec_of(run)
    trial, fit = training.evaluated(run, spec, graph, compute)
    assert fit.edges is not None
    label, graph = trial.problem.label, with_target_label(graph, spec.classify or "")
    nodes = graph.nodes_of(label)
    parts = np.full(len(nodes), None)
    parts[trial.problem.train], parts[trial.problem.validation] = "train", "val"
    parts[np.isin(node_keys(graph, label), run.table(CASES)["case"])] = "test"
    columns = {**nodes.properties, "split": pa.array(parts, pa.string())}
    if "split" in nodes.properties:
        columns.setdefault("split_given", nodes.properties["split"])
    graph = replace(graph, nodes={**graph.nodes, label: replace(nodes, properties=columns)})
    relation = Relation(label, spec.publication or _UNNAMED, label)
    write_graph(graph.with_edges(relation, fit.edges), folder)
