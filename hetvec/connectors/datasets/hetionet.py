"""Hetionet v1.0 (Himmelstein et al., eLife 2017), downloaded by pinned address and hash."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.files.delimited import Layout, read_cells
from hetvec.connectors.files.headers import read_listing
from hetvec.connectors.files.joining import EdgePart, NodePart, join, split_by
from hetvec.errors import InputError
from hetvec.graph.graph import Graph, Relation
from hetvec.graph.tables import Sheet
from hetvec.home import cache
from hetvec.progress import progress

_COMMIT = "hetio/hetionet/8a6cc0c5604d0e2908786e4de38af67b8e46ee4a"
# The edges are in Git LFS, which GitHub serves from another host.
FILES = {
    "nodes": (
        f"https://raw.githubusercontent.com/{_COMMIT}/hetnet/tsv/hetionet-v1.0-nodes.tsv",
        "3ad9eb86c031df8bc7d5efefa6edc93562182eb9a6a71e5129d3f18b9d42c50e",
    ),
    "metaedges": (
        f"https://raw.githubusercontent.com/{_COMMIT}/describe/edges/metaedges.tsv",
        "fd2d1f7f2d4658aacae5b0f19dbf8984b3b55e9ad4fc1a9c0c7c3859d86beb31",
    ),
    "edges": (
        f"https://media.githubusercontent.com/media/{_COMMIT}/hetnet/tsv/hetionet-v1.0-edges.sif.gz",
        "611f0411ac666be4e0270e54bbca67407e14720bfc3099311f0f5eec25c5a947",
    ),
}


def hetionet_graph() -> Graph:
    """Labels lose their spaces and ids their `Kind::` prefix. Undirected edges stand once."""
    with progress("Fetching Hetionet"):
        paths = {name: _fetch(address, digest) for name, (address, digest) in FILES.items()}

    relations = {}
    for row in read_cells(paths["metaedges"], Layout("\t", 1)).table.to_pylist():
        source, verb, target = re.split(" [->] ", row["0"])
        relations[row["1"]] = Relation(_label(source), verb.upper(), _label(target))
    nodes = _without_kinds(read_listing(paths["nodes"]).sheet, "id")
    edges = _without_kinds(read_listing(paths["edges"]).sheet, "source", "target")
    return join(
        [
            NodePart(_label(kind), [_label(kind)], rows)
            for kind, rows in split_by(nodes, "kind", "")
        ],
        [EdgePart(relations[code], rows) for code, rows in split_by(edges, "metaedge", "")],
    )


def _label(kind: str) -> str:
    return kind.replace(" ", "")


def _without_kinds(sheet: Sheet, *names: str) -> Sheet:
    columns = dict(zip(sheet.table.column_names, sheet.table.columns, strict=True))
    for name in names:
        columns[name] = pc.replace_substring_regex(columns[name], "^[^:]*::", "")
    return replace(sheet, table=pa.table(columns))


def _fetch(address: str, digest: str) -> Path:
    import pooch

    name, folder = address.rpartition("/")[2], cache() / "hetionet"
    if mirror := os.environ.get("HETVEC_HETIONET_URL"):
        address = f"{mirror.rstrip('/')}/{name}"
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(address, f"sha256:{digest}", name, folder))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Hetionet could not be downloaded: {error}\nCheck the network and try again, put "
            f"{name} in {folder}, or set HETVEC_HETIONET_URL to a mirror."
        ) from None
