"""The nodes nearest to others, by published vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.keys import database_label
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.publishing.marks import Marks, nodes_of
from hetvec.connectors.publishing.record import (
    Publication,
    context_property,
    index_name,
    publication,
    publications,
)
from hetvec.errors import HetvecError, InputError, unknown
from hetvec.graph.embedding import unit_rows

_MOST_CANDIDATES = 10_000


class NoVectors(HetvecError):
    """Nothing is published under the name, it is being replaced, or the node has no vector."""


@dataclass(frozen=True)
class Neighbour:
    """A node with its properties, less any published vectors."""

    element_id: str
    properties: Mapping[str, Any]
    cosine: float


@dataclass(frozen=True)
class Question:
    """What to compare: a unit `vector` with the `target` property of other nodes."""

    live: Publication
    vector: np.ndarray
    target: str


def candidates(k: int) -> int:
    """How many nodes to ask an index for: it searches only as widely as it is asked to."""
    return max(1000, 4 * k)


def live_vectors(database: Database, name: str) -> Publication:
    """The vectors published as `name`, if they can be read now."""
    live = publication(database, name)
    if live is None or live.kind != "vectors":
        others = [p.name for p in publications(database) if p.kind == "vectors"]
        raise NoVectors(
            unknown("vector property", name, others)
            if others
            else f"No vectors are published. Run `hetvec embed metapath2vec --write {name}`."
        )
    if not live.readable:
        raise NoVectors(
            f"The vectors in {name!r} are being replaced. Try again in a moment."
            if live.busy
            else f"A publish of {name!r} broke off. Publish again, or run `hetvec rollback`."
        )
    return live


def question(database: Database, name: str, element_ids: Sequence[str], label: str) -> Question:
    """Within a label vectors meet vectors; across labels they meet contexts, if there are any."""
    live = live_vectors(database, name)
    if label not in live.labels:
        raise InputError(unknown(f"label with {name!r} vectors", label, live.labels))
    rows = database.read(
        f"UNWIND $ids AS id MATCH (n) WHERE elementId(n) = id "
        f"AND {Marks(name, 'vectors').ours(name)} RETURN n.{quote(name)}, labels(n)",
        ids=list(element_ids),
    )
    _still(database, live)
    vector = unit_rows(np.array([row[0] for row in rows])).sum(axis=0) if rows else np.zeros(1)
    if not vector.any():
        raise NoVectors(
            f"The node has no vector in {name!r}: it has no relationships, or is newer than the "
            "live run. `hetvec refresh` places new nodes."
        )
    stored = database_label(label)
    within = all(stored in labels if stored else not labels for _, labels in rows)
    target = context_property(name) if live.has_context and not within else name
    return Question(live, unit_rows(vector), target)


def nearest(
    database: Database,
    name: str,
    element_ids: Sequence[str],
    label: str,
    k: int = 10,
    *,
    where: Mapping[str, Any] | None = None,
    unlinked: bool = False,
) -> list[Neighbour]:
    """The `k` nodes of `label` nearest to a node, or to the mean of several, best first.

    `where` keeps nodes with these property values, and `unlinked` those that no recorded
    relationship joins to the given nodes. There are fewer than `k` only if fewer qualify.
    """
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    asked = question(database, name, element_ids, label)
    everything = publications(database)
    hidden = {value for p in everything if p.kind == "vectors" for value in p.properties}
    keep = f"""
        {Marks(name, "vectors").ours(asked.target)} AND NOT n IN given
        AND all(key IN keys($where) WHERE n[key] = $where[key])
        """
    if unlinked:
        keep += " AND none(q IN given WHERE EXISTS { (n)-[r]-(q) WHERE NOT type(r) IN $predicted })"
    given = "MATCH (q) WHERE elementId(q) IN $ids WITH collect(q) AS given"
    best = """
        ORDER BY score DESC, elementId(n) LIMIT $k
        RETURN elementId(n), [key IN keys(n) WHERE NOT key IN $hidden | [key, n[key]]], score
        """
    parameters = {
        "ids": list(element_ids),
        "vector": asked.vector,
        "k": k,
        "where": dict(where or {}),
        "hidden": list(hidden),
        "predicted": [type_ for p in everything for type_ in p.relationship_types],
    }
    rows = _from_index(
        database,
        f"""
        {given} CALL db.index.vector.queryNodes($index, $candidates, $vector) YIELD node AS n, score
        WHERE {keep} WITH n, score {best}
        """,
        index_name(database_label(label) or "", asked.target),
        parameters,
    )
    if rows is None:
        scan = f"""
            {given} {nodes_of(label)} {keep} AND size(n.{quote(asked.target)}) = size($vector)
            WITH n, vector.similarity.cosine(n.{quote(asked.target)}, $vector) AS score {best}
            """
        rows = database.read(scan, **parameters)
    _still(database, asked.live)
    return [Neighbour(id_, dict(pairs), 2 * score - 1) for id_, pairs, score in rows]


def _from_index(
    database: Database, query: str, index: str, parameters: dict[str, Any]
) -> list[Any] | None:
    """`k` rows, or None if the index is away or too few of its nodes pass the filter."""
    count = candidates(parameters["k"])
    while count <= _MOST_CANDIDATES:
        try:
            rows = database.read(query, index=index, candidates=count, **parameters)
        except QueryError:
            return None
        if len(rows) == parameters["k"]:
            return rows
        count *= 10
    return None


def _still(database: Database, before: Publication) -> None:
    """A scan sees each batch as it commits, so it counts only if the space has stayed the same."""
    if live_vectors(database, before.name).space != before.space:
        raise NoVectors(f"The vectors in {before.name!r} were replaced just now. Try again.")
