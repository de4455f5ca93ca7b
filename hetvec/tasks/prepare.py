"""From a stated task to its trial."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hetvec.graph.graph import Graph
from hetvec.tasks.graph_sets import class_trial, with_target_label
from hetvec.tasks.links import LinkTrial, find_relation
from hetvec.tasks.targets import find_target
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial


def prepare(graph: Graph, task: Task, seed: int = 0, candidates: pa.Table | None = None) -> Trial:
    """Split the graph for a task. `candidates` is the table that `task.candidates` names."""
    if task.classify is not None:
        return class_trial(graph, task, seed)
    return LinkTrial(graph, task, seed, candidates)


def shuffled(graph: Graph, task: Task, seed: int = 0) -> Graph:
    """A control on which no honest method beats the baseline.

    Classes are dealt out again among the nodes that have one. Edges swap targets, which keeps
    every node's degree.
    """
    rng = np.random.default_rng(seed)
    if task.classify is None:
        relation = find_relation(graph, task.link or "")
        edges = graph.edges[relation]
        return graph.with_edges(relation, replace(edges, target=rng.permutation(edges.target)))
    graph = with_target_label(graph, task.classify)
    return find_target(graph, task.classify).dealt_again(graph, rng)
