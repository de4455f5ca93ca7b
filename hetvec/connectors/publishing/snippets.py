"""Vector queries to print, which run as they are pasted."""

from collections import Counter
from typing import Any

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.key_choice import is_own_name
from hetvec.connectors.database.keys import UNLABELLED, database_label, node_pattern
from hetvec.connectors.database.quoting import literal, quote
from hetvec.connectors.publishing.marks import nodes_of
from hetvec.connectors.publishing.nearest import candidates, live_vectors, question
from hetvec.connectors.publishing.record import Publication, index_name
from hetvec.graph.naming import name_property


def nearest_cypher(database: Database, name: str, element_id: str, label: str, k: int = 10) -> str:
    """The Cypher for the `k` nodes of `label` that are nearest to this one."""
    asked = question(database, name, [element_id], label)
    vector, target = f"q.{quote(name)}", f"n.{quote(asked.target)}"
    if stored := database_label(label):
        index = literal(index_name(stored, asked.target))
        search = [
            f"CALL db.index.vector.queryNodes({index}, {candidates(k)}, {vector})",
            "YIELD node AS n, score WHERE n <> q",
        ]
    else:
        # Nodes without a label can have no index.
        search = [
            "MATCH (:HetvecPublication {name: " + literal(name) + ", state: 'complete'})",
            f"{nodes_of(label)} {target} IS NOT NULL AND n <> q",
            f"WITH n, vector.similarity.cosine({target}, {vector}) AS score",
        ]
    return "\n".join(
        [
            _match(database, asked.live, element_id),
            *search,
            f"RETURN {_columns(database, asked.live, label)}, 2 * score - 1 AS cosine",
            f"ORDER BY cosine DESC LIMIT {k};",
        ]
    )


def example_queries(database: Database, name: str) -> list[str]:
    """For a well-connected node: the nearest of its own label, and of another."""
    live = live_vectors(database, name)
    label, *others = _by_interest(database, live)
    rows = database.read(
        f"""
        {nodes_of(label)} n.{quote(name)} IS NOT NULL
        WITH n LIMIT 1000 WITH n ORDER BY COUNT {{ (n)--() }} DESC LIMIT 1
        RETURN elementId(n), COLLECT {{ MATCH (n)--(m) WITH m LIMIT 1000
                                        UNWIND labels(m) AS label RETURN DISTINCT label }}
        """
    )
    return [
        nearest_cypher(database, name, element_id, target)
        for element_id, adjacent in rows
        for target in [label, *sorted(others, key=lambda other: other not in adjacent)[:1]]
    ]


def _by_interest(database: Database, live: Publication) -> list[str]:
    """The labels, first those whose nodes have names, and then those with most relationships."""
    degrees: Counter[str] = Counter()
    named: set[str] = set()
    for labels, names, degree in database.read(
        f"MATCH {node_pattern('n', *live.labels)} WHERE n.{quote(live.name)} IS NOT NULL "
        "RETURN labels(n), keys(n), sum(COUNT { (n)--() })"
    ):
        degrees.update(dict.fromkeys(labels or [UNLABELLED], degree))
        named.update(label for label in labels if any(is_own_name(label, x) for x in names))
    return sorted(live.labels, key=lambda label: (label not in named, -degrees[label]))


def _match(database: Database, live: Publication, element_id: str) -> str:
    """Find the node as `q`, by its key where it has one: element ids are reused."""
    ((labels, values),) = database.read(
        "MATCH (n) WHERE elementId(n) = $id RETURN labels(n), n {.*}", id=element_id
    )
    for label, key in live.keys.items():
        if label in labels and key and all(_is_plain(values.get(part)) for part in key):
            pairs = ", ".join(f"{quote(part)}: {literal(values[part])}" for part in key)
            return f"MATCH (q:{quote(label)} {{{pairs}}})"
    return f"MATCH (q) WHERE elementId(q) = {literal(element_id)}"


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int)


def _columns(database: Database, live: Publication, label: str) -> str:
    sample = database.read(
        f"{nodes_of(label)} n.{quote(live.name)} IS NOT NULL "
        "WITH n LIMIT 100 UNWIND keys(n) AS key RETURN collect(DISTINCT key)"
    )[0][0]
    key = live.keys.get(label, [])
    shown = dict.fromkeys(filter(None, [*key, name_property(sorted({*sample} - {live.name}))]))
    columns = [f"n.{quote(p)} AS {quote(p)}" if p != "cosine" else "n.cosine" for p in shown]
    return ", ".join(columns if key else ["elementId(n) AS element_id", *columns])
