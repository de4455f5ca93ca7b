"""`explain`: the real paths between two nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hetvec.connectors.database.selection import Selection
from hetvec.errors import InputError
from hetvec.flows.source import GraphSource, read_source
from hetvec.graph.naming import find_node, node_names
from hetvec.models.paths.explain import PathFinder, TypedPath

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

Node = tuple[str, str, str]


@dataclass(frozen=True)
class ExplainedPath:
    """A path's nodes as (label, id, name), its steps such as `<-TREATS-`, and its weight."""

    nodes: list[Node]
    steps: list[str]
    weight: float

    def __str__(self) -> str:
        names = [name for _, _, name in self.nodes]
        rest = (f"{step} {name}" for step, name in zip(self.steps, names[1:], strict=True))
        return " ".join([names[0], *rest])


@dataclass(frozen=True)
class Explanation:
    """The heaviest paths, and for each metapath its number of paths and their summed weight."""

    start: Node
    end: Node
    paths: list[ExplainedPath]
    metapaths: dict[str, tuple[int, float]]


def explain(
    start: str,
    end: str,
    graph: GraphSource = None,
    *,
    top_k: int = 10,
    select: Selection | None = None,
    connection: Connection = None,
) -> Explanation:
    """List the paths of up to three steps between two nodes, each a name, an id or Label:id.

    They are weighted as the default ranker weighs them, so a path through a hub counts for little.
    """
    found, _ = read_source(graph, connection, select)
    first, last = find_node(found, start), find_node(found, end)
    if first == last:
        raise InputError(f"{start!r} and {end!r} are the same node. Name two different ones.")
    names = {label: node_names(nodes) for label, nodes in found.nodes.items()}

    def node(label: str, row: int) -> Node:
        return label, found.nodes[label].ids[row].as_py(), names[label][row].as_py()

    def explained(path: TypedPath) -> ExplainedPath:
        nodes = list(map(node, path.labels, path.rows))
        return ExplainedPath(nodes, [step.arrow for step in path.steps], path.weight)

    finder = PathFinder(found)
    bundles = sorted(finder.bundles(*first, *last), key=lambda bundle: -bundle.weights.sum())
    return Explanation(
        node(*first),
        node(*last),
        [explained(path) for path in finder.between(*first, *last, top_k)],
        {str(each): (len(each.weights), float(each.weights.sum())) for each in bundles},
    )
