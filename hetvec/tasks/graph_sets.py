"""Graph classification: the classes belong to the nodes that stand for small graphs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.graph.graph import Graph, Nodes
from hetvec.graph.hashing import hash_column
from hetvec.graph.sets import (
    GRAPH_LABEL,
    GRAPH_PROPERTY,
    GraphSet,
    find_set,
    grouped_by,
    joined,
    with_graph_nodes,
)
from hetvec.graph.subtrees import shapes
from hetvec.models.sets.members import discrete
from hetvec.models.sets.problem import GraphProblem
from hetvec.tasks.classification import ClassTrial
from hetvec.tasks.restating import Property, restatements, without
from hetvec.tasks.splits import draws
from hetvec.tasks.targets import find_target
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial

_SCAFFOLD = "scaffold"
_FEWEST_GROUPS = 10


def class_trial(graph: Graph, task: Task, seed: int = 0) -> Trial:
    """The trial of small graphs if the task's label stands for some, and else that of nodes."""
    graph = with_target_label(graph, task.classify or "")
    target = find_target(graph, task.classify or "")
    graphs = None if target.step else find_set(graph, target.label)
    return GraphTrial(graph, graphs, task, seed) if graphs else ClassTrial(graph, task, seed)


def with_target_label(graph: Graph, target: str) -> Graph:
    """Give small graphs nodes of their own, if `target` is a property of theirs and they have none.

    `Graph.toxic` is a column of the table of graphs. `molecule.toxic` is what the nodes that share
    a value of the property `molecule` agree on.
    """
    if any(target.startswith(f"{label}.") for label in graph.nodes):
        return graph
    name = target.partition(".")[0]
    if graph.graphs is not None:
        graph = with_graph_nodes(graph)
        if name == GRAPH_PROPERTY:
            nodes = {name if k == GRAPH_LABEL else k: own for k, own in graph.nodes.items()}
            return replace(graph, nodes=nodes)
    if any(name in nodes.properties for nodes in graph.nodes.values()):
        return grouped_by(graph, name)
    return graph


class GraphTrial(ClassTrial):
    """Predict a property of whole graphs. A split may keep groups, such as scaffolds, together."""

    problem: GraphProblem

    def __init__(self, graph: Graph, graphs: GraphSet, task: Task, seed: int = 0) -> None:
        graph, graphs = joined(graph, graphs), replace(graphs, naming={})
        self._grouped_by = name = _group_property(graph.nodes[graphs.label], task)
        if name:
            graph = _with_groups_split(graph, graphs.label, name, task, seed)
            task = task.model_copy(update={"split": name})
        super().__init__(graph, task, seed)
        restating = self._restating_members(graphs)
        self.dropped += map(str, restating)
        self.graph, self.whole = (without(x, restating) for x in (self.graph, self.whole))
        held_out = np.concatenate([self.problem.validation, self._test])
        self.problem = GraphProblem(**vars(self.problem), graphs=graphs, held_out=held_out)

    def _restating_members(self, graphs: GraphSet) -> list[Property]:
        """The members' properties that carry their graph's class."""
        ids = self.whole.nodes[self.label].ids
        return [
            Property(label, name)
            for label, name, values in graphs.whole_graph_properties(self.whole)
            if restatements(
                Graph({self.label: Nodes(ids, {name: values})}, {}), self.label, self._targets
            )
        ]

    def _whole_problem(self) -> GraphProblem:
        whole: Any = super()._whole_problem()
        return replace(whole, held_out=self._known[:0])

    def _details(self) -> dict[str, Any]:
        graphs, count = self.problem.graphs, len(self.whole.nodes[self.label])
        members, owners = graphs.members(self.whole)
        shape = shapes(members, owners, count, lambda _, columns: discrete(columns))
        return {
            **super()._details(),
            "graphs": count,
            "grouped_by": self._grouped_by,
            "nodes_in_no_graph": self.whole.num_nodes - count - members.num_nodes,
            "tested_with_a_training_twin": int(
                np.isin(shape[self._test], shape[self.problem.train]).sum()
            ),
        }


def _group_property(graphs: Nodes, task: Task) -> str | None:
    """The property whose values the split must keep together, if there is one."""
    name = _SCAFFOLD if task.split == "auto" and "split" not in graphs.properties else task.split
    if name not in graphs.properties or str(task.classify).endswith(f".{name}"):
        return None
    return name if len(np.unique(hash_column(graphs.properties[name]))) >= _FEWEST_GROUPS else None


def _with_groups_split(graph: Graph, label: str, name: str, task: Task, seed: int) -> Graph:
    """Replace each value of the property by the part that its group falls in."""
    nodes = graph.nodes[label]
    # Graphs with no value, such as molecules without a ring, are a group too.
    keys, group, sizes = np.unique(
        hash_column(nodes.properties[name]), return_inverse=True, return_counts=True
    )
    # A group that would fill much of the test part trains, so that no one group decides the score.
    small = sizes <= max(task.test_share * len(nodes) / 8, np.median(sizes))
    draw = np.where(small, draws(keys, seed) * sizes[small].sum() / len(nodes), 1)[group]
    part = np.digitize(draw, [task.test_share, task.test_share + task.validation_share])
    parts = pa.array(["test", "val", "train"]).take(part)
    nodes = replace(nodes, properties={**nodes.properties, name: parts})
    return replace(graph, nodes={**graph.nodes, label: nodes})
