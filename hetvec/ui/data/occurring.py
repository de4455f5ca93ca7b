"""A node's panels of what its records also name, and the nodes that fit several through records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hetvec.flows.schema.roles import Kind, Role
from hetvec.tasks.records.joins import Join
from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.panels import role_routes
from hetvec.ui.data.records import Occurrences

_MOST_LABELS = 6


class Occurring(NamedTuple):
    """A role that passes through records, or else all of one label that records join to `node`."""

    atlas: Atlas
    node: Node
    role: str | None
    kind: Kind | None
    found: Occurrences

    @property
    def title(self) -> str:
        return self.role or f"Occurs with {self.found.join.target}"

    @property
    def total(self) -> int:
        return len(self.found.rows)

    def listed(self, count: int) -> list[tuple[Node, dict[str, float]]]:
        join, rows, measures, _ = self.found
        return [
            (named(self.atlas, join, join.target, row), {x: measures[x][at] for x in measures})
            for at, row in enumerate(rows[:count])
        ]

    def shown(self, count: int) -> list[tuple[Node, dict[str, float]]]:
        """Of the best `count`, those that chance cannot explain, if a role's name claims more."""
        return [each for each in self.listed(count) if not self.role or each[1]["ratio_low"] > 1]

    def doubtful(self, count: int) -> list[tuple[Node, dict[str, float]]]:
        return [each for each in self.listed(count) if self.role and each[1]["ratio_low"] <= 1]

    def table(self) -> pa.Table:
        atlas, join = self.atlas, self.found.join
        columns = atlas.columns([self.node.number] * len(self.found.rows), "of_")
        columns |= atlas.columns(atlas.graph.offsets[join.target] + self.found.rows)
        columns["name"] = atlas.records.pairing(join).names(join.target, self.found.rows)
        status = pa.repeat(f"occurs with, in {join.through} records", len(self.found.rows))
        return pa.table({**columns, "status": status, **self.found.measures})


def named(atlas: Atlas, join: Join, label: str, row: int) -> Node:
    """The node, under the name of all that were merged with it."""
    node, pairing = atlas.at(label, row), atlas.records.pairing(join)
    if label not in pairing.merge:
        return node
    return node._replace(name=pairing.names(label, np.array([row]))[0].as_py().strip() or node.name)


def role_joins(atlas: Atlas, label: str, roles: Sequence[Role]) -> list[tuple[Role, Join]]:
    return [
        (role, join)
        for role in roles
        for join in atlas.records.joins_along(
            [route for route in role_routes(atlas, role) if route[0].start == label]
        )
    ]


def join_key(role: str | None, join: Join) -> str:
    """How an address names a join."""
    return f"{role} ({join.target}, {join.through})" if role else join.target


def joins_of(atlas: Atlas, label: str, roles: Sequence[Role]) -> dict[str, Join]:
    """Every join from a label, by `join_key`."""
    own = {join_key(role.name, join): join for role, join in role_joins(atlas, label, roles)}
    return atlas.records.joins_from(label) | own


def occurring_panels(
    atlas: Atlas, node: Node, roles: Sequence[Role], least: int
) -> list[Occurring]:
    book, own = atlas.records, role_joins(atlas, node.label, roles)
    panels = [
        Occurring(atlas, node, role.name, role.kind, book.occurrences(join, node.row, least))
        for role, join in own
    ]
    others = [x for x in book.joins_from(node.label).values() if all(x != y for _, y in own)]
    others.sort(key=lambda join: -len(atlas.graph.nodes[join.target]))
    for join in others[:_MOST_LABELS]:
        found = book.occurrences(join, node.row, least)
        panels += [Occurring(atlas, node, None, None, found)] * bool(len(found.rows) + found.hidden)
    return panels


def best_through_records(
    atlas: Atlas, chosen: Sequence[Node], label: str, least: int, count: int
) -> list[tuple[Node, list[tuple[Node, int]]]]:
    """A label's nodes, by their summed log ratios with the chosen ones, and the records of each."""
    book, size = atlas.records, len(atlas.graph.nodes[label])
    scores, counts = np.zeros(size), {}
    joins = {node: join for node in chosen if (join := book.joins_from(node.label).get(label))}
    for node, join in joins.items():
        _, rows, measures, _ = book.occurrences(join, node.row, max(least, 1))
        scores[rows] += np.log(np.maximum(measures["ratio"], 1))
        counts[node] = np.bincount(rows, measures["count"], size).astype(int)
    scores[[node.row for node in chosen if node.label == label]] = 0
    return [
        (
            named(atlas, next(iter(joins.values())), label, row),
            [(node, own[row]) for node, own in counts.items() if own[row]],
        )
        for row in top(np.where(scores > 0, scores, np.nan), count)
    ]
