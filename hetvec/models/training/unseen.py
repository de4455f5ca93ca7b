"""What a pre-trained encoder must not have seen, if a score from it is to be honest."""

from dataclasses import replace

import numpy as np

from hetvec.graph.graph import Graph, Relation
from hetvec.models.base import ClassProblem, LinkProblem


def permitted(
    seen: Graph, graph: Graph, problem: ClassProblem | LinkProblem
) -> tuple[Graph, list[str]]:
    """What of the pre-training graph `seen` a fit on `graph` may use, and what had to go.

    For classes that is all but the target and its restatements. For held-out links the encoder
    may know nothing about this graph's nodes that this graph does not hold.
    """
    if isinstance(problem, LinkProblem) and not problem.evaluating:
        return seen, []
    removed, nodes, edges = [], dict(seen.nodes), dict(seen.edges)
    for label in sorted(seen.nodes.keys() & graph.nodes.keys()):
        columns = dict(seen.nodes[label].properties)
        for name in _forbidden_properties(graph, problem, label, set(columns)):
            del columns[name]
            removed.append(f"{label}.{name}")
        nodes[label] = replace(nodes[label], properties=columns)
    for relation, own in seen.edges.items():
        if relation in graph.edges:
            held = graph.edges[relation].properties
            removed += [f"{relation}.{name}" for name in own.properties if name not in held]
            columns = {name: x for name, x in own.properties.items() if name in held}
            edges[relation] = own = replace(own, properties=columns)
        if isinstance(problem, LinkProblem):
            forbidden = _absent(seen, graph, relation)
        else:
            forbidden = np.full(len(own), relation in problem.hidden)
        if forbidden.any():
            edges[relation] = own.where(~forbidden)
            removed.append(f"{forbidden.sum():,} edges of {relation}")
    return Graph(nodes, edges), removed


def _forbidden_properties(
    graph: Graph, problem: ClassProblem | LinkProblem, label: str, names: set[str]
) -> list[str]:
    if isinstance(problem, LinkProblem):
        return sorted(names - graph.nodes[label].properties.keys())
    return sorted(name for name in names if label == problem.label and name in problem.hidden)


def _absent(seen: Graph, graph: Graph, relation: Relation) -> np.ndarray:
    """Which of the seen edges join two nodes of `graph` that the relation does not join there."""
    edges = seen.edges[relation]
    if not {relation.source, relation.target} <= graph.nodes.keys():
        return np.zeros(len(edges), bool)
    source, target = (
        graph.nodes[label].rows_of(seen.nodes[label].ids)[rows].astype(np.int64)
        for label, rows in ((relation.source, edges.source), (relation.target, edges.target))
    )
    shared = (source >= 0) & (target >= 0)
    if relation not in graph.edges:
        return shared
    held = graph.edges[relation]
    return shared & ~np.isin(
        source << 32 | target, held.source.astype(np.int64) << 32 | held.target
    )
