"""Graphs that several test modules use."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from hetvec.graph.folder import read_graph
from hetvec.graph.graph import Edges, Graph, Nodes, Relation

PUBLIC = Path(__file__).parents[2] / "shared" / "data"


def public_folder(name):
    if not (PUBLIC / name).is_dir():
        pytest.skip(f"the public graph {name} is not in ../shared/data")
    return PUBLIC / name


def public_graph(name):
    return read_graph(public_folder(name))


def make_graph(sizes, edges):
    """`sizes` is {label: count}; `edges` is {"A.TYPE.B": [(row, row), ...]}. Ids are a0, a1..."""
    nodes = {
        label: Nodes(pa.array([f"{label.lower()}{row}" for row in range(size)], pa.string()))
        for label, size in sizes.items()
    }
    return Graph(
        nodes,
        {
            Relation(*name.split(".")): Edges(*np.array(pairs, np.int32).reshape(-1, 2).T.copy())
            for name, pairs in edges.items()
        },
    )


def clinic(seed=0, diseases=120, groups=4):
    """Diseases, drugs and symptoms in planted groups: a node's group is its row modulo `groups`.

    Nine edges in ten stay in a group. Diseases have `name`, `year` and their group as `label`.
    """
    rng = np.random.default_rng(seed)
    sizes = {"Disease": diseases, "Drug": diseases // 2, "Symptom": diseases}

    def partners(label, each):
        disease = np.repeat(np.arange(diseases), each)
        stray = rng.random(len(disease)) < 0.1
        group = np.where(stray, rng.integers(groups, size=len(disease)), disease % groups)
        other = rng.integers(sizes[label] // groups, size=len(disease)) * groups + group
        return np.unique(np.column_stack([disease, other]), axis=0)

    graph = make_graph(
        sizes,
        {
            "Disease.HAS_SYMPTOM.Symptom": partners("Symptom", 6),
            "Drug.TREATS.Disease": partners("Drug", 4)[:, ::-1],
        },
    )
    for label, nodes in graph.nodes.items():
        nodes.properties["name"] = pa.array([f"{label} {row}" for row in range(len(nodes))])
    graph.nodes["Disease"].properties.update(
        label=pa.array([f"group {row % groups}" for row in range(diseases)]),
        year=pa.array(rng.integers(2000, 2020, diseases)),
    )
    return graph
