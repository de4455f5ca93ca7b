"""The paths between two nodes, in words and as Cypher."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from hetvec.connectors.database.keys import key_values, label_test, stored_labels
from hetvec.connectors.database.quoting import literal, quote
from hetvec.models.paths.steps import Step
from hetvec.ui.data.atlas import Atlas, Node


class Reason(NamedTuple):
    """A path, its share of the weight of all that were found, and where its edges are from."""

    nodes: list[Node]
    steps: tuple[Step, ...]
    share: float
    origins: list[str]

    def claims(self) -> list[tuple[Node, str, Node]]:
        """Each edge the way that it points: subject, relation, object."""
        return [
            (near, step.relation.type, far) if step.forward else (far, step.relation.type, near)
            for near, step, far in zip(self.nodes, self.steps, self.nodes[1:], strict=False)
        ]


class Pattern(NamedTuple):
    """All the paths that follow the same steps."""

    steps: tuple[Step, ...]
    paths: int
    share: float


def reasons(atlas: Atlas, start: Node, end: Node, count: int) -> tuple[list[Reason], list[Pattern]]:
    """The heaviest paths, and every kind of path with its share, the heaviest first."""
    bundles = atlas.paths.bundles(start.label, start.row, end.label, end.row)
    whole = sum(float(bundle.weights.sum()) for bundle in bundles)
    patterns = [Pattern(x.steps, len(x.weights), float(x.weights.sum()) / whole) for x in bundles]
    paths = [path for bundle in bundles for path in bundle.heaviest(start.row, end.row, count)]
    found = []
    for path in sorted(paths, key=lambda path: -path.weight)[:count]:
        origins = [
            origin
            for row, step, other in zip(path.rows, path.steps, path.rows[1:], strict=False)
            for origin in atlas.origin_of(step, row, [other])
        ]
        nodes = list(map(atlas.at, path.labels, path.rows))
        found.append(Reason(nodes, path.steps, path.weight / whole, list(dict.fromkeys(origins))))
    return found, sorted(patterns, key=lambda pattern: -pattern.share)


def cypher(atlas: Atlas, found: Sequence[Reason]) -> str:
    """A query that returns these paths, with each node pinned by its key."""
    queries = []
    for reason in found:
        pattern = _node(atlas, reason.nodes[0], "n0")
        for at, (step, node) in enumerate(zip(reason.steps, reason.nodes[1:], strict=True), 1):
            edge = f"-[:{quote(step.relation.type)}]-"
            pattern += "\n  " + (f"{edge}>" if step.forward else f"<{edge}")
            pattern += _node(atlas, node, f"n{at}")
        queries.append(f"MATCH path = {pattern}\nRETURN path")
    return "\nUNION\n".join(queries)


def _node(atlas: Atlas, node: Node, variable: str) -> str:
    key = atlas.graph.nodes[node.label].key
    label = label_test(*stored_labels({node.label: atlas.graph.nodes[node.label]}))
    if not key.properties:
        return f"({variable}{label} WHERE elementId({variable}) = {literal(node.id)})"
    values = zip(key.properties, key_values(key, [node.id]), strict=True)
    return f"({label} {{{', '.join(f'{quote(name)}: {_value(x)}' for name, [x] in values)}}})"


def _value(value: Any) -> str:
    return f"date('{value}')" if isinstance(value, date) else literal(value)
