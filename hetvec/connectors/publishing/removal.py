"""Taking out what hetvec wrote: what an earlier run left, or a whole publication."""

from dataclasses import replace

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing.batches import Rows, write_batches
from hetvec.connectors.publishing.indexes import build_indexes, drop_indexes, vector_indexes
from hetvec.connectors.publishing.lease import Lease, leased
from hetvec.connectors.publishing.marks import LINK_MARK, Marks
from hetvec.connectors.publishing.patience import Blocked, persist
from hetvec.connectors.publishing.record import Kind, Publication, publication, publications
from hetvec.connectors.publishing.result import Published
from hetvec.errors import PublishError, unknown

_NO_TOKEN = -1


def unpublish(database: Database, name: str, *, dry_run: bool = False) -> Published:
    """Remove a publication's indexes, values and record, and with the last one the constraint."""
    live = publication(database, name)
    if live is None:
        raise PublishError(unknown("publication", name, [p.name for p in publications(database)]))
    result = Published(name, live.kind, live.run, dry_run, indexes=list(live.indexes))
    if dry_run:
        result.removed = count_published(database, name, live.kind)
        return result
    with leased(database, name, live.kind) as lease, result.timing("remove"):
        live = lease.record()
        withdraw(lease, live, replace(live, state="writing"))
        result.removed = remove_stale(lease)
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


def count_published(database: Database, name: str, kind: Kind) -> int:
    return database.read(f"{_stale(name, kind)} RETURN count(n)", token=_NO_TOKEN)[0][0]


def remove_stale(lease: Lease) -> int:
    """Remove what was published under the lease's name, except by this publish."""

    def find() -> list[str]:
        with lease.database.session() as session:
            query = f"{_stale(lease.name, lease.kind)} RETURN elementId(n)"
            return [row[0] for row in session.run(query, token=lease.token)]

    found = persist(find)
    statement = f"UNWIND $ids AS id {_erase(lease.name, lease.kind)} RETURN count(*)"
    rows = Rows(statement, len(found), lambda batch: {"ids": found[batch]})
    return write_batches(lease, f"Removing earlier {lease.kind}", [rows])


def _stale(name: str, kind: Kind) -> str:
    if kind == "links":
        return f"MATCH ()-[n:{quote(name)} {LINK_MARK}]->() WHERE n.publish <> $token"
    # Every node, since one may have lost its label and kept its vector.
    return f"MATCH (n) WHERE {Marks(name, kind).stale()}"


def _erase(name: str, kind: Kind) -> str:
    if kind == "links":
        return f"MATCH ()-[n:{quote(name)} {LINK_MARK}]->() WHERE elementId(n) = id DELETE n"
    marks = Marks(name, kind)
    removals = " ".join(
        f"FOREACH (_ IN CASE WHEN {marks.ours(value)} THEN [1] END | REMOVE n.{quote(value)})"
        for value in marks.values
    )
    return f"""
        MATCH (n) WHERE elementId(n) = id {marks.lock()}
        WITH n WHERE {marks.mark} IS NOT NULL {removals} REMOVE {marks.mark}
        """
