"""A node's panels: what the graph records about it, and apart from that what models infer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.flows.schema.roles import Kind, Role
from hetvec.graph.features.conventions import is_number, numbers
from hetvec.graph.graph import Relation
from hetvec.models.paths.steps import Step
from hetvec.tasks.records.joins import Route
from hetvec.ui.data.atlas import Atlas, Node, top
from hetvec.ui.data.inferred import Inferred, Predictions


class Recorded(NamedTuple):
    """A node that edges lead to. `via` is a node on the way, where they form a longer path."""

    node: Node
    relations: list[str]
    origins: list[str]
    via: Node | None


@dataclass(frozen=True, eq=False)
class Panel:
    """One role or relation of `node`. With a `stand_in` label it has no routes, only nearness."""

    atlas: Atlas
    node: Node
    nearness: np.ndarray
    title: str
    routes: Sequence[Route]
    kind: Kind | None = None
    stand_in: str | None = None
    predictions: Sequence[Predictions] = ()

    @property
    def total(self) -> int:
        return len(self._ranked)

    def recorded(self, count: int) -> list[Recorded]:
        """The best `count`: by the edges' number and weight, then the near and prominent."""
        shown = self._ranked[:count]
        rows = defaultdict(list)
        for edge in self._edges.filter(pc.is_in(self._edges["node"], pa.array(shown))).to_pylist():
            rows[edge["node"]].append(edge)
        return [
            Recorded(
                self.atlas.node(number),
                _distinct(edge["relation"] for edge in rows[number]),
                _distinct(edge["origin"] for edge in rows[number]),
                None if (via := rows[number][0]["via"]) < 0 else self.atlas.node(via),
            )
            for number in shown
        ]

    @cached_property
    def predicted(self) -> list[tuple[Predictions, list[Inferred]]]:
        found = [(model, model.of(self.node)) for model in self.predictions]
        return [(model, partners) for model, partners in found if partners]

    def table(self) -> pa.Table:
        """Every recorded edge in rank order, uncapped, and then every prediction."""
        ranks = pc.index_in(self._edges["node"], pa.array(self._ranked))
        edges = self._edges.take(pc.sort_indices(ranks))
        parts = [
            pa.table(self.atlas.columns(edges["node"].to_numpy()))
            .append_column("status", pa.repeat("recorded", len(edges)))
            .append_column("relation", edges["relation"])
            .append_column("origin", edges["origin"])
        ]
        for model, found in self.predicted:
            parts.append(
                inferred_table(self.atlas, found, "predicted")
                .append_column("run", pa.repeat(model.record.id, len(found)))
                .append_column("relation", pa.repeat(model.step.relation.type, len(found)))
            )
        return pa.concat_tables(parts, promote_options="default")

    @cached_property
    def _edges(self) -> pa.Table:
        return pa.concat_tables(_follow(self.atlas, self.node, route) for route in self.routes)

    @cached_property
    def _ranked(self) -> np.ndarray:
        if not self.routes:
            return np.zeros(0, np.int64)
        found, places = np.unique(self._edges["node"].to_numpy(), return_inverse=True)
        weights = np.bincount(places, self._edges["weight"].to_numpy())
        # Nearness alone puts the obscure first, and prominence alone the same few everywhere.
        prominence = self.atlas.prominence[found]
        return found[np.lexsort((-prominence, -self.nearness[found] * prominence, -weights))]


def node_panels(
    atlas: Atlas,
    node: Node,
    roles: Sequence[Role],
    nearness: np.ndarray,
    predictions: Sequence[Predictions] = (),
) -> list[Panel]:
    """The roles that apply to a node, and then each of its other relations under its own name.

    A path through records is no recorded fact, and has a panel of another kind.
    """

    def panel(title: str, routes: Sequence[Route], kind: Kind | None = None) -> Panel:
        models = [model for model in predictions if (model.step,) in routes]
        return Panel(atlas, node, nearness, title, routes, kind, predictions=models)

    panels = []
    for role in roles:
        if role.label in atlas.labels and role.label != node.label:
            panels.append(Panel(atlas, node, nearness, role.name, [], stand_in=role.label))
        elif routes := [
            route
            for route in role_routes(atlas, role)
            if route[0].start == node.label and not atlas.records.record_at(route)
        ]:
            panels.append(panel(role.name, routes, role.kind))
    taken = {route for each in panels for route in each.routes}
    relations = defaultdict(list)
    for step in atlas.steps_from(node.label):
        if (step,) not in taken:
            relations[step.relation.type, step.forward].append((step,))
    others = [
        panel(name if forward or (name, True) not in relations else f"{name}, incoming", routes)
        for (name, forward), routes in relations.items()
    ]
    panels += sorted(others, key=lambda each: -each.total)
    # That no cause is recorded is worth saying; that some other relation is absent is not.
    return [each for each in panels if each.kind or each.stand_in or each.total or each.predicted]


def role_routes(atlas: Atlas, role: Role) -> list[Route]:
    """Those of a role's paths that this graph has."""
    routes = [
        tuple(
            Step(Relation(*(hop if hop.forward else hop.reversed())[:3]), hop.forward)
            for hop in route
        )
        for route in role.routes
    ]
    return [route for route in routes if all(step.relation in atlas.graph.edges for step in route)]


def nearest(atlas: Atlas, nearness: np.ndarray, label: str, count: int) -> list[Inferred]:
    scores = nearness[atlas.graph.span(label)]
    return [Inferred(atlas.at(label, row), float(scores[row])) for row in top(scores, count)]


def inferred_table(
    atlas: Atlas, found: Sequence[Inferred], status: str, support: np.ndarray | None = None
) -> pa.Table:
    numbers = [each.node.number for each in found]
    columns = {
        **atlas.columns(numbers),
        "status": pa.array([status + ", weak" * each.weak for each in found], pa.string()),
        "score": pa.array([each.score for each in found], pa.float32()),
    }
    if support is not None and not np.isnan(support).all():
        columns["records"] = pa.array(support[numbers], from_pandas=True).cast(pa.int64())
    return pa.table(columns)


def _follow(atlas: Atlas, node: Node, route: Route) -> pa.Table:
    """A row for each last edge of the route, with one way that leads to it."""
    start, end = atlas.ends(route[0])
    edges = np.flatnonzero(start == node.row)
    origins, rows = atlas.origins(route[0], edges), end[edges]
    via = atlas.graph.offsets[route[0].end] + rows if route[1:] else np.full(len(rows), -1)
    for step in route[1:]:
        start, end = atlas.ends(step)
        places = np.full(len(atlas.graph.nodes[step.start]), -1, np.int32)
        places[rows] = np.arange(len(rows))
        edges = np.flatnonzero((places >= 0)[start])
        ways = places[start[edges]]
        before, after = origins.take(ways), atlas.origins(step, edges)
        both = pc.binary_join_element_wise(before, after, "; ")
        origins = pc.coalesce(pc.if_else(pc.equal(before, after), after, both), before, after)
        via, rows = via[ways], end[edges]
    weights = np.ones(len(rows))
    stated = atlas.graph.edges[route[-1].relation].properties.get("weight")
    if stated is not None and is_number(stated.type):
        weights = np.nan_to_num(numbers(stated.take(edges)), nan=1)
    reached = atlas.graph.offsets[route[-1].end] + rows.astype(np.int64)
    table = pa.table(
        {
            "node": reached,
            "via": via.astype(np.int64),
            "relation": pa.repeat(", ".join(step.relation.type for step in route), len(rows)),
            "origin": origins,
            "weight": weights,
        }
    )
    return table.filter(reached != node.number) if route[1:] else table


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
