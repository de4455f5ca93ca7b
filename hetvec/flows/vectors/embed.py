"""`embed`: vectors without labels, fitted afresh in this process."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.output import check_output, write_table
from hetvec.flows.records.merging import merge_for
from hetvec.flows.source import GraphSource, read_source, selection_for
from hetvec.flows.steps import run_step
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord
from hetvec.flows.vectors.fitting import fit_vectors, vector_config
from hetvec.graph.embedding import Embedding
from hetvec.models.device import resolve_device

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection
    from hetvec.connectors.publishing.result import Published


@dataclass(frozen=True, eq=False)
class Embedded:
    """A run's record, the vectors that it made, and what it wrote to the database."""

    record: RunRecord
    embedding: Embedding
    published: Published | None = None


def embed(
    method: str = "metapath2vec",
    graph: GraphSource = None,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    write: str | None = None,
    dry_run: bool = False,
    seed: int = 0,
    device: str = "auto",
    deterministic: bool = False,
    select: Selection | None = None,
    merge: Mapping[str, str] | None = None,
    connection: Connection = None,
) -> Embedded:
    """Fit `graph`, or else the database, and keep the result as a run.

    `out` names a Parquet or CSV file for the vectors, and `write` a property to publish them as.
    With `dry_run`, the result says what publishing would change, and the database is untouched.
    `merge` maps a label to a property: its nodes that share a value get one vector.
    """
    select = selection_for(graph, select)
    config = vector_config(method, settings or {}, deterministic, merge_for(graph, merge))
    config["select"] = select.model_dump(mode="json", exclude_defaults=True)
    resolve_device(device)
    if out is not None:
        check_output(out)
    with ExitStack() as stack:
        place = None
        if write is not None:
            # Imported here, since a file in and a file out need no driver.
            from hetvec.flows import publishing

            connection, place = stack.enter_context(publishing.reserved(connection, write))
        run = stack.enter_context(
            pruned_run("embed", method=method, config=config, seed=seed, name=write, database=place)
        )
        with run.step("extract"):
            found, origin = read_source(graph, connection, select)
            run.describe_graph(found, origin, keep=True)
        if write is not None:
            publishing.check_vectors(connection, write, found)
        run_step("fit", fit_vectors, run, found, device, resumable=False)
        embedding, published = run.embedding(), None
        if out is not None:
            write_table(embedding.to_table(), out)
        if write is not None:
            published = publishing.publish_run(run, connection, dry_run=dry_run, by_hand=True)
    return Embedded(run.record, embedding, published)
