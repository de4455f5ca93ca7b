"""The graph folder: one Parquet file per label and per relation, and a manifest."""

import base64
import os
import shutil
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hetvec.errors import InputError
from hetvec.graph.graph import Columns, Graph, Nodes, Relation
from hetvec.graph.manifest import (
    FILE_NAME,
    EdgeEntry,
    Manifest,
    NodeEntry,
    file_stems,
    folded,
)
from hetvec.graph.tables import (
    ENDS,
    FINGERPRINT,
    OTHER_LABELS,
    Sheet,
    edges_of,
    nodes_at_ends,
    nodes_of,
    relation_named,
    rows_named,
    unique_ids,
)

NODE_COLUMNS = ("id", OTHER_LABELS, FINGERPRINT)


def read_graph(folder: str | Path) -> Graph:
    """Open a graph folder, whether hetvec wrote it or a person did."""
    return read_folder(Path(folder), read_parquet, [".parquet"])


def read_folder(folder: Path, read: Callable[[Path], Sheet], suffixes: Collection[str]) -> Graph:
    """Open a folder of `nodes/` and `edges/`, with `read` for the tables that no manifest lists."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    manifest = Manifest.read(folder)
    for name in manifest.files():
        if not (folder / name).is_file():
            raise InputError(
                f"{folder / name} is missing, though {FILE_NAME} lists it. Copy the folder again, "
                "or remove that entry if you deleted the file on purpose."
            )
    listed = {folded(name) for name in manifest.files()}

    def unlisted(pattern: str) -> list[tuple[str, Path]]:
        return [
            (path.name[: -len(suffix)], path)
            for path in sorted(folder.glob(pattern))
            for suffix in suffixes
            if path.name.lower().endswith(suffix)
            and not path.name.startswith(".")
            and folded(path.relative_to(folder).as_posix()) not in listed
        ]

    nodes: dict[str, Nodes] = {}
    for entry in manifest.nodes:
        found = nodes_of(read_parquet(folder / "nodes" / f"{entry.stem}.parquet"))
        properties = _rename(found.properties, entry.renamed)
        nodes[entry.label] = replace(found, key=entry.key, properties=properties)
    for label, path in unlisted("nodes/*"):
        _refuse_second(label, nodes, path)
        nodes[label] = nodes_of(read(path))

    sheets = {
        entry.relation: read_parquet(folder / "edges" / f"{entry.stem}.parquet", coded=ENDS)
        for entry in manifest.edges
    }
    for stem, path in unlisted("edges/*"):
        relation = relation_named(path, stem, nodes)
        _refuse_second(relation, sheets, path)
        sheets[relation] = read(path)
    nodes = nodes or nodes_at_ends(sheets.items())
    if not nodes and not (folder / FILE_NAME).exists():
        raise InputError(
            f"{folder} holds no graph. Expected nodes/<Label>.parquet and "
            "edges/<Source>__<TYPE>__<Target>.parquet."
        )

    renamed = {entry.relation: entry.renamed for entry in manifest.edges}
    edges = {}
    for relation in list(sheets):
        if not {relation.source, relation.target} <= nodes.keys():
            raise InputError(f"{folder / FILE_NAME} lists {relation} without the nodes it joins.")
        joined = edges_of(sheets.pop(relation), relation, nodes)
        properties = _rename(joined.properties, renamed.get(relation, {}))
        edges[relation] = replace(joined, properties=properties)

    graphs = None
    if manifest.graphs is not None:
        graphs = _graphs_of(read_parquet(folder / "graphs.parquet"), nodes)
    for stem, path in unlisted("graphs.*"):
        if stem == "graphs":
            graphs = _graphs_of(read(path), nodes)
    return Graph(nodes, edges, graphs, manifest.dropped)


def read_parquet(path: Path, coded: Collection[str] = ()) -> Sheet:
    """Read a table. The `coded` columns stay as dictionary codes, if they are text."""
    try:
        text = [field.name for field in pq.read_schema(path) if field.type == pa.string()]
        with pq.ParquetFile(
            path,
            read_dictionary=[name for name in text if name in coded],
            page_checksum_verification=True,
        ) as file:
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet: {str(error).strip()} Copy or write it again."
        ) from None
    names = table.column_names
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    # pandas stores its unnamed row index under these names.
    kept = [name for name in names if not name.startswith("__index_level_")]
    return Sheet.of(table.select(kept), path)


def _graphs_of(sheet: Sheet, nodes: dict[str, Nodes]) -> pa.Table:
    """The table of small graphs. Each node's `graph` is checked, and becomes one of its ids."""
    ids = unique_ids(sheet)
    for label, members in nodes.items():
        column = {name: values for name, values in members.properties.items() if name == "graph"}
        owners = Sheet.of(pa.table(column), sheet.path.parent / "nodes" / label)
        rows = rows_named(owners, "graph", ids, f"graph in {sheet.path.name}")
        nodes[label] = replace(members, properties={**members.properties, "graph": ids.take(rows)})
    return pa.table({"id": ids, **sheet.properties("id")})


def _rename(columns: Columns, names: Mapping[str, str]) -> dict[str, pa.Array]:
    return {names.get(name, name): column for name, column in columns.items()}


def _refuse_second(name: str | Relation, seen: Collection[object], path: Path) -> None:
    if name in seen:
        raise InputError(f"{path} is a second file for {name}. Keep one, or join them.")


def check_destination(folder: str | Path) -> None:
    """Refuse, before any long work, a place where `write_graph` would fail or destroy something.

    It may be new, empty, or a graph folder that hetvec wrote and to which nothing was added.
    """
    folder = Path(folder).resolve()
    parent = next(path for path in folder.parents or [folder] if path.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot create a folder in {parent}. Choose another place.")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and a graph needs a folder. Choose another name.")
    if os.path.ismount(folder) or folder == Path.cwd():
        raise InputError(f"{folder} cannot be replaced. Name a new folder inside it.")
    ours = {folded(name) for name in [FILE_NAME, *Manifest.read(folder).files()]}
    ours |= {"nodes", "edges", ".ds_store"}
    for path in folder.rglob("*"):
        if folded(name := path.relative_to(folder).as_posix()) not in ours:
            raise InputError(
                f"{folder} holds {name}, which hetvec did not write. Nothing was changed. "
                "Choose a new or empty folder."
            )


def write_graph(graph: Graph, folder: str | Path) -> None:
    """Write a graph folder, whole or not at all. See `check_destination` for what it replaces."""
    check_destination(folder)
    folder = Path(folder).resolve()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".hetvec-", dir=folder.parent) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            _write_files(graph, new)
            try:
                if folder.exists():
                    shutil.copymode(folder, new)
                    folder.rename(old)
                new.rename(folder)
            finally:
                if old.exists() and not folder.exists():
                    old.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error}. Nothing was changed.") from None


def _write_files(graph: Graph, folder: Path) -> None:
    manifest = Manifest(dropped={reason: int(n) for reason, n in graph.dropped.items()})
    labels = file_stems(graph.nodes)
    types = file_stems(relation.type for relation in graph.edges)
    tables = []
    for label, nodes in graph.nodes.items():
        columns, renamed = _avoiding(NODE_COLUMNS, nodes.properties)
        beside = {OTHER_LABELS: nodes.other_labels, FINGERPRINT: nodes.fingerprints}
        columns |= {name: column for name, column in beside.items() if column is not None}
        tables.append(pa.table({"id": nodes.ids, **columns}))
        manifest.nodes.append(
            NodeEntry(
                label=label, stem=labels[label], count=len(nodes), key=nodes.key, renamed=renamed
            )
        )
    for relation, edges in graph.edges.items():
        columns, renamed = _avoiding(ENDS, edges.properties)
        source = _end_column(graph.nodes[relation.source].ids, edges.source)
        target = _end_column(graph.nodes[relation.target].ids, edges.target)
        tables.append(pa.table({"source": source, "target": target, **columns}))
        stem = f"{labels[relation.source]}__{types[relation.type]}__{labels[relation.target]}"
        manifest.edges.append(
            EdgeEntry(**relation._asdict(), stem=stem, count=len(edges), renamed=renamed)
        )
    if graph.graphs is not None:
        tables.append(graph.graphs)
        manifest.graphs = len(graph.graphs)

    for part in ("nodes", "edges"):
        (folder / part).mkdir(parents=True)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(_write_parquet, tables, (folder / name for name in manifest.files())))
    (folder / FILE_NAME).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _avoiding(
    reserved: Collection[str], properties: Columns
) -> tuple[dict[str, pa.Array], dict[str, str]]:
    """The properties under column names that are free, and the way back for those that moved."""
    columns, renamed = {}, {}
    for name, values in properties.items():
        column = name
        if name in reserved or name.startswith("__index_level_"):
            while column in properties:
                column = f"property_{column}"
            renamed[column] = name
        columns[column] = values
    return columns, renamed


def _end_column(ids: pa.Array, rows: np.ndarray) -> pa.Array:
    # Rows are already dictionary codes, so neither writing nor reading hashes an id per edge.
    return ids.take(rows) if len(rows) < len(ids) else pa.DictionaryArray.from_arrays(rows, ids)


def _write_parquet(table: pa.Table, path: Path) -> None:
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    plain = pa.schema(
        field.with_type(field.type.value_type) if field.name in coded else field
        for field in table.schema
    )
    with pq.ParquetWriter(
        path,
        table.schema,
        use_dictionary=coded,
        dictionary_pagesize_limit=2**30,
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table, row_group_size=2**26)
        # Other tools should see text, not the categories that the table's own schema would give.
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(plain.serialize())})
