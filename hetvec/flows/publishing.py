"""Put stored runs in the database, and take them out again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pkgutil import resolve_name

from hetvec.connectors.database.connection import Connection, Database, connect
from hetvec.connectors.database.keys import stored_labels
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import open_scanner
from hetvec.connectors.publishing import removal
from hetvec.connectors.publishing.indexes import vector_indexes
from hetvec.connectors.publishing.marks import Marks
from hetvec.connectors.publishing.record import Kind, Publication, publication, publications
from hetvec.connectors.publishing.result import Published
from hetvec.connectors.publishing.vectors import check_publishable, publish_vectors, update_vectors
from hetvec.errors import PublishError, RunError, unknown
from hetvec.flows.config import local_config
from hetvec.flows.store.locks import exclusive
from hetvec.flows.store.run import Run
from hetvec.flows.store.runs import open_run
from hetvec.flows.vectors.stability import same_space
from hetvec.graph.graph import Graph

PLACED = "placed"
# By command, what publishes a run that holds no vectors. By name, since those modules import this.
_PUBLISHERS = {
    "build": "hetvec.flows.predictions.building:publish_stored",
    "cluster": "hetvec.flows.communities.clustering:publish_stored",
    "train": "hetvec.flows.predictions.training:publish_stored",
}


def rollback(
    name: str | None = None, *, dry_run: bool = False, connection: Connection = None
) -> Published:
    """Publish the run before the live one, or after a broken publish the last complete one."""
    with reserved_publication(connection, name) as (database, _, live):
        if live.rollback_run is None:
            raise PublishError(
                f"{live.name!r} has no earlier complete run to go back to. Nothing was changed. "
                "`hetvec unpublish` removes it, and `hetvec run` replaces it."
            )
        return publish_run(open_run(live.rollback_run), database, dry_run=dry_run, by_hand=True)


def unpublish(
    name: str | None = None, *, dry_run: bool = False, connection: Connection = None
) -> list[Published]:
    """Remove what hetvec wrote under a name, or under every name. The stored runs stay."""
    with connect(connection, create=False) as database:
        names = [each.name for each in publications(database)] if name is None else [name]
        place = identify(database)
        with exclusive(*((place, each) for each in names)):
            return [removal.unpublish(database, each, dry_run=dry_run) for each in names]


def identify(connection: Connection) -> str:
    """The database's own id, which outlasts a change of address."""
    with connect(connection, create=False) as database:
        return database.read("CALL db.info() YIELD id")[0][0]


@contextmanager
def reserved(connection: Connection, name: str) -> Iterator[tuple[Database, str]]:
    """The database and its id, while no other command of this home works on `name` there."""
    with connect(connection, create=False) as database:
        place = identify(database)
        with exclusive((place, name)):
            yield database, place


@contextmanager
def reserved_publication(
    connection: Connection, name: str | None
) -> Iterator[tuple[Database, str, Publication]]:
    """As `reserved`, for what is published as `name`, or else for the one obvious publication."""
    with connect(connection, create=False) as database:
        name = _obvious_name(publications(database)) if name is None else name
        with reserved(database, name) as (_, place):
            if (live := publication(database, name)) is None:
                names = [each.name for each in publications(database)]
                raise PublishError(unknown("publication", name, names))
            yield database, place, live


def check_vectors(connection: Connection, name: str, graph: Graph) -> None:
    """Refuse, before any training, a name that vectors could not be published as."""
    with connect(connection) as database:
        check_publishable(database, name, stored_labels(graph.nodes))


def live_run_id(connection: Connection, name: str) -> str | None:
    """The last run that was published whole under a name."""
    with connect(connection) as database:
        live = publication(database, name)
    return live.run if live else None


def publish_run(
    run: Run, connection: Connection, *, dry_run: bool = False, by_hand: bool = False
) -> Published:
    """Publish a stored run under its name: in place if its vectors lie in the live space."""
    record = run.record
    name = record.name
    assert name is not None

    def write(database: Database, live: str | None) -> Published:
        if record.command in _PUBLISHERS:
            return resolve_name(_PUBLISHERS[record.command])(run, database, dry_run=dry_run)
        embedding = run.embedding()
        try:
            close = live is not None and same_space(embedding, open_run(live).embedding())
        except RunError:  # What cannot be measured is taken to be unrelated.
            close = False
        space = live if close else None
        return publish_vectors(
            database, embedding, name, run.id, same_space_as=space, dry_run=dry_run
        )

    return _recorded(run, connection, write, dry_run, by_hand)


def publish_refresh(run: Run, base: Run, database: Database, dry_run: bool) -> Published | None:
    """Write only the vectors that a refresh placed, if any, unless the database lacks others."""
    record, before = run.record, base.record.counts
    live = publication(database, record.name or "")
    # Deleted nodes took their vectors with them, and new ones are about to get theirs.
    most = record.counts["vectors"] - record.counts["first_vectors"]
    unwritable = before["vectors"] - before.get("in_database", before["vectors"])
    if not (
        live
        and _is_whole(database, live)
        and 0 <= most - _count(database, live.name, live.kind) <= unwritable
    ):
        return publish_run(run, database, dry_run=dry_run)
    if not run.has(PLACED):
        return None
    placed = run.embedding(PLACED)

    def write(database: Database, _: str | None) -> Published:
        return update_vectors(
            database, placed, live.name, run.id, same_space_as=base.id, dry_run=dry_run
        )

    return _recorded(run, database, write, dry_run)


def is_intact(run: Run, connection: Connection) -> bool:
    """Whether the database still holds all that this live run put there."""
    record = run.record
    with connect(connection) as database:
        live = publication(database, record.name or "")
        return (
            live is not None
            and _is_whole(database, live)
            and _count(database, live.name, live.kind) == record.counts.get("in_database")
        )


def _recorded(
    run: Run,
    connection: Connection,
    write: Callable[[Database, str | None], Published],
    dry_run: bool,
    by_hand: bool = False,
) -> Published:
    name = run.record.name or ""
    with connect(connection) as database:
        live = live_run_id(database, name)
        if dry_run:
            return write(database, live)
        run.update(publish_began=datetime.now(UTC))
        if live != run.id:
            run.update(previous=live)
        with run.step("publish"):
            result = write(database, live)
        # A refresh may write only some of its vectors, and a link that is given twice is kept once.
        exact = run.record.command != "refresh" and result.kind != "links"
        held = result.written if exact else _count(database, name, result.kind)
    run.update(
        published=datetime.now(UTC),
        by_hand=by_hand or run.record.by_hand,
        counts={"written": result.written, "in_database": held},
        reports={"publish": result.as_dict()},
    )
    return result


def _count(database: Database, name: str, kind: Kind) -> int:
    if kind == "links":
        return len(removal.find_published(open_scanner(database), name, kind))
    held = f"n.{quote(name)} IS NOT NULL AND {Marks(name, kind).mark} IS NOT NULL"
    return database.read(f"MATCH (n) WHERE {held} RETURN count(n)")[0][0]


def _is_whole(database: Database, live: Publication) -> bool:
    return live.state == "complete" and set(live.indexes) <= vector_indexes(database).keys()


def _obvious_name(found: list[Publication]) -> str:
    names = [each.name for each in found]
    if not names:
        raise PublishError(
            "Nothing is published yet. `hetvec embed METHOD --write NAME` does that."
        )
    if (configured := local_config().write) in names:
        return configured
    vectors = [each.name for each in found if each.kind == "vectors"]
    if len(choices := vectors or names) > 1:
        raise PublishError(f"Several things are published. Name one: {', '.join(names)}.")
    return choices[0]
