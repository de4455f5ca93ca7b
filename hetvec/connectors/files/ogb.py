"""The raw CSV folders of the Open Graph Benchmark: ogbn-mag's layout, and ogbn-arxiv's."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hetvec.errors import InputError
from hetvec.graph.graph import DEFAULT_LABEL, DEFAULT_TYPE, Edges, Graph, Nodes, Relation
from hetvec.graph.tables import column_of, numbered_ids

_TYPED, _PLAIN = "num-node-dict.csv.gz", "num-node-list.csv.gz"
_SPLITS = {"train": "train", "valid": "val", "test": "test"}


def raw_folder(folder: Path) -> Path | None:
    """The `raw` folder of a data set, given it or its parent."""
    places = folder, folder / "raw"
    return next((p for p in places if (p / _TYPED).is_file() or (p / _PLAIN).is_file()), None)


def read_ogb(raw: Path) -> Graph:
    """Labels and types keep OGB's names, and a node's id is its index."""
    if typed := (raw / _TYPED).is_file():
        counts = _read(raw / _TYPED, header=True).to_pydict()
        triplets = zip(*_read(raw / "triplet-type-list.csv.gz").to_pydict().values(), strict=True)
        places = {Relation(*names): raw / "relations" / "___".join(names) for names in triplets}
    else:
        counts = {DEFAULT_LABEL: _read(raw / _PLAIN).column(0).to_pylist()}
        places = {Relation(DEFAULT_LABEL, DEFAULT_TYPE, DEFAULT_LABEL): raw}
    if any(len(each) != 1 or not isinstance(each[0], int) for each in counts.values()):
        raise InputError(
            f"{raw} does not give one node count per type. Of the Open Graph Benchmark, hetvec "
            "reads the data sets with a single graph (ogbn and ogbl)."
        )

    nodes = {}
    for label, (count,) in counts.items():
        own = label if typed else ""
        properties = _properties(raw / "node-feat" / label if typed else raw, "node", count)
        classes = (raw / "node-label" / label if typed else raw) / "node-label.csv.gz"
        if classes.is_file():
            properties |= _classes(_matrix(classes, count))
        schemes = sorted(raw.resolve().parent.glob(f"split/*/{own}/train.csv.gz"))
        for number, train in enumerate(schemes):
            name = f"split_{number + 1}" if number else "split"
            properties[name] = _split(train.parent, label, count)
        nodes[label] = Nodes(numbered_ids(count), properties)

    edges = {}
    for relation, place in places.items():
        path = place / "edge.csv.gz"
        ends = _matrix(path, int(_matrix(place / "num-edge-list.csv.gz", 1)[0, 0]))
        if ends.shape[1] != 2:
            raise InputError(f"{path} has {ends.shape[1]} columns, not a source and a target.")
        source = _rows(ends[:, 0], path, relation.source, len(nodes.get(relation.source, ())))
        target = _rows(ends[:, 1], path, relation.target, len(nodes.get(relation.target, ())))
        properties = _properties(place, "edge", len(ends))
        if typed:
            # It only numbers the relation.
            properties.pop("reltype", None)
        edges[relation] = Edges(source, target, properties)
    return Graph(nodes, edges)


def _read(path: Path, header: bool = False) -> pa.Table:
    try:
        options = pyarrow.csv.ReadOptions(autogenerate_column_names=not header, block_size=2**24)
        return pyarrow.csv.read_csv(path, options)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Unpack the data set again.") from None


def _matrix(path: Path, rows: int | None = None) -> np.ndarray:
    if rows == 0:
        return np.zeros((0, 2), np.int64)
    table = _read(path)
    if rows not in (None, len(table)):
        raise InputError(
            f"{path} has {len(table):,} rows, not {rows:,}. Unpack the data set again."
        )
    whole = all(pa.types.is_integer(each.type) and not each.null_count for each in table.columns)
    matrix = np.empty(table.shape, np.int64 if whole else np.float32)
    try:
        for number, column in enumerate(table.columns):
            matrix[:, number] = column.to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} should hold only numbers: {error}.") from None
    return matrix


def _properties(folder: Path, kind: str, count: int) -> dict[str, pa.Array]:
    """`node-feat` is `features`, `node_year` is `year`, and likewise for edges."""
    properties = {}
    if (path := folder / f"{kind}-feat.csv.gz").is_file():
        properties["features"] = column_of(_matrix(path, count).astype(np.float32, copy=False))
    for path in sorted(folder.glob(f"{kind}_*.csv.gz")):
        values = _matrix(path, count)
        name = path.name.removeprefix(f"{kind}_").removesuffix(".csv.gz")
        properties[name] = column_of(values[:, 0] if values.shape[1] == 1 else values)
    return properties


def _classes(values: np.ndarray) -> dict[str, pa.Array]:
    if values.shape[1] > 1:
        return {"labels": pa.array([np.flatnonzero(row == 1).astype(str) for row in values])}
    return {"label": pa.array(values[:, 0], from_pandas=True).cast(pa.string())}


def _split(folder: Path, label: str, count: int) -> pa.Array:
    codes = np.full(count, -1)
    for code, name in enumerate(_SPLITS):
        path = folder / f"{name}.csv.gz"
        codes[_rows(_matrix(path)[:, 0], path, label, count)] = code
    return pa.array(_SPLITS.values()).take(pa.array(codes, mask=codes < 0))


def _rows(indices: np.ndarray, path: Path, label: str, count: int) -> np.ndarray:
    if len(wrong := np.flatnonzero(~((indices >= 0) & (indices < count)))):
        raise InputError(
            f"{path}, row {wrong[0] + 1}: {indices[wrong[0]]} is not the index of any of the "
            f"{count:,} {label} nodes. Unpack the data set again."
        )
    return indices.astype(np.int32)
