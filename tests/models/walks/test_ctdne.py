from datetime import date
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError
from hetvec.models.walks.corpus import END
from tests.graphs import make_graph
from tests.models.walks.methods import method

PAIRS = st.tuples(st.integers(0, 5), st.integers(0, 5)).map(lambda pair: tuple(sorted(pair)))


def with_columns(pairs, **columns):
    graph = make_graph({"N": 6}, {"N.R.N": pairs})
    for edges in graph.edges.values():
        edges.properties.update({name: pa.array(values) for name, values in columns.items()})
    return graph


def walks_of(graph, count=2000, **settings):
    walks = method("ctdne", walk_length=6, **settings).walks(graph).make(0, count)
    return [tuple(walk[walk != END].tolist()) for walk in walks]


@given(st.dictionaries(PAIRS, st.integers(-3, 3), min_size=1))
def test_walks_follow_edges_and_never_go_back_in_time(times):
    walks = walks_of(with_columns(list(times), time=list(times.values())), count=300)
    assert {walk[0] for walk in walks} == {node for pair in times for node in pair}
    for walk in set(walks):
        taken = [times[tuple(sorted(pair))] for pair in pairwise(walk)]
        assert taken and taken == sorted(taken)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"time": [2, 1], "year": [2000, 2000]}, {}),
        ({"year": [2001, 2000]}, {}),
        ({"since": [date(2020, 1, 2), date(2020, 1, 1)], "time": [1, 2]}, {"time": "since"}),
    ],
)
def test_a_path_is_walked_only_from_its_early_end(columns, settings):
    walks = walks_of(with_columns([(0, 1), (1, 2)], **columns), **settings)
    assert set(walks) == {(0, 1), (1, 0), (1, 2), (2, 1, 0)}


def test_first_edges_go_by_weight_and_sooner_ones_follow_more_often():
    graph = with_columns([(0, 1), (1, 2), (1, 3)], time=[1, 2, 3], w=[1, 1, 2])
    walks = walks_of(graph, 60_000, weight="w")
    firsts = np.bincount([sum(walk[:2]) for walk in walks])[[1, 3, 4]]
    np.testing.assert_allclose(firsts / len(walks), [0.25, 0.25, 0.5], atol=0.01)
    # Under a falling line, the second quarter of the weight has 5/16, and the last half 4/16.
    thirds = np.bincount([walk[2] for walk in walks if walk[0] == 0 and len(walk) > 2])[2:]
    np.testing.assert_allclose(thirds / thirds.sum(), [5 / 9, 4 / 9], atol=0.02)


def test_an_edge_takes_its_nodes_time_and_one_with_none_is_always_open():
    edges = {"A.WROTE.P": [(0, 0), (0, 1)], "A.IN.Lab": [(0, 0), (1, 0)]}
    graph = make_graph({"A": 2, "P": 2, "Lab": 1}, edges)
    graph.nodes["P"].properties["year"] = pa.array([2000, 2010])
    early, late, lab = 2, 3, 4
    walks = set(walks_of(graph))
    assert {(early, 0, late), (late, 0, lab, 1), (1, lab, 0, early)} <= walks
    assert not any(walk[0] == late and early in walk for walk in walks)


def test_the_shortest_walks_still_place_a_new_node():
    graph, fit = with_columns([(0, 1), (1, 2)], time=[1, 2]), method("ctdne", walk_length=2)
    new = np.arange(6) == 2
    assert len(fit.extend(graph, fit.embed(graph.subgraph({"N": ~new})), new)) == 1


@pytest.mark.parametrize("columns", [{}, {"time": ["noon"]}, {"time": [float("nan")]}])
def test_a_graph_without_times_is_refused(columns):
    with pytest.raises(InputError, match="use deepwalk"):
        method("ctdne").embed(with_columns([(0, 1)], **columns))
