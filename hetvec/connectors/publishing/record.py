"""The `HetvecPublication` node, which says what is live under a name and what that owns."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.ownership import publication_nodes
from hetvec.errors import PublishError

FORMAT = 1

Kind = Literal["vectors", "classes", "links"]


@dataclass(frozen=True)
class Publication:
    """What hetvec has written under one name.

    `run` is the last run that was written whole, and `pending_run` one that is being written or
    that broke off. `space` changes when the vectors cease to be comparable with those before,
    and is None in between. `keys` has each label's key properties. `busy` says that a publisher
    holds the lease.
    """

    name: str
    kind: Kind
    state: Literal["complete", "writing"] = "writing"
    run: str | None = None
    previous_run: str | None = None
    pending_run: str | None = None
    space: str | None = None
    published_at: datetime | None = None
    labels: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    relationship_types: tuple[str, ...] = ()
    keys: Mapping[str, list[str]] = field(default_factory=dict)
    dim: int | None = None
    has_context: bool = False
    query_end: str | None = None
    busy: bool = False

    @property
    def rollback_run(self) -> str | None:
        """The run before, or after a broken publish the last complete one."""
        return self.previous_run if self.state == "complete" else self.run

    @property
    def readable(self) -> bool:
        """Whether all that is in the database can be compared."""
        return self.space is not None

    def begin(self, new: Publication) -> Publication:
        """The record while `new` is written: it owns what either does, in case that breaks off."""
        return replace(
            self,
            state="writing",
            pending_run=new.run,
            labels=_union(self.labels, new.labels),
            properties=_union(self.properties, new.properties),
            indexes=_union(self.indexes, new.indexes),
            relationship_types=_union(self.relationship_types, new.relationship_types),
            keys={**self.keys, **new.keys},
        )

    def finish(self, new: Publication, space: str | None) -> Publication:
        """The record once `new` has replaced this."""
        previous = self.previous_run if new.run == self.run else self.run
        now = datetime.now(UTC)
        return replace(new, state="complete", previous_run=previous, space=space, published_at=now)

    def stored(self) -> dict[str, Any]:
        # A property cannot hold a map, and `busy` is worked out from the lease.
        return asdict(self) | {"keys": json.dumps(self.keys), "busy": None}


def publications(database: Database, name: str | None = None) -> list[Publication]:
    """Every publication in the database, in order of name, or only the one with this name."""
    # A node with no run is only a lease.
    stored = [x for x in publication_nodes(database) if x.keys() & {"run", "pending_run"}]
    found = [_parse(each) for each in stored if name in (None, each["name"])]
    return sorted(found, key=lambda each: each.name)


def publication(database: Database, name: str) -> Publication | None:
    return next(iter(publications(database, name)), None)


def record_of(database: Database, name: str, kind: Kind) -> Publication:
    """What a publish of this kind would replace; an empty record if the name is free."""
    live = publication(database, name) or Publication(name, kind)
    if live.kind != kind:
        raise PublishError(
            f"{name!r} holds published {live.kind}, not {kind}. Nothing was written. Choose "
            "another name, or remove that with `hetvec unpublish`."
        )
    return live


def context_property(name: str) -> str:
    return f"{name}_context"


def index_name(label: str, property_: str) -> str:
    """`hetvec_Disease_embedding`, or with a hash where that would be ambiguous or need quotes."""
    plain = f"hetvec_{label}_{property_}"
    if "_" not in label and plain.isidentifier():
        return plain
    legible = "".join(letter for letter in plain if f"_{letter}".isidentifier())
    return f"{legible}_{sha256(f'{len(label)} {plain}'.encode()).hexdigest()[:8]}"


def _parse(stored: Mapping[str, Any]) -> Publication:
    if stored.get("format", FORMAT) > FORMAT:
        raise PublishError(f"A newer hetvec published {stored['name']!r}. Upgrade hetvec.")
    values: dict[str, Any] = {}
    for name in (each.name for each in fields(Publication)):
        if (value := stored.get(name)) is not None:
            values[name] = tuple(value) if isinstance(value, list) else value
    values["keys"] = json.loads(values["keys"])
    if "published_at" in values:
        values["published_at"] = values["published_at"].to_native()
    return Publication(**values)


def _union(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))
