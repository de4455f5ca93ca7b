"""The part of a graph to pre-train on: its earlier years, one field, or the other fields."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.features.conventions import time_name
from hetvec.graph.graph import Columns, Graph
from hetvec.graph.naming import find_node
from hetvec.models.training.inputs import has_edges
from hetvec.tasks.dates import Dates


def earlier(graph: Graph, before: float | date) -> Graph:
    """Leave out the nodes and edges of time `before` or later. Those with no time stay."""

    def early(columns: Columns) -> np.ndarray | None:
        if (name := time_name(columns)) is None:
            return None
        dates = Dates.of(name, columns[name])
        # Of a whole year, nobody can say what came before a day within it.
        moment = before.year if isinstance(before, date) and not dates.calendar else before
        return ~(dates.values >= dates.start_of(moment))

    nodes = {k: keep for k, x in graph.nodes.items() if (keep := early(x.properties)) is not None}
    edges = {
        relation: own.where(keep)
        for relation, own in graph.edges.items()
        if (keep := early(own.properties)) is not None
    }
    if not nodes and not edges:
        raise InputError("Nothing in this graph has a `year` or a `time`. Leave out --before.")
    return _without_orphans(replace(graph, edges={**graph.edges, **edges}), nodes, has_edges(graph))


def in_fields(graph: Graph, fields: Iterable[str], inside: bool) -> Graph:
    """Of the labels that join the nodes named in `fields`, keep those that do, or the rest."""
    members = {label: np.zeros(len(nodes), bool) for label, nodes in graph.nodes.items()}
    for name in fields:
        label, row = find_node(graph, name)
        for relation, edges in graph.edges.items():
            if relation.target == label != relation.source:
                members[relation.source][edges.source[edges.target == row]] = True
            if relation.source == label != relation.target:
                members[relation.target][edges.target[edges.source == row]] = True
    keep = {label: own == inside for label, own in members.items() if own.any()}
    if not keep:
        raise InputError("That field joins no node of another label. Name a venue or a topic.")
    return _without_orphans(graph, keep, has_edges(graph))


def _without_orphans(graph: Graph, keep: dict[str, np.ndarray], had_edges: np.ndarray) -> Graph:
    """A node of another label, such as a later paper's author, goes when its last edge does."""
    part = graph.subgraph(keep)
    joined = has_edges(part)
    others = (label for label in graph.nodes if label not in keep)
    return part.subgraph({x: joined[part.span(x)] | ~had_edges[graph.span(x)] for x in others})
