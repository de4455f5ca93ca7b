"""Taking out what hetvec wrote: what an earlier run left, or a whole publication."""

from dataclasses import replace

import numpy as np

from hetvec.connectors.database.addresses import joined
from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import NODE, Scan, Scanner, open_scanner
from hetvec.connectors.database.schema import property_names
from hetvec.connectors.publishing.batches import Rows, write_batches
from hetvec.connectors.publishing.indexes import build_indexes, drop_indexes, vector_indexes
from hetvec.connectors.publishing.lease import Lease, leased
from hetvec.connectors.publishing.marks import LINK_MARK, Marks
from hetvec.connectors.publishing.patience import Blocked, persist
from hetvec.connectors.publishing.record import Kind, Publication, publication, publications
from hetvec.connectors.publishing.result import Published
from hetvec.errors import PublishError, unknown


def unpublish(database: Database, name: str, *, dry_run: bool = False) -> Published:
    """Remove a publication's indexes, values and record, and with the last one the constraint."""
    live = publication(database, name)
    if live is None:
        raise PublishError(unknown("publication", name, [p.name for p in publications(database)]))
    result = Published(name, live.kind, live.run, dry_run, indexes=list(live.indexes))
    scanner = open_scanner(database)
    if dry_run:
        result.removed = len(find_published(scanner, name, live.kind))
        return result
    with leased(database, name, live.kind) as lease, result.timing("remove"):
        live = lease.record()
        withdraw(lease, live, replace(live, state="writing"))
        result.removed = len(remove_stale(lease, scanner))
        lease.save(Publication(name, live.kind))
    return result


def withdraw(lease: Lease, live: Publication, writing: Publication) -> None:
    """Drop the indexes and tell scanning readers to stop, before any value changes.

    If a long transaction never lets an index go, the publication is put back as it was.
    """
    before = [i for name, (i, _) in vector_indexes(lease.database).items() if name in live.indexes]
    lease.save(writing)
    try:
        drop_indexes(lease, writing.indexes)
    except Blocked as error:
        build_indexes(lease, before)
        lease.save(live)
        raise PublishError(f"{error} Nothing was changed.") from error
    lease.save(replace(writing, space=None))


def find_published(scanner: Scanner, name: str, kind: Kind, unless_by: int = -1) -> np.ndarray:
    """The addresses of the nodes or links that hold what was published, except under one token."""
    if kind == "links":
        pattern, stale = f"()-[x:{quote(name)} {LINK_MARK}]->()", "x.publish <> $token"
    elif Marks(name, kind).properties[-1] in property_names(scanner.database):
        # Every node, since one may have lost its label and kept its vector.
        pattern, stale = NODE, Marks(name, kind).stale("x")
    else:
        return joined([])
    return scanner.find(Scan(pattern, 0, where=stale, parameters={"token": unless_by}))


def remove_stale(lease: Lease, scanner: Scanner) -> np.ndarray:
    """Remove what other publishes wrote under the lease's name, and give its addresses."""
    name, kind = lease.name, lease.kind
    found = persist(lambda: find_published(scanner, name, kind, lease.token))
    seek = f"WHERE {scanner.function}(n) = address"
    if kind == "links":
        erase = f"MATCH ()-[n:{quote(name)} {LINK_MARK}]->() {seek} DELETE n"
    else:
        marks = Marks(name, kind)
        removals = " ".join(
            f"FOREACH (_ IN CASE WHEN {marks.ours(value)} THEN [1] END | REMOVE n.{quote(value)})"
            for value in marks.values
        )
        erase = f"MATCH (n) {seek} {marks.lock()} {removals} REMOVE {marks.mark}"
    statement = f"UNWIND $batch.addresses AS address {erase} RETURN count(*)"
    rows = Rows(statement, len(found), lambda batch: {"addresses": scanner.parameter(found[batch])})
    write_batches(lease, f"Removing earlier {kind}", [rows])
    return found
