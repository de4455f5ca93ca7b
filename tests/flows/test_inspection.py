"""`inspect` and `init` on graph folders."""

from datetime import date
from pathlib import Path

import pyarrow as pa

import hetvec
from tests.graphs import make_graph

SHOP = make_graph(
    {"Customer": 2, "Order": 3, "Product": 3},
    {
        "Customer.PLACED.Order": [(0, 0), (0, 1), (1, 2)],
        "Order.HOLDS.Product": [(0, 0), (0, 1), (1, 1), (2, 1), (2, 2)],
    },
)


def test_types_are_named_in_plain_words():
    graph = make_graph({"A": 2}, {})
    values = {"day": date(2020, 1, 1), "flag": True, "size": 1, "tags": ["x"], "share": 0.5}
    graph.nodes["A"].properties.update({name: pa.array([x, None]) for name, x in values.items()})
    [label] = hetvec.inspect(graph).labels
    types = [each.type for each in label.properties]
    assert types == ["date", "boolean", "integer", "list of text", "float"]


def test_init_proposes_no_link_that_every_node_has_just_one_of():
    hetvec.write_graph(SHOP, "shop")
    hetvec.init(graph="shop")
    assert '# link = "Order.HOLDS.Product"' in Path("hetvec.toml").read_text()
