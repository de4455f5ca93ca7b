import numpy as np
import pyarrow as pa
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import filter_node_store_
from torch_geometric.nn import SAGEConv
from torch_geometric.transforms import ToUndirected

from hetvec.errors import InputError
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Graph, Key, Nodes, Relation
from tests.graphs import clinic

TREATS = Relation("Drug", "TREATS", "Disease")


def test_pyg_accepts_the_graph_and_leads_back_to_ids():
    graph = clinic()
    for nodes in graph.nodes.values():
        nodes.properties["size"] = pa.array(range(len(nodes)))
    data = graph.to_pyg().clone().to("cpu")

    assert data.validate()
    assert data[TREATS].edge_index[1].tolist() == graph.edges[TREATS].target.tolist()
    inputs = data["Drug"].x, data["Disease"].x
    assert SAGEConv((-1, -1), 4)(inputs, data[TREATS].edge_index).isfinite().all()

    part = data.subgraph({"Disease": torch.tensor([7, 3])})["Disease"]
    assert part.ids.take(part.n_id.numpy()).to_pylist() == ["disease7", "disease3"]
    assert part.classes.take(part.y.numpy()).to_pylist() == ["group 3", "group 3"]
    batch = HeteroData()["Drug"]
    filter_node_store_(data["Drug"], batch, torch.tensor([5]))
    assert batch.n_id.tolist() == [5]


def test_classes_are_no_input_and_long_text_stays_narrow():
    words = [f"w{row // 2} x{row // 2} y{row // 2}" for row in range(1000)]
    ids = pa.array(map(str, range(1000)))
    graph = Graph({"A": Nodes(ids, {"text": pa.array(words)}), "B": Nodes(ids, {"label": ids})}, {})

    data = graph.to_pyg()

    assert "x" not in data["B"]
    x = data["A"].x
    assert x.shape == (1000, 256)
    assert torch.equal(x[0], x[1])
    assert (x[::2][1:] @ x[0]).abs().mean() < 0.05 * x[0].square().sum()


def test_round_trip_keeps_ids_keys_edges_and_classes():
    graph = clinic()
    graph.nodes["Drug"] = Nodes(graph.nodes["Drug"].ids, key=Key(("code",), ("string",)))

    back = Graph.from_pyg(ToUndirected()(graph.to_pyg()))

    assert back.edges.keys() == graph.edges.keys()
    assert sum(back.dropped.values()) == graph.num_edges
    assert (back.matrix(TREATS) != graph.matrix(TREATS)).nnz == 0
    for label, nodes in graph.nodes.items():
        assert (back.nodes[label].ids, back.nodes[label].key) == (nodes.ids, nodes.key)
    assert back.nodes["Disease"].properties["label"] == graph.nodes["Disease"].properties["label"]


def test_plain_data_follows_the_conventions(tmp_path):
    data = Data(
        x=torch.eye(3, 2, dtype=torch.bfloat16),
        y=torch.tensor([[1], [-1], [0]]),
        edge_index=torch.tensor([[0, 2], [1, 1]]),
        edge_weight=torch.tensor([0.5, 2]),
        train_mask=torch.tensor([True, False, False]),
        test_mask=torch.tensor([False, False, True]),
        name=["a", "b", "c"],
    )

    graph = Graph.from_pyg(data)

    assert pa.table(graph.nodes["Node"].properties).to_pydict() == {
        "features": [[1, 0], [0, 1], [0, 0]],
        "label": ["1", None, "0"],
        "split": ["train", None, "test"],
        "name": ["a", "b", "c"],
    }
    edges = graph.edges["Node", "LINKED", "Node"]
    assert np.array_equal([edges.source, edges.target], data.edge_index)
    assert edges.properties["weight"].to_pylist() == [0.5, 2]
    write_graph(graph, tmp_path / "graph")


def test_flags_become_lists_of_classes():
    data = HeteroData()
    data["paper"].num_nodes = 2
    data["paper"].y = torch.tensor([[1.0, 0, 1], [0, 0, 0]])

    assert Graph.from_pyg(data).nodes["paper"].properties["labels"].to_pylist() == [["0", "2"], []]


def test_edge_beyond_the_nodes_is_refused():
    with pytest.raises(InputError, match="node 5, but there are 2"):
        Graph.from_pyg(Data(num_nodes=2, edge_index=torch.tensor([[0], [5]])))
