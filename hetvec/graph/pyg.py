"""To and from PyTorch Geometric."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.sparse import csr_array, issparse
from torch_geometric.data import Data, HeteroData

from hetvec.errors import InputError
from hetvec.graph.features.conventions import is_list, is_number, is_string, numbers, times
from hetvec.graph.features.encoder import FeatureEncoder, check_properties
from hetvec.graph.graph import DEFAULT_LABEL, DEFAULT_TYPE, Edges, Graph, Key, Nodes, Relation
from hetvec.graph.tables import column_of, numbered_ids

_SPLITS = ("train", "val", "test")
_FOLDED_WIDTH = 256
_PROPERTY_NAMES = {
    "x": "features",
    "edge_attr": "features",
    "edge_weight": "weight",
    "edge_time": "time",
    "edge_year": "year",
    "y": "label",
}


def to_pyg(
    graph: Graph, include: Collection[str] = (), exclude: Collection[str] = ()
) -> HeteroData:
    """One node type per label and one edge type per relation, with no reverse edges added.

    `x` holds the properties that hetvec's own methods would read, which `include` and `exclude`
    change. The conventional columns become `y` with `classes`, the three masks, `time`,
    `edge_weight` and `edge_time`. In any subgraph or batch, `store.ids.take(store.n_id.numpy())`
    gives the nodes' ids, and `store.key` says which properties hold them in the database.
    """
    check_properties(graph, [*include, *exclude])
    encoder = FeatureEncoder.fit(graph, include, exclude)
    data = HeteroData()
    for label, nodes in graph.nodes.items():
        store = data[label]
        store.num_nodes = len(nodes)
        store.n_id = torch.arange(len(nodes))
        # Not lists: PyG would take those for node attributes, and its loaders cannot index them.
        store.ids, store.key = nodes.ids, nodes.key
        blocks = [
            _dense(block, fold=encoder.columns[label][name].kind != "vector")
            for name, block in encoder.blocks(label, nodes).items()
        ]
        if blocks:
            store.x = torch.from_numpy(np.hstack(blocks))
        classes = nodes.properties.get("label")
        if classes is not None and (is_string(classes.type) or is_number(classes.type)):
            store.classes = pc.unique(classes).drop_null().sort()
            codes = pc.index_in(classes, store.classes).fill_null(-1)
            store.y = torch.tensor(codes.to_numpy(), dtype=torch.int64)
        if (split := nodes.properties.get("split")) is not None and is_string(split.type):
            for part in _SPLITS:
                mask = pc.equal(split, part).fill_null(False).to_numpy(zero_copy_only=False)
                store[f"{part}_mask"] = torch.tensor(mask)
        if (when := times(nodes.properties)) is not None:
            store.time = torch.tensor(when)
    for relation, edges in graph.edges.items():
        store = data[tuple(relation)]
        store.edge_index = torch.from_numpy(np.stack([edges.source, edges.target], dtype=np.int64))
        if (weight := edges.properties.get("weight")) is not None and is_number(weight.type):
            store.edge_weight = torch.tensor(numbers(weight), dtype=torch.float32).nan_to_num(1)
        if (when := times(edges.properties)) is not None:
            store.edge_time = torch.tensor(when)
    return data


def _dense(block: Any, fold: bool) -> np.ndarray:
    """Words and categories have a column each, too many to make dense: hash them into a few."""
    if fold and (width := block.shape[1]) > _FOLDED_WIDTH and issparse(block):
        rng = np.random.default_rng(0)
        signs = rng.choice(np.array([-1, 1], np.float32), width)
        buckets = rng.integers(_FOLDED_WIDTH, size=width)
        block = block @ csr_array((signs, (np.arange(width), buckets)), (width, _FOLDED_WIDTH))
    return block.toarray() if issparse(block) else block


def from_pyg(data: HeteroData | Data) -> Graph:
    """The reverse of `to_pyg`, for any `HeteroData` or `Data`. Ids are row numbers by default.

    Attributes with one value per node or edge become properties: `x` is `features`, `y` is
    `label`, and the masks are `split`. What cannot be carried over is counted in `dropped`.
    """
    if isinstance(data, HeteroData):
        node_stores, edge_stores = data.node_items(), data.edge_items()
    elif isinstance(data, Data):
        node_stores = [(DEFAULT_LABEL, data)]
        edge_stores = [((DEFAULT_LABEL, DEFAULT_TYPE, DEFAULT_LABEL), data)]
    else:
        raise InputError(f"Expected a PyG HeteroData or Data, not {type(data).__name__}.")
    dropped: dict[str, int] = {}
    nodes = {label: _nodes(label, store, dropped) for label, store in node_stores}
    edges = {
        Relation(*name): _edges(Relation(*name), store, nodes, dropped)
        for name, store in edge_stores
    }
    for relation, mirror in list(edges.items()):
        # ToUndirected adds these, and hetvec's methods see both directions already.
        forward = edges.get(Relation(relation.target, relation.type[4:], relation.source))
        if (
            relation.type.startswith("rev_")
            and forward is not None
            and np.array_equal([forward.source, forward.target], [mirror.target, mirror.source])
        ):
            dropped[f"{relation} edges, which only mirror others"] = len(edges.pop(relation))
    return Graph(nodes, edges, dropped=dropped)


def _nodes(label: str, store: Any, dropped: dict[str, int]) -> Nodes:
    count = store.num_nodes
    if count is None:
        raise InputError(f"PyG does not know how many {label} nodes there are. Set num_nodes.")
    columns = _columns(label, store, store.node_attrs(), dropped)
    ids = numbered_ids(count)
    if "n_id" in columns and isinstance(getattr(store, "ids", None), pa.Array):
        ids = store.ids.take(columns.pop("n_id"))
        if len(pc.unique(ids)) < count:
            raise InputError(f"Some {label} nodes occur twice in n_id. Pass one graph or subgraph.")

    masks = {part: columns.pop(f"{part}_mask", None) for part in _SPLITS}
    split = pa.nulls(count, pa.string())
    for part, mask in masks.items():
        if mask is not None and is_list(mask.type):
            dropped[f"{label}.{part}_mask values, which hold several splits"] = count
        elif mask is not None:
            split = pc.if_else(mask.cast(pa.bool_()), part, split)
    if split.null_count < count:
        columns["split"] = split

    if (codes := columns.pop("label", None)) is not None:
        columns.update(_classes(codes, getattr(store, "classes", None)))
    key = getattr(store, "key", None)
    return Nodes(ids, columns, key if isinstance(key, Key) else Key())


def _classes(codes: pa.Array, classes: object) -> dict[str, pa.Array]:
    """`y` as `label`, where a negative code is unknown, or a matrix of flags as `labels`."""
    if is_list(codes.type):
        flags = codes.to_numpy(zero_copy_only=False)
        if np.isin(codes.flatten(), (0, 1)).all():
            return {"labels": pa.array([np.flatnonzero(row == 1).astype(str) for row in flags])}
    elif pa.types.is_integer(codes.type):
        codes = pc.if_else(pc.less(codes, 0), None, codes)
        known = isinstance(classes, pa.Array)
        return {"label": pc.take(classes, codes) if known else codes.cast(pa.string())}
    return {"label": codes}


def _edges(
    relation: Relation, store: Any, nodes: dict[str, Nodes], dropped: dict[str, int]
) -> Edges:
    if "edge_index" not in store:
        raise InputError(f"{relation} has no edge_index. Pass the data before ToSparseTensor.")
    ends = store.edge_index.cpu().numpy()
    for label, rows in zip((relation.source, relation.target), ends, strict=True):
        count = len(nodes.get(label, ()))
        if len(wrong := rows[(rows < 0) | (rows >= count)]):
            raise InputError(
                f"{relation} refers to node {wrong[0]}, but there are {count} {label} nodes. "
                "Set num_nodes, or correct edge_index."
            )
    names = [name for name in store.edge_attrs() if name != "edge_index"]
    source, target = ends.astype(np.int32)
    return Edges(source, target, _columns(str(relation), store, names, dropped))


def _columns(
    owner: str, store: Any, names: list[str], dropped: dict[str, int]
) -> dict[str, pa.Array]:
    columns = {}
    for name in sorted(names):
        values = store[name]
        if isinstance(values, torch.Tensor):
            values = values.detach().cpu().to_dense()
            values = (values.float() if values.element_size() == 2 else values).numpy()
        if isinstance(values, np.ndarray):
            is_features = _PROPERTY_NAMES.get(name) == "features"
            if is_features:
                values = values.astype(np.float32)
            if values.ndim == 1 or values.shape[1:] == (1,):
                values = values.reshape((-1, 1) if is_features else -1)
            columns[_PROPERTY_NAMES.get(name, name)] = column_of(values)
        elif all(isinstance(value, str) for value in values):
            columns[name] = pa.array(values, pa.string())
        else:
            dropped[f"{owner}.{name} values, which are neither tensors nor text"] = len(values)
    return columns
