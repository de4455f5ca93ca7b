"""What `--classify` names: a property, or a relation whose other end holds the classes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.steps import Step
from hetvec.models.ranking import pair_matrix
from hetvec.tasks.records.joins import step_ends


@dataclass(frozen=True)
class Target:
    """The classified label, and its property or else the step to its classes."""

    label: str
    name: str
    step: Step | None = None

    def column(self, graph: Graph, absent: str | None = None) -> pa.Array:
        """Each node's class or null. A step gives ids, in lists if any node has several.

        `absent` is the class of the nodes that have no such edge.
        """
        if self.step is None:
            if absent is not None:
                raise InputError(
                    f"--absent-as goes with classes held as edges, and {self.label}.{self.name} is "
                    "a property. Give the nodes that value instead."
                )
            return graph.nodes[self.label].properties[self.name]
        ids, size = graph.nodes[self.step.end].ids, len(graph.nodes[self.label])
        pairs = np.column_stack(step_ends(graph, self.step))
        if absent is not None:
            lacking = np.setdiff1d(np.arange(size), pairs[:, 0])
            pairs = np.vstack([pairs, np.column_stack([lacking, np.full(len(lacking), len(ids))])])
            ids = pa.concat_arrays([ids, pa.array([absent], ids.type)])
        matrix = pair_matrix(pairs, (size, len(ids)))
        ids, sizes = ids.take(matrix.indices), np.diff(matrix.indptr)
        if sizes.max(initial=0) > 1:
            return pa.ListArray.from_arrays(matrix.indptr.astype(np.int32), ids)
        return ids.take(pa.array(matrix.indptr[:-1], mask=sizes == 0))

    def dealt_again(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """The graph with the classes shuffled among the nodes that have any."""
        nodes = graph.nodes[self.label]
        rows = np.arange(len(nodes), dtype=np.int32)
        if self.step is None:
            known = np.flatnonzero(nodes.properties[self.name].is_valid())
            rows[known] = rng.permutation(known)
            columns = {**nodes.properties, self.name: nodes.properties[self.name].take(rows)}
            return replace(
                graph, nodes={**graph.nodes, self.label: replace(nodes, properties=columns)}
            )
        edges = graph.edges[self.step.relation]
        known = np.unique(step_ends(graph, self.step)[0])
        rows[known] = rng.permutation(known)
        if self.step.forward:
            return graph.with_edges(self.step.relation, replace(edges, source=rows[edges.source]))
        return graph.with_edges(self.step.relation, replace(edges, target=rows[edges.target]))


def find_property(graph: Graph, name: str) -> tuple[str, str]:
    """Resolve `Label.property`, either of which may hold dots."""
    choices = _properties(graph)
    if name not in choices:
        raise InputError(unknown("Label.property", name, choices))
    return choices[name]


def find_target(graph: Graph, name: str) -> Target:
    """Resolve `Label.property`, or else `Label.TYPE` or `Label.ClassLabel` in either direction.

    A relation that is spelt as for links classifies its source, unless that is a small label.
    """
    properties = _properties(graph)
    if name in properties:
        return Target(*properties[name])
    steps = [Step(x, way) for x in graph.edges if x.source != x.target for way in (True, False)]
    found = [
        step
        for step in steps
        if name in (f"{step.start}.{step.relation.type}", f"{step.start}.{step.end}")
    ] or [step for step in steps if _is_usual(graph, step) and name in _spellings(step)]
    if not found:
        choices = [
            *properties,
            *(f"{x.start}.{x.relation.type}" for x in steps if _is_usual(graph, x)),
        ]
        raise InputError(unknown("Label.property or Label.TYPE", name, set(choices)))
    if len(found) > 1:
        names = ", ".join(str(step.relation) for step in found)
        raise InputError(f"{name!r} fits {len(found)} relations. Name one: {names}.")
    return Target(found[0].start, found[0].relation.type, found[0])


def spellings(relation: Relation) -> list[str]:
    """`[Source.]TYPE[.Target]`."""
    return [relation.type, ".".join(relation[:2]), ".".join(relation[1:]), str(relation)]


def _properties(graph: Graph) -> dict[str, tuple[str, str]]:
    return {
        f"{label}.{column}": (label, column)
        for label, nodes in graph.nodes.items()
        for column in nodes.properties
    }


def _is_usual(graph: Graph, step: Step) -> bool:
    sources, targets = (len(graph.nodes[label]) for label in step.relation[::2])
    return step.forward == (5 * sources >= targets)


def _spellings(step: Step) -> list[str]:
    own = Relation(step.start, step.relation.type, step.end)
    return [*spellings(step.relation), *spellings(own)]
