"""Keeps the dashboard's scene in step with the database and the run store. It only reads."""

import time
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple

from hetvec.connectors.database.connection import Connection, Database, connect
from hetvec.connectors.database.ownership import PUBLICATION
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing.record import Publication, publications
from hetvec.errors import HetvecError, InputError, RunError
from hetvec.flows.config import local_config, read_config
from hetvec.flows.publishing import identify
from hetvec.flows.schema.roles import propose_roles
from hetvec.flows.source import read_source
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.flows.store.runs import open_run, runs
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import fingerprint
from hetvec.graph.merging import leaders
from hetvec.models import registry
from hetvec.ui.data.atlas import Atlas
from hetvec.ui.data.inferred import Classes, Predictions, Vectors, predicted_step
from hetvec.ui.data.panels import role_routes
from hetvec.ui.data.published import published_embedding
from hetvec.ui.data.records import RecordBook, propose_records
from hetvec.ui.data.scene import Scene, live_vectors, task_runs

# An edit that leaves the counts as they were shows once the reading is this old: at least so
# many seconds, and so many times what a reading takes.
_OLD_SECONDS, _OLD_READINGS = 60, 50
# A database that never stops changing is read at most a quarter of the time.
_REST_READINGS = 3
_RETRY_SECONDS = 10


class Status(NamedTuple):
    """What is cheap to ask at every visit. The counts leave out what hetvec wrote."""

    nodes: int
    edges: int
    published: list[Publication]
    records: list[RunRecord]

    @property
    def models(self) -> object:
        complete = [record.id for record in self.records if record.status == "complete"]
        return complete, [(each.name, each.run, each.state) for each in self.published]


class _Copy(NamedTuple):
    """The graph, the counts that the database had, and when and how slowly it was read."""

    atlas: Atlas
    origin: str
    counts: tuple[int, int]
    read_at: datetime
    ended: float
    seconds: float


class _Reading(NamedTuple):
    copy: _Copy
    models: object
    scene: Scene


class Source:
    """Shared by all visitors. One thread at a time reads, while the others use the last scene."""

    def __init__(self, connection: Connection = None, config: Path | None = None) -> None:
        self._connection = connection
        self._config = read_config(config) if config else local_config()
        self._database: Database | None = None
        self._reading: _Reading | None = None
        self._work: Future[None] | None = None
        self._retry_at = 0.0
        self._connecting, self._starting = Lock(), Lock()

    def status(self) -> Status:
        """Raises a `HetvecError` at once if the database is down."""
        database = self._connect()
        published = publications(database)
        ours = [f"()-[:{quote(kind)}]->()" for x in published for kind in x.relationship_types]
        nodes, own_nodes, edges, *own_edges = (
            database.read(f"MATCH {pattern} RETURN count(*)")[0][0]
            for pattern in ("()", f"(:{PUBLICATION})", "()-[]->()", *ours)
        )
        return Status(nodes - own_nodes, edges - sum(own_edges), published, runs())

    def scene(self, status: Status, patience: float | None = None) -> tuple[Scene | None, bool]:
        """The latest scene, and whether a newer one is due. Waits `patience` seconds for that."""
        if not status.nodes:
            raise InputError("The database is empty. `hetvec load demo` puts a graph in it.")
        with self._starting:
            idle = self._work is None or (self._work.done() and time.monotonic() > self._retry_at)
            if idle and (reread := self._needs(status)) is not None:
                self._work = Future()
                Thread(target=self._read, args=(self._work, status, reread), daemon=True).start()
            work = self._work
        if work and self._behind(status) and wait([work], patience).done:
            work.result()
        return self._reading.scene if self._reading else None, self._behind(status)

    def warm_up(self) -> None:
        """Start reading before the first visitor comes, who will be told of any trouble."""

        def start() -> None:
            with suppress(HetvecError):
                self.scene(self.status())

        Thread(target=start, daemon=True).start()

    def _connect(self) -> Database:
        with self._connecting:
            self._database = self._database or connect(self._connection, create=False)
        return connect(self._database)

    def _behind(self, status: Status) -> bool:
        last = self._reading
        return last is None or (last.copy.counts, last.models) != (status[:2], status.models)

    def _needs(self, status: Status) -> bool | None:
        """True to read the graph and the models, False for the models only, None for nothing."""
        if (last := self._reading) is None:
            return True
        age = time.monotonic() - last.copy.ended
        if last.copy.counts != status[:2] and age > _REST_READINGS * last.copy.seconds:
            return True
        if last.models != status.models:
            return False
        return age > max(_OLD_SECONDS, _OLD_READINGS * last.copy.seconds) or None

    def _read(self, work: Future[None], status: Status, reread: bool) -> None:
        try:
            database, last = self._connect(), self._reading
            copy = self._copy(database, status) if reread or last is None else last.copy
            is_same = last and (last.copy.atlas, last.models) == (copy.atlas, status.models)
            if last and is_same and not last.scene.warnings:
                scene = replace(last.scene, read_at=copy.read_at)
            else:
                scene = self._scene(database, copy, status)
            self._reading = _Reading(copy, status.models, scene)
            work.set_result(None)
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            work.set_exception(error)

    def _copy(self, database: Database, status: Status) -> _Copy:
        """A graph that has not changed keeps its atlas, with all that was worked out from it."""
        began, read_at = time.monotonic(), datetime.now(UTC)
        graph, origin = read_source(None, database, self._config.select)
        last = self._reading.copy if self._reading else None
        if (
            last
            and last.counts == status[:2]
            and fingerprint(last.atlas.graph) == fingerprint(graph)
        ):
            atlas = last.atlas
        else:
            atlas = Atlas(graph, self._record_book(graph))
        ended = time.monotonic()
        return _Copy(atlas, origin, status[:2], read_at, ended, ended - began)

    def _record_book(self, graph: Graph) -> RecordBook:
        labels, merge = self._config.records, self._config.merge
        leaders(graph, merge)
        for label in labels or ():
            graph.nodes_of(label)
        proposed = propose_records(graph, self._config.roles) if labels is None else labels
        return RecordBook(graph, proposed, merge)

    def _scene(self, database: Database, copy: _Copy, status: Status) -> Scene:
        atlas = copy.atlas
        relations = atlas.graph.edges
        proposed = propose_roles({relation: len(edges) for relation, edges in relations.items()})
        roles = self._config.roles or [role for role in proposed if role.kind]
        warnings = [
            f"The role {role.name} names a path or label that this graph lacks. Check hetvec.toml."
            for role in roles
            if len(role_routes(atlas, role)) < len(role.paths)
            or role.label not in (None, *atlas.labels)
        ]
        records = _runs_on(database, copy, status)
        vectors, predictions, classes = None, [], []
        try:
            vectors = self._vectors(database, atlas, records, status)
        except HetvecError as error:
            warnings.append(f"The vectors cannot be read. {error}")
        for record in task_runs(records, status.published):
            try:
                if "relation" not in record.reports["task"]:
                    classes.append(Classes(atlas, record, open_run(record.id).table()))
                elif predicted_step(record).relation in relations:
                    predictions.append(Predictions(atlas, record, open_run(record.id).table()))
            except HetvecError as error:
                warnings.append(f"Predictions cannot be read. {error}")
        vectors = vectors if vectors and vectors.labels else None
        return Scene(atlas, copy.read_at, roles, vectors, predictions, warnings, classes)

    def _vectors(
        self, database: Database, atlas: Atlas, records: list[RunRecord], status: Status
    ) -> Vectors | None:
        """The published run's, or else the latest's. The store stays whole during a publish."""
        if live := live_vectors(status.published, self._config.write):
            assert live.run is not None
            try:
                return _stored_vectors(atlas, open_run(live.run))
            except RunError:
                return Vectors(atlas, published_embedding(database, live, atlas.graph), live.run)
        for run in (open_run(record.id) for record in records):
            if run.has("embedding"):
                return _stored_vectors(atlas, run)
        return None


def _stored_vectors(atlas: Atlas, run: Run) -> Vectors:
    method = run.record.method
    meaning = method in registry.names() and getattr(registry.lookup(method), "near_means", None)
    return Vectors(atlas, run.embedding(), run.id, meaning == "role")


def _runs_on(database: Database, copy: _Copy, status: Status) -> list[RunRecord]:
    """The runs that are live here, and the complete ones that learned from this graph."""
    live = {each.run for each in status.published}
    place = identify(database)
    sizes = {label: len(nodes) for label, nodes in copy.atlas.graph.nodes.items()}

    def learned_here(record: RunRecord) -> bool:
        # A folder with as many nodes under each of the same labels is what was loaded here.
        same_graph = record.source == copy.origin or record.counts.get("nodes") == sizes
        return record.status == "complete" and (record.database == place or same_graph)

    return [record for record in status.records if record.id in live or learned_here(record)]
