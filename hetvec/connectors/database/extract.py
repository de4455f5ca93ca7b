"""From a Neo4j database to a typed graph."""

from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

from hetvec.connectors.database.addresses import stable_addresses
from hetvec.connectors.database.connection import Connection, Database, connect
from hetvec.connectors.database.ownership import Ownership
from hetvec.connectors.database.queries import TypeQuery, users_cypher
from hetvec.connectors.database.read_edges import EdgeSorter, read_query, type_readers
from hetvec.connectors.database.read_nodes import read_nodes
from hetvec.connectors.database.scan import NODE, Scanner, open_scanner
from hetvec.connectors.database.schema import names_in_use, property_names
from hetvec.connectors.database.selection import Selection
from hetvec.errors import InputError, SettingsError, unknown
from hetvec.graph.graph import Edges, Graph, Relation
from hetvec.models.parallel import in_parallel
from hetvec.progress import progress


def extract(connection: Connection = None, select: Selection | None = None) -> Graph:
    """Read a database, or the selected part of it, without writing to it.

    The same content gives the same graph, order included. Whatever is left out is counted in
    `Graph.dropped`, and what hetvec published is always left out.
    """
    selection = select or Selection()
    with connect(connection, create=False) as database, stable_addresses(database):
        scanner = open_scanner(database)
        labels, types = names_in_use(database)
        if not scanner.count(NODE):
            raise InputError(
                f"The database {database.name} at {database.address} is empty. Fill it with "
                "`hetvec load`, or point NEO4J_URI and NEO4J_DATABASE at another."
            )
        for name in selection.queries.keys() & set(types):
            raise SettingsError(f"The database has a type {name}. Give the query another name.")
        queries = [TypeQuery.checked(database, *each) for each in selection.queries.items()]
        of_nodes = [query for query in queries if query.gives_nodes]
        _check(selection, database, labels, types, [query.name for query in of_nodes])
        sizes, dropped = _wanted_types(scanner, selection, types)
        # A name that is both a label and a type means the label.
        conditions = {kind: test for kind, test in selection.where.items() if kind not in labels}
        # The nodes of a type that a query defines may have any label.
        ends = () if of_nodes else selection.labels
        (read, left_out), *found = _together(
            scanner,
            partial(read_nodes, scanner, selection, of_nodes),
            *(partial(read_query, scanner, query) for query in queries if not query.gives_nodes),
            *type_readers(scanner, selection, sizes, conditions, ends),
        )
        relationships = {kind: taken for each in found for kind, taken in each.items()}
        del found  # So that each type's memory is freed once it is sorted.
    if not read:
        raise InputError("The selection leaves no nodes. Loosen its labels or conditions.")

    sorter = EdgeSorter({label: addresses for label, (_, addresses) in read.items()})

    def sort(kind: str) -> tuple[dict[Relation, Edges], Counter[str]]:
        taken = relationships.pop(kind)
        time = None if kind in labels else selection.time.get(kind)
        return sorter.relations(kind, taken, time), taken.dropped

    dropped += left_out
    edges: dict[Relation, Edges] = {}
    for relations, left_out in in_parallel(sort, list(relationships)):
        edges |= relations
        dropped += left_out
    return Graph(
        {label: nodes for label, (nodes, _) in read.items()},
        {relation: edges[relation] for relation in sorted(edges)},
        dropped=dict(sorted(dropped.items())),
    )


def _together(scanner: Scanner, *jobs: Callable[[], Any]) -> list[Any]:
    """Run readers side by side. The first error, or Ctrl-C, stops the rest."""
    # One thread more than sessions, so that the server works while the client converts.
    with ThreadPoolExecutor(scanner.threads + 1) as pool, progress("Reading", len(jobs)) as advance:
        futures = [pool.submit(job) for job in jobs]
        try:
            for future in as_completed(futures):
                future.result()
                advance(1)
        except BaseException:
            scanner.cancel()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


def _wanted_types(
    scanner: Scanner, selection: Selection, types: list[str]
) -> tuple[dict[str, int], Counter[str]]:
    """The sizes of the types to read, and counts of the rest."""
    owned = Ownership.read(scanner.database).types
    sizes = {}
    dropped: Counter[str] = Counter()
    for kind, size in scanner.type_sizes(types).items():
        if kind in owned:
            dropped["relationships that hetvec wrote"] += size
        elif kind in selection.exclude_types or kind not in (selection.types or types):
            dropped["relationships not selected"] += size
        else:
            sizes[kind] = size
    return sizes, dropped


def _check(
    selection: Selection,
    database: Database,
    labels: list[str],
    types: list[str],
    node_queries: Collection[str],
) -> None:
    """Refuse a mistyped name or a broken condition before any long read."""
    for name in set(node_queries) & set(labels):
        raise SettingsError(f"The database has a label {name}. Give the query another name.")
    owners = [*labels, *types, *selection.queries]
    for what, names, known in [
        ("label", selection.labels, [*labels, *node_queries]),
        ("label", selection.exclude_labels, labels),
        (
            "relationship type",
            selection.types + selection.exclude_types,
            [*types, *selection.queries],
        ),
        ("label or type", selection.where, labels + types),
        ("label or type", selection.time, owners),
    ]:
        for name in names:
            if name not in known:
                raise SettingsError(unknown(what, name, known))

    named = (selection.properties or ()) + selection.exclude_properties
    properties = property_names(database) if named else []
    for name in named:
        bare = {name, *(name.removeprefix(f"{owner}.") for owner in owners)}
        if bare.isdisjoint(properties):
            raise SettingsError(unknown("property", name, properties))
    for owner, condition in selection.where.items():
        pattern = "(n)" if owner in labels else "(source)-[r]->(target)"
        with users_cypher(f"The condition on {owner}, which sees {pattern},"):
            database.read(f"EXPLAIN MATCH {pattern} WHERE (\n{condition}\n) RETURN 1")
