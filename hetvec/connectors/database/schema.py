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
        records = database.read("SHOW CONSTRAINTS")
    except QueryError as error:
        if not error.code.endswith("Forbidden"):
            raise
        records = []  # A read-only role may not list them. Keys are checked on the data anyway.
    constraints = defaultdict(list)
    for each in records:
        if each["entityType"] == "NODE" and ("UNIQUE" in each["type"] or "KEY" in each["type"]):
            constraints[each["labelsOrTypes"][0]].append(tuple(each["properties"]))
    return dict(constraints)


def _listed(database: Database, procedure: str) -> list[str]:
    return [name for (name,) in database.read(f"CALL db.{procedure}()")]
