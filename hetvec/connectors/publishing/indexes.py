"""The vector indexes of a publication."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.patience import persist
from hetvec.connectors.publishing.record import index_name
from hetvec.errors import PublishError
from hetvec.progress import progress

MAX_DIM = 4096

# Quantisation, which is on by default, loses neighbours. Releases name its switch differently.
_UNQUANTISED = ("`vector.quantization.type`: 'none'", "`vector.quantization.enabled`: false")


@dataclass(frozen=True)
class VectorIndex:
    label: str
    property: str
    dim: int

    def name(self) -> str:
        return index_name(self.label, self.property)


def vector_indexes(database: Database) -> dict[str, tuple[VectorIndex, str]]:
    """Each vector index on one label's nodes, and its state, by name."""
    rows = persist(
        lambda: database.read(
            """
            SHOW VECTOR INDEXES YIELD name, entityType, labelsOrTypes, properties, options, state
            WHERE entityType = 'NODE' AND size(labelsOrTypes) = 1 AND size(properties) = 1
            RETURN name, state, labelsOrTypes[0], properties[0],
                   options.indexConfig.`vector.dimensions`
            """
        )
    )
    return {name: (VectorIndex(*shape), state) for name, state, *shape in rows}


def refuse_foreign_indexes(database: Database, wanted: Iterable[VectorIndex]) -> None:
    """Creating ours would silently do nothing where the user's has its name or its place."""
    existing = vector_indexes(database)
    for ours in wanted:
        for name, (index, _) in existing.items():
            same_place = (index.label, index.property) == (ours.label, ours.property)
            if same_place != (name == ours.name()):
                raise PublishError(
                    f"The vector index {name!r} on {index.label}.{index.property} is not "
                    "hetvec's. Nothing was written. Drop it, or choose another name with --write."
                )


def drop_indexes(lease: Lease, names: Collection[str]) -> None:
    # One a transaction: holding one label while waiting for another could deadlock a reader.
    for name, (index, _) in vector_indexes(lease.database).items():
        if name in names:
            lease.change_schema(f"DROP INDEX {quote(name)} IF EXISTS", index.label)


def build_indexes(lease: Lease, wanted: Collection[VectorIndex]) -> None:
    """Create those that are missing, and wait until all are online."""
    existing = vector_indexes(lease.database)
    _create(lease, [index for index in wanted if index.name() not in existing])
    waiting, pause = {index.name() for index in wanted}, 0.01
    with progress("Building vector indexes", len(waiting)) as advance:
        while True:
            states = {name: state for name, (_, state) in vector_indexes(lease.database).items()}
            for name in sorted(waiting):
                if states.get(name) == "ONLINE":
                    waiting.remove(name)
                    advance(1)
                elif states.get(name) != "POPULATING":
                    raise PublishError(
                        f"The vector index {name!r} failed or was dropped while Neo4j built it. "
                        "SHOW INDEXES YIELD name, failureMessage says why. Then publish again."
                    )
            if not waiting:
                return
            time.sleep(pause)
            pause = min(1.5 * pause, 0.25)


def _create(lease: Lease, indexes: list[VectorIndex]) -> None:
    for option in _UNQUANTISED:
        try:
            for index in indexes:
                lease.change_schema(
                    f"""
                    CREATE VECTOR INDEX {quote(index.name())} IF NOT EXISTS
                    FOR (n:{quote(index.label)}) ON n.{quote(index.property)}
                    OPTIONS {{indexConfig: {{`vector.dimensions`: {index.dim},
                        `vector.similarity_function`: 'cosine', {option}}}}}
                    """,
                    index.label,
                )
            return
        except QueryError as error:
            if option == _UNQUANTISED[-1] or "quantization" not in str(error):
                raise
