"""Explanations against a plain depth-first search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.models.paths import explain
from hetvec.models.paths.explain import PathFinder
from tests.graphs import make_graph
from tests.models.paths.oracle import GRAPHS, NODES, walks


@given(GRAPHS, NODES, NODES)
def test_the_paths_are_all_those_that_revisit_no_node(graph, start, end):
    expected = {
        (steps, tuple(row for _, row in nodes)): weight
        for steps, nodes, weight in walks(graph, start)
        if nodes[-1] == end and len(set(nodes)) == len(nodes)
    }
    found = PathFinder(graph).between(*start, *end, 10_000)
    assert {(path.steps, path.rows): path.weight for path in found} == pytest.approx(expected)
    assert len(found) == len(expected)


@given(GRAPHS, NODES, NODES, st.integers(1, 4))
def test_the_first_few_are_the_heaviest(graph, start, end, k):
    finder = PathFinder(graph)
    every = sorted((path.weight for path in finder.between(*start, *end, 10_000)), reverse=True)
    assert [path.weight for path in finder.between(*start, *end, k)] == every[:k]


def test_between_hubs_the_heavy_paths_are_read_first(monkeypatch):
    crowd = np.arange(1, 40)
    graph = make_graph(
        {"Start": 1, "A": 40, "B": 40, "End": 1},
        {
            "Start.X.A": [(0, row) for row in range(40)],
            "A.Y.B": [(0, 0), *((a, b) for a in crowd for b in crowd)],
            "B.Z.End": [(row, 0) for row in range(40)],
        },
    )
    monkeypatch.setattr(explain, "_MOST_EDGES", 100)
    found = PathFinder(graph).between("Start", 0, "End", 0, 10_000)
    assert found[0].rows == (0, 0, 0, 0) and len(found) < 200
