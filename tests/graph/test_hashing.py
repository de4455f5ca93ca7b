from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.graph.graph import Edges, Graph, Key, Relation
from hetvec.graph.hashing import fingerprint, hash_column
from tests.graphs import clinic, make_graph

TREATS = Relation("Drug", "TREATS", "Disease")
INTEGERS = st.integers(-3, 3)
KINDS = [
    (pa.string(), st.text("aé\0", max_size=3)),
    (pa.int64(), INTEGERS),
    (pa.bool_(), st.booleans()),
    (pa.float32(), st.sampled_from([0.0, 0.5, -2.0])),
    (pa.date32(), st.sampled_from([date(1970, 1, 1), date(2020, 2, 2)])),
    (pa.list_(pa.int32()), st.lists(st.none() | INTEGERS, max_size=3)),
    (pa.list_(pa.int32(), 2), st.lists(INTEGERS, min_size=2, max_size=2)),
    (
        pa.struct({"x": pa.int8(), "y": pa.int8()}),
        st.fixed_dictionaries({"x": INTEGERS, "y": INTEGERS}),
    ),
]


@pytest.mark.parametrize(("kind", "values"), KINDS, ids=[str(kind) for kind, _ in KINDS])
@given(data=st.data())
def test_hashes_are_equal_exactly_when_values_are(kind, values, data):
    items = data.draw(st.lists(st.none() | values, min_size=1, max_size=12))
    hashes = hash_column(pa.array(items[:1] + items, kind).slice(1))
    assert [[a == b for a in hashes] for b in hashes] == [[a == b for a in items] for b in items]


def test_a_value_hashes_the_same_in_any_block_and_encoding():
    words = pa.array([f"word {number}" for number in range(50_000)])
    hashes = hash_column(words)
    assert len(set(hashes)) == len(words)
    assert hash_column(pa.array(["word 49999"], pa.large_string()))[0] == hashes[-1]
    assert np.array_equal(hash_column(words.dictionary_encode()), hashes)
    for value, narrow in [(-3, pa.int8()), (0.5, pa.float32())]:
        assert hash_column(pa.array([value], narrow)) == hash_column(pa.array([value]))


def test_the_fingerprint_ignores_order():
    graph, rng = clinic(), np.random.default_rng(0)
    order = {label: rng.permutation(len(nodes)) for label, nodes in graph.nodes.items()}
    nodes = {label: graph.nodes[label].take(order[label]) for label in reversed(graph.nodes)}
    edges = {
        relation: Edges(
            np.argsort(order[relation.source])[old.source][::-1],
            np.argsort(order[relation.target])[old.target][::-1],
        )
        for relation, old in reversed(graph.edges.items())
    }
    assert fingerprint(Graph(nodes, edges)) == fingerprint(graph)


def test_the_fingerprint_sees_changes_that_keep_every_count_and_degree():
    def graph(pairs=((0, 0), (1, 1)), names=("x", "y"), weights=(1, 2), key=None):
        made = make_graph({"Drug": 2, "Disease": 2}, {str(TREATS): pairs})
        drugs = replace(made.nodes["Drug"], properties={"name": pa.array(names)}, key=key or Key())
        edges = replace(made.edges[TREATS], properties={"weight": pa.array(weights)})
        return Graph({**made.nodes, "Drug": drugs}, {TREATS: edges})

    variants = [
        graph(),
        graph(pairs=((0, 1), (1, 0))),
        graph(names=("y", "x")),
        graph(weights=(2, 1)),
        graph(key=Key(("code",))),
    ]
    assert len({fingerprint(variant) for variant in variants}) == len(variants)
