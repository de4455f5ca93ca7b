"""Predicted classes and links, under names that cannot be mistaken for recorded facts."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.batches import EACH_ROW
from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.keys import stored_labels
from hetvec.connectors.database.locate import Located, locate
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import Scanner, open_scanner
from hetvec.connectors.publishing.batches import Rows, read_batches, write_batches
from hetvec.connectors.publishing.lease import leased
from hetvec.connectors.publishing.marks import LINK_MARK, Marks, check_name, refuse_foreign_values
from hetvec.connectors.publishing.nodes import (
    CHANGED,
    count_left_out,
    find_targets,
    refuse_nothing,
    write_values,
)
from hetvec.connectors.publishing.record import Publication, record_of
from hetvec.connectors.publishing.removal import find_published, remove_stale
from hetvec.connectors.publishing.result import Published
from hetvec.errors import InputError, PublishError
from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Graph

_NO_SCORE = "the prediction or its score is missing"


def classes_name(name: str) -> str:
    """The property, and the publication, that predictions of the property `name` go to."""
    return _prefixed("predicted_", name)


def links_name(name: str) -> str:
    """The relationship type, and the publication, that predictions of the type `name` go to."""
    return _prefixed("PREDICTED_", name)


def check_values(database: Database, name: str, labels: Collection[str]) -> None:
    """Refuse a name that is the user's on these labels. Reads only, so it can precede training."""
    check_name(name)
    record_of(database, name, "classes")
    refuse_foreign_values(database, Marks(name, "classes"), labels)


def check_links(database: Database, name: str) -> None:
    """Refuse a name that is the user's. Reads only, so it can precede training."""
    name = links_name(name)
    record_of(database, name, "links")
    ((count,),) = database.read(
        f"MATCH ()-[r:{quote(name)}]->() WHERE coalesce(r.predicted_by, '') <> 'hetvec' "
        "RETURN count(r)"
    )
    if count:
        raise PublishError(
            f"The database has {count:,} {name} relationships that hetvec did not write. Nothing "
            "was written. Choose another name with --write."
        )


def publish_classes(
    database: Database,
    table: pa.Table,
    graph: Graph,
    label: str,
    name: str,
    run: str,
    *,
    dry_run: bool = False,
) -> Published:
    """Write `id`, `prediction`, `score` as `predicted_<name>` and `predicted_<name>_score`."""
    return publish_values(database, {label: table}, graph, classes_name(name), run, dry_run=dry_run)


def publish_values(
    database: Database,
    tables: Mapping[str, pa.Table],
    graph: Graph,
    name: str,
    run: str,
    *,
    dry_run: bool = False,
) -> Published:
    """Write each type's `id`, `prediction`, `score` as `<name>` and `<name>_score`."""
    labels = stored_labels({label: graph.nodes_of(label) for label in tables})
    check_values(database, name, labels)
    marks, offered = Marks(name, "classes"), sum(map(len, tables.values()))
    result = Published(name, "classes", run, dry_run, in_place=True, offered=offered)
    wanted = {}
    for label, table in tables.items():
        usable = np.flatnonzero(_scored(table) & pc.is_valid(table["prediction"]).to_numpy())
        result.skip(_NO_SCORE, len(table) - len(usable))
        wanted[label] = graph.nodes[label].take(_rows(graph, label, table["id"])), usable
    scanner = open_scanner(database)
    targets = find_targets(scanner, wanted, result)
    if dry_run:
        result.written = sum(map(len, targets))
        result.removed = count_left_out(find_published(scanner, name, "classes"), targets)
        return result

    def columns(label: str, rows: np.ndarray) -> list[list[Any]]:
        return [tables[label][column].take(rows).to_pylist() for column in ("prediction", "score")]

    new = Publication(name, "classes", run=run, labels=labels, properties=marks.properties)
    with leased(database, name, "classes") as lease, result.timing("write"):
        live = lease.record()
        lease.save(live.begin(new))
        write_values(lease, marks, targets, columns, result)
        result.removed = len(remove_stale(lease, scanner))
        lease.save(live.finish(new, str(lease.token)))
    return result


def publish_links(
    database: Database,
    table: pa.Table,
    graph: Graph,
    name: str,
    run: str,
    *,
    query_end: Literal["source", "target"],
    dry_run: bool = False,
) -> Published:
    """Write ranked pairs as `(source)-[:PREDICTED_<name> {score, rank, run}]->(target)`.

    `table` has `source_label`, `source`, `target_label`, `target` and `score`. Ranks count from 1
    among the pairs of each node at `query_end`. New links are written before the old ones go.
    """
    check_links(database, name)
    name = links_name(name)
    result = Published(name, "links", run, dry_run, in_place=True, offered=len(table))
    table = table.filter(_scored(table))
    result.skip(_NO_SCORE, result.offered - len(table))
    table = _ranked(table, query_end)
    scanner = open_scanner(database)
    groups = [
        _Links(scanner, graph, table, **ends)
        for ends in table.group_by(["source_label", "target_label"]).aggregate([]).to_pylist()
    ]
    found = sum(map(len, groups))
    result.skip("an end is not in the database, or its key is not unique", len(table) - found)
    refuse_nothing(found, result)
    link = f"(a)-[r:{quote(name)} {LINK_MARK}]->(b)"
    if dry_run:
        kept = read_batches(database, [links.rows(f"MATCH {link}") for links in groups])
        result.written, result.removed = found, len(find_published(scanner, name, "links")) - kept
        return result

    labels = tuple(dict.fromkeys(label for links in groups for label in links.labels))
    new = Publication(
        name, "links", run=run, labels=labels, relationship_types=(name,), query_end=query_end
    )
    with leased(database, name, "links") as lease, result.timing("write"):
        live = lease.record()
        lease.save(live.begin(new))
        values = "score: $batch.score[i], rank: $batch.rank[i], run: $batch.run, publish: $token"
        work = [links.rows(f"MERGE {link} SET r += {{{values}}}", run=run) for links in groups]
        result.written = write_batches(lease, "Writing predicted links", work)
        result.skip(CHANGED, found - result.written)
        result.removed = len(remove_stale(lease, scanner))
        lease.save(live.finish(new, str(lease.token)))
    return result


class _Links:
    """The pairs between two labels whose ends, `a` and `b`, are both in the database."""

    def __init__(
        self,
        scanner: Scanner,
        graph: Graph,
        table: pa.Table,
        source_label: str,
        target_label: str,
    ) -> None:
        self.labels = stored_labels({x: graph.nodes_of(x) for x in (source_label, target_label)})
        table = table.filter(
            (pc.field("source_label") == source_label) & (pc.field("target_label") == target_label)
        )
        ends: dict[str, tuple[Located, np.ndarray]] = {}
        for node, label, end in ("a", source_label, "source"), ("b", target_label, "target"):
            used, rows = np.unique(_rows(graph, label, table[end]), return_inverse=True)
            ends[node] = locate(scanner, label, graph.nodes[label].take(used)), rows
        keep = np.logical_and(*(located.addresses[rows] >= 0 for located, rows in ends.values()))
        self._ends = {node: (located, rows[keep]) for node, (located, rows) in ends.items()}
        self._columns = table.select(["score", "rank"]).filter(keep)

    def __len__(self) -> int:
        return len(self._columns)

    def rows(self, action: str, **constants: Any) -> Rows:
        def parameters(batch: slice) -> dict[str, Any]:
            values = self._columns[batch].to_pydict()
            for node, (located, rows) in self._ends.items():
                values |= located.parameters(node, rows[batch])
            return {"count": len(values["rank"]), **values, **constants}

        ends = " ".join(located.match(node) for node, (located, _) in self._ends.items())
        return Rows(f"{EACH_ROW} {ends} {action} RETURN count(*)", len(self), parameters)


def _prefixed(prefix: str, name: str) -> str:
    check_name(name)
    return prefix + name.removeprefix(prefix)


def _scored(table: pa.Table) -> np.ndarray:
    scores = table["score"]
    known = pc.is_valid(scores) if is_list(scores.type) else pc.is_finite(scores)
    return known.fill_null(False).to_numpy()


def _rows(graph: Graph, label: str, ids: pa.ChunkedArray) -> np.ndarray:
    rows = graph.nodes_of(label).rows_of(ids.combine_chunks())
    if (rows < 0).any():
        raise InputError(
            f"The predictions name the {label} {ids[int(rows.argmin())].as_py()!r}, which is not "
            "in the graph. Pass the graph that they were made from."
        )
    return rows


def _ranked(table: pa.Table, query_end: str) -> pa.Table:
    query = [f"{query_end}_label", query_end]
    table = table.sort_by([*((column, "ascending") for column in query), ("score", "descending")])
    runs = table.group_by(query, use_threads=False).aggregate([([], "count_all")])
    sizes = runs.sort_by([(column, "ascending") for column in query])["count_all"].to_numpy()
    ranks = np.arange(1, len(table) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return table.append_column("rank", pa.array(ranks))
