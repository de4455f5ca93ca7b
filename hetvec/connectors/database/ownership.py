"""What hetvec itself wrote to a database, which must never come back as input."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from hetvec.connectors.database.connection import Database

PUBLICATION = "HetvecPublication"


@dataclass(frozen=True)
class Ownership:
    labels_by_property: dict[str, set[str]]
    types: set[str]

    @classmethod
    def read(cls, database: Database) -> Ownership:
        owned = cls({}, set())
        for labels, properties, types in database.read(
            f"MATCH (p:{PUBLICATION}) RETURN p.labels, p.properties, p.relationship_types"
        ):
            owned.types.update(types or ())
            for name in properties or ():
                owned.labels_by_property.setdefault(name, set()).update(labels or ())
        return owned

    def owns(self, name: str, labels: Collection[str]) -> bool:
        """Whether hetvec wrote this property on any of these labels."""
        return not self.labels_by_property.get(name, set()).isdisjoint(labels)
