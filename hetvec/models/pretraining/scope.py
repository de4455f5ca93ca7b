"""The part of a graph to pre-train on: its earlier years, one field, or the other fields."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.features.conventions import times
from hetvec.graph.graph import Graph
from hetvec.graph.naming import find_node
from hetvec.models.training.inputs import has_edges


def earlier(graph: Graph, before: float) -> Graph:
    """Leave out the nodes and edges of time `before` or later."""
    node_times = {label: times(nodes.properties) for label, nodes in graph.nodes.items()}
    edge_times = {relation: times(edges.properties) for relation, edges in graph.edges.items()}
    if all(own is None for own in (*node_times.values(), *edge_times.values())):
        raise InputError("Nothing in this graph has a `year` or a `time`. Leave out --before.")
    edges = {
        relation: graph.edges[relation]
        if own is None
        else graph.edges[relation].where(~(own >= before))
        for relation, own in edge_times.items()
    }
    keep = {label: ~(own >= before) for label, own in node_times.items() if own is not None}
    return _without_orphans(replace(graph, edges=edges), keep, has_edges(graph))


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
