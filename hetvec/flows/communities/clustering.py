"""`cluster`: communities from a stored run's vectors, scored, kept as a run and published."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import InputError, SettingsError, unknown
from hetvec.flows.communities.facets import facets_of
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord, Score
from hetvec.flows.store.run import Run
from hetvec.flows.vectors.fitting import embedder_of
from hetvec.flows.vectors.similar import vector_run
from hetvec.graph.facets import node_columns
from hetvec.graph.graph import Graph
from hetvec.models.adjacency import adjacency, signed_adjacency
from hetvec.models.base import Compute, Embedder
from hetvec.models.threads import limit_threads
from hetvec.tasks.communities import finding
from hetvec.tasks.communities.finding import MOST_COMMUNITIES, Partition, Points
from hetvec.tasks.communities.scores import Modularity, nmi
from hetvec.tasks.restating import is_categorical, value_matrix
from hetvec.tasks.targets import find_property

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection, Database
    from hetvec.connectors.publishing.result import Published

COMMUNITIES = "communities"


@dataclass(frozen=True, eq=False)
class Clustered:
    """A run's record with its scores, each node's communities, and what was published.

    `communities` has `label`, `id`, `community`, `share` and `cosine`. Where communities overlap,
    a node has a row for each of its own, the largest share first.
    """

    record: RunRecord
    communities: pa.Table
    published: Published | None = None


def cluster(
    run: str | None = None,
    *,
    name: str | None = None,
    communities: int | None = None,
    label: str | None = None,
    against: str | None = None,
    out: str | Path | None = None,
    write: str | None = None,
    dry_run: bool = False,
    seed: int = 0,
    connection: Connection = None,
) -> Clustered:
    """Group the vectors of `run`, or those last published as `name`, or else the newest.

    Without `communities`, their number is chosen. `label` clusters one label alone. `against` is
    the Label.property of known classes to score with; by default `label` or `labels`, if any.
    """
    if communities is not None and not 1 <= communities <= MOST_COMMUNITIES:
        raise SettingsError(
            f"Cannot find {communities:,} communities. Ask for 1 to {MOST_COMMUNITIES:,}."
        )
    if out is not None:
        check_output(out)
    source = vector_run(run, name)
    made, graph, embedding = source.record, source.graph(), source.embedding()
    if label is not None and label not in embedding.labels:
        raise InputError(unknown("label with vectors", label, embedding.labels))
    labels = list(embedding.labels) if label is None else [label]
    points = Points.of(embedding, facets_of(embedding, graph), graph, label)
    if (communities or 0) > len(points.nodes):
        raise InputError(
            f"Cannot find {communities:,} communities among {len(points.nodes):,} nodes that have "
            "a vector. Ask for fewer, or leave their number open."
        )
    classes = _known_classes(graph, labels, points.nodes, against)
    with ExitStack() as stack:
        place = None
        if write is not None:
            # Imported here, since a run in and a file out need no driver.
            from hetvec.connectors.database.keys import stored_labels
            from hetvec.connectors.publishing.predictions import check_values
            from hetvec.flows import publishing

            connection, place = stack.enter_context(publishing.reserved(connection, write))
            check_values(connection, write, stored_labels({x: graph.nodes[x] for x in labels}))
        config = {"run": source.id, "communities": communities, "label": label, "against": against}
        own = stack.enter_context(
            pruned_run(
                "cluster", method=made.method, config=config, seed=seed, name=write, database=place
            )
        )
        own.describe_graph(graph, made.source, keep=True)
        with own.step("fit"):
            _find(own, graph, points, embedder_of(made, Compute()), classes)
        table, published = own.table(COMMUNITIES), None
        if out is not None:
            write_table(table, out)
        if write is not None:
            published = publishing.publish_run(own, connection, dry_run=dry_run, by_hand=True)
    return Clustered(own.record, table, published)


@dataclass(frozen=True, eq=False)
class _Classes:
    """The 0/1 `matrix` of a property's values, for the clustered nodes at `rows` that have one."""

    name: str
    rows: np.ndarray
    matrix: csr_array


def _known_classes(
    graph: Graph, labels: list[str], nodes: np.ndarray, against: str | None
) -> _Classes | None:
    by_size = sorted(labels, key=lambda label: -len(graph.nodes[label]))
    usual = [(label, name) for name in ("label", "labels") for label in by_size]
    for label, name in usual if against is None else [find_property(graph, against)]:
        column, span = graph.nodes[label].properties.get(name), graph.span(label)
        if column is not None and is_categorical(column):
            rows = np.arange(*np.searchsorted(nodes, [span.start, span.stop]))
            matrix = value_matrix(column.take(nodes[rows] - span.start))[0]
            known = np.flatnonzero(np.diff(matrix.indptr))
            if matrix.shape[1] > 1:
                return _Classes(f"{label}.{name}", rows[known], matrix[known])
    if against is not None:
        raise InputError(
            f"{against} does not divide the clustered nodes into two or more classes. Name another "
            "property, or leave --against out."
        )
    return None


def _find(
    run: Run, graph: Graph, points: Points, method: Embedder, classes: _Classes | None
) -> None:
    """Find, score and store the communities. The classes score them, and choose nothing."""
    limit_threads()
    seed, count = run.record.seed, run.record.config["communities"]
    modularity = Modularity(_ties(graph, method), points.nodes)
    report: dict[str, object] = {"overlapping": points.overlapping}
    if count is not None:
        found = finding.partition(points, count, seed)
    elif method.near_means == "neighbourhood" and modularity.has_edges:
        found, tried = finding.best_partition(points, lambda p: modularity(p.membership()), seed)
        report |= {"chosen_by": "modularity", "tried": list(tried.items())}
    else:
        found, tried = finding.best_partition(points, finding.silhouette, seed)
        report |= {"chosen_by": "silhouette", "tried": list(tried.items())}

    membership, rng, scores = found.membership(), np.random.default_rng(seed), []

    def score(metric: str, value: float, baseline: float, count: int) -> None:
        fields = {"metric": metric, "value": value, "baseline": baseline, "count": count}
        scores.append(
            Score.model_validate({**fields, "baseline_name": "shuffled", "subset": "all"})
        )

    if classes is not None:
        report["against"] = classes.name
        orders = classes.rows, rng.permutation(classes.rows)
        value, baseline = (nmi(membership[rows], classes.matrix) for rows in orders)
        score("nmi", value, baseline, len(classes.rows))
    if modularity.has_edges:
        shuffled = membership[rng.permutation(len(points.nodes))]
        score("modularity", modularity(membership), modularity(shuffled), len(points.nodes))
    run.save_table(_table(graph, found), COMMUNITIES)
    counts = {
        "communities": found.count,
        "clustered": len(points.nodes),
        "in_several": int(np.count_nonzero(np.diff(membership.indptr) > 1)),
    }
    run.update(counts=counts, scores=scores, reports={"cluster": report})


def _ties(graph: Graph, method: Embedder) -> csr_array:
    """The edges as the method weighed them, less the hostile ones if it reads signs."""
    weight = getattr(method.config, "weight", "")
    if (sign := getattr(method.config, "sign", None)) is None:
        return adjacency(graph, weight)
    return signed_adjacency(graph, weight, sign).maximum(0)


def _table(graph: Graph, found: Partition) -> pa.Table:
    shares = found.membership().tocoo()
    cosines = found.membership(found.cosines).data / shares.data
    order = np.lexsort((-shares.data, shares.row))
    return pa.table(
        {
            **node_columns(graph, found.points.nodes[shares.row[order]]),
            "community": shares.col[order].astype(np.int64),
            "share": shares.data[order],
            "cosine": cosines[order],
        }
    )


def publish_stored(run: Run, database: Database, dry_run: bool = False) -> Published:
    """Write each node's community, or the list of them if they overlap, and its mean cosine."""
    from hetvec.connectors.publishing.predictions import publish_values

    record, table = run.record, run.table(COMMUNITIES)
    gather = "list" if record.reports["cluster"]["overlapping"] else "first"
    nodes = (
        table.append_column("score", pc.multiply(table["share"], table["cosine"]))
        .group_by(["label", "id"], use_threads=False)
        .aggregate([("community", gather), ("score", "sum")])
        .rename_columns({f"community_{gather}": "prediction", "score_sum": "score"})
    )
    labels = nodes["label"].unique().to_pylist()
    tables = {label: nodes.filter(pc.field("label") == label) for label in labels}
    return publish_values(database, tables, run.graph(), record.name or "", run.id, dry_run=dry_run)
