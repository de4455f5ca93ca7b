"""What a database says of itself without a scan."""

from collections import defaultdict

from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.keys import UNLABELLED

Names = tuple[str, ...]


def names_in_use(database: Database) -> tuple[list[str], list[str]]:
    """The labels, with the type of nodes that have none, and the relationship types."""
    return [*_listed(database, "labels"), UNLABELLED], _listed(database, "relationshipTypes")


def property_names(database: Database) -> list[str]:
    return _listed(database, "propertyKeys")


def unique_constraints(database: Database) -> dict[str, list[Names]]:
    """By label, the sets of properties that the database keeps unique."""
    try:
        records = database.read(
            "SHOW CONSTRAINTS YIELD entityType, type, labelsOrTypes, properties "
            "WHERE entityType = 'NODE' AND (type CONTAINS 'UNIQUE' OR type ENDS WITH 'KEY') "
            "RETURN labelsOrTypes[0], properties"
        )
    except QueryError as error:
        if not error.code.endswith("Forbidden"):
            raise
        records = []  # A read-only role may not list them. Keys are checked on the data anyway.
    constraints = defaultdict(list)
    for label, properties in records:
        constraints[label].append(tuple(properties))
    return dict(constraints)


def _listed(database: Database, procedure: str) -> list[str]:
    return [name for (name,) in database.read(f"CALL db.{procedure}()")]
