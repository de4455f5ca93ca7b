"""Publishing an embedding, so that no reader compares vectors from unrelated spaces."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from neo4j.vector import Vector

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.keys import database_label, stored_labels
from hetvec.connectors.database.scan import open_scanner
from hetvec.connectors.publishing.batches import BATCH_ROWS
from hetvec.connectors.publishing.indexes import (
    MAX_DIM,
    VectorIndex,
    build_indexes,
    drop_indexes,
    refuse_foreign_indexes,
    vector_indexes,
)
from hetvec.connectors.publishing.lease import Lease, leased
from hetvec.connectors.publishing.marks import Marks, check_name, refuse_foreign_values
from hetvec.connectors.publishing.nodes import (
    count_left_out,
    find_targets,
    refuse_nothing,
    write_values,
)
from hetvec.connectors.publishing.patience import persist
from hetvec.connectors.publishing.record import Publication, record_of
from hetvec.connectors.publishing.removal import find_published, remove_stale, withdraw
from hetvec.connectors.publishing.result import Published
from hetvec.errors import PublishError
from hetvec.graph.embedding import Embedding, LabelVectors

_BATCH_NUMBERS = 2**18


def check_publishable(database: Database, name: str, labels: Collection[str]) -> None:
    """Refuse a name that is the user's on these labels. Reads only, so it can precede training."""
    _refuse_clashes(database, Marks(name, "vectors", 1), labels, labels)


def publish_vectors(
    database: Database,
    embedding: Embedding,
    name: str,
    run: str,
    *,
    same_space_as: str | None = None,
    dry_run: bool = False,
) -> Published:
    """Make `embedding` what the property `name` holds, with a vector index for each label.

    `same_space_as` is a run whose vectors the caller has found comparable with these. If that run
    is still live they are written in place, with the indexes online. Otherwise each phase is
    finished on all labels before the next: drop the indexes, clear, write, index.
    """
    job = _Job(database, embedding, name, run, dry_run, whole=True)
    result = job.result
    if dry_run:
        result.in_place = job.fits(record_of(database, name, "vectors"), same_space_as)
        result.removed = count_left_out(find_published(job.scanner, name, "vectors"), job.targets)
        return job.rehearsed()
    with leased(database, name, "vectors") as lease:
        live = lease.record()
        writing = live.begin(job.record)
        result.in_place = job.fits(live, same_space_as)
        if result.in_place:
            lease.save(writing)
            job.write(lease)
            with result.timing("clear"):
                result.removed = len(remove_stale(lease, job.scanner))
            with result.timing("drop"):
                drop_indexes(lease, set(live.indexes) - set(job.record.indexes))
        else:
            with result.timing("drop"):
                withdraw(lease, live, writing)
            with result.timing("clear"):
                result.removed = count_left_out(remove_stale(lease, job.scanner), job.targets)
            job.write(lease)
        job.index(lease)
        space = live.space if result.in_place else str(lease.token)
        lease.save(live.finish(job.record, space))
    return result


def update_vectors(
    database: Database,
    embedding: Embedding,
    name: str,
    run: str,
    *,
    same_space_as: str,
    dry_run: bool = False,
) -> Published:
    """Add or replace a few vectors of the live run `same_space_as`, which then becomes `run`."""
    job = _Job(database, embedding, name, run, dry_run, whole=False)
    job.result.in_place = True

    def extendable(live: Publication) -> Publication:
        if live.state != "complete" or not job.fits(live, same_space_as):
            raise PublishError(
                f"These vectors extend run {same_space_as}, but {name!r} now holds another run or "
                "a broken publish. Nothing was written. Refresh again, or publish a full run."
            )
        return live

    if dry_run:
        extendable(record_of(database, name, "vectors"))
        return job.rehearsed()
    with leased(database, name, "vectors") as lease:
        live = extendable(lease.record())
        writing = live.begin(job.record)
        lease.save(writing)
        job.write(lease)
        job.index(lease)
        lease.save(live.finish(replace(writing, run=run, pending_run=None), live.space))
    return job.result


class _Job:
    """One embedding on its way: checked and matched with its nodes before anything is written."""

    def __init__(
        self,
        database: Database,
        embedding: Embedding,
        name: str,
        run: str,
        dry_run: bool,
        whole: bool,
    ) -> None:
        self.database, self.scanner, self.embedding = database, open_scanner(database), embedding
        self.result = Published(name, "vectors", run, dry_run, offered=len(embedding))
        refuse_nothing(len(embedding), self.result)
        if embedding.dim > MAX_DIM:
            raise PublishError(
                f"Neo4j indexes at most {MAX_DIM:,} dimensions, and these vectors have "
                f"{embedding.dim:,}. Nothing was written. Choose a smaller dim."
            )
        has_context = all(part.context is not None for part in embedding.labels.values())
        self.marks = Marks(name, "vectors", 2 if has_context else 1)
        with self.result.timing("check"):
            # A few rows must not cost a scan of their labels. Each write checks its own node.
            known = () if whole else record_of(database, name, "vectors").labels
            offered = stored_labels({k: part.nodes for k, part in embedding.labels.items()})
            unchecked = [label for label in offered if label not in known]
            _refuse_clashes(database, self.marks, offered, unchecked)
        with self.result.timing("locate"):
            wanted = {k: (part.nodes, self._usable(part)) for k, part in embedding.labels.items()}
            self.targets = find_targets(self.scanner, wanted, self.result)
        keys = {
            label: list(targets.located.nodes.key.properties)
            for targets in self.targets
            for label in targets.located.labels
        }
        labels = tuple(keys)
        self.indexes = _indexes(self.marks, labels, embedding.dim)
        self.result.indexes = [index.name() for index in self.indexes]
        self.record = Publication(
            name,
            "vectors",
            run=run,
            labels=labels,
            properties=self.marks.properties,
            indexes=tuple(self.result.indexes),
            keys=keys,
            dim=embedding.dim,
            has_context=has_context,
        )

    def fits(self, live: Publication, same_space_as: str | None) -> bool:
        """Whether these vectors may stand beside the live ones, in the indexes that are there."""
        return (
            live.readable
            and same_space_as == live.run
            and (live.dim, live.has_context) == (self.record.dim, self.record.has_context)
            and all(
                index.dim == live.dim and state != "FAILED"
                for name, (index, state) in vector_indexes(self.database).items()
                if name in self.record.indexes
            )
        )

    def rehearsed(self) -> Published:
        self.result.written = sum(map(len, self.targets))
        return self.result

    def write(self, lease: Lease) -> None:
        as_vectors = persist(self.database.takes_vectors)

        def columns(label: str, rows: np.ndarray) -> list[list[Any]]:
            tables = (table[rows] for table in self._tables(self.embedding.labels[label]))
            return [_as_vectors(table) if as_vectors else table.tolist() for table in tables]

        largest = min(BATCH_ROWS, _BATCH_NUMBERS // (self.marks.count * self.embedding.dim))
        with self.result.timing("write"):
            write_values(lease, self.marks, self.targets, columns, self.result, largest)

    def index(self, lease: Lease) -> None:
        with self.result.timing("index"):
            build_indexes(lease, self.indexes)

    def _tables(self, part: LabelVectors) -> list[np.ndarray]:
        tables = [part.vectors] if part.context is None else [part.vectors, part.context]
        return tables[: self.marks.count]

    def _usable(self, part: LabelVectors) -> np.ndarray:
        usable = np.logical_and.reduce([_has_direction(table) for table in self._tables(part)])
        self.result.skip("the vector is zero or not finite", int(np.sum(~usable)))
        return np.flatnonzero(usable)


def _as_vectors(table: np.ndarray) -> list[Vector]:
    """The server reads these several times as fast as lists, and stores the same 32-bit floats."""
    return [Vector(row.tobytes(), "f32", byteorder="big") for row in table.astype(">f4")]


def _has_direction(table: np.ndarray) -> np.ndarray:
    """Neo4j stores a zero vector, leaves it out of the index, and fails on it in a scan."""
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", table, table).astype(np.float32)
    return np.isfinite(squares) & (squares >= np.finfo(np.float32).tiny)


def _indexes(marks: Marks, labels: Iterable[str], dim: int) -> list[VectorIndex]:
    stored = filter(None, map(database_label, labels))
    return [VectorIndex(label, value, dim) for label in stored for value in marks.values]


def _refuse_clashes(
    database: Database, marks: Marks, labels: Iterable[str], scanned: Collection[str]
) -> None:
    check_name(marks.name)
    record_of(database, marks.name, "vectors")
    refuse_foreign_values(database, marks, scanned)
    refuse_foreign_indexes(database, _indexes(marks, labels, 0))
