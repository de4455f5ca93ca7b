"""What hetvec itself wrote to a database, which must never come back as input."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from hetvec.connectors.database.connection import Database

PUBLICATION = "HetvecPublication"
NOW = "datetime.realtime().epochMillis"


def publication_nodes(database: Database) -> list[dict[str, Any]]:
    """Each one's properties, and as `busy` whether a publisher holds its lease."""
    query = f"MATCH (p:{PUBLICATION}) RETURN p {{.*, busy: coalesce(p.lease_until, 0) > {NOW}}}"
    return [stored for (stored,) in database.read(query)]


@dataclass(frozen=True)
class Ownership:
    labels_by_property: dict[str, set[str]]
    types: set[str]
    nodes: int

    @classmethod
    def read(cls, database: Database) -> Ownership:
        nodes = publication_nodes(database)
        owned = cls({}, set(), len(nodes))
        for stored in nodes:
            owned.types.update(stored.get("relationship_types", ()))
            for name in stored.get("properties", ()):
                owned.labels_by_property.setdefault(name, set()).update(stored.get("labels", ()))
        return owned

    def owns(self, name: str, labels: Collection[str]) -> bool:
        """Whether hetvec wrote this property on any of these labels."""
        return not self.labels_by_property.get(name, set()).isdisjoint(labels)
