"""A single edge list or triple file, or a flat folder of node and edge tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from hetvec.connectors.files.delimited import stem_of
from hetvec.connectors.files.headers import Listing, read_listing
from hetvec.connectors.files.headless import overlap
from hetvec.connectors.files.joining import ANY, EdgePart, NodePart, join, split_by
from hetvec.errors import InputError
from hetvec.graph.graph import DEFAULT_LABEL, DEFAULT_TYPE, Graph, Relation
from hetvec.graph.tables import relation_named

_SPLITS = {"train": "train", "valid": "val", "val": "val", "dev": "val", "test": "test"}
_ANY_NODES = ("nodes", "node", "vertices", "entities")
_ANY_EDGES = ("edges", "edge", "edgelist", "links", "relationships", "rels", "triples", *_SPLITS)


def named_like_a_table(path: Path) -> bool:
    """A folder's .txt files are mostly notes, unless their names say otherwise."""
    return "__" in path.name or stem_of(path).lower() in (*_ANY_NODES, *_ANY_EDGES)


def read_loose(paths: Sequence[Path]) -> Graph:
    listings = [read_listing(path, "edges" if "__" in path.name else None) for path in paths]
    nodes = [part for each in listings if each.holds == "nodes" for part in _node_parts(each)]
    labels = {part.label for part in nodes}
    edges = [
        part
        for each in listings
        if each.holds == "edges"
        for part in _edge_parts(each, labels, alone=len(paths) == 1)
    ]
    return join(nodes, edges)


def _node_parts(listing: Listing) -> Iterator[NodePart]:
    label, column = stem_of(listing.sheet.path), None
    if label.lower() in _ANY_NODES:
        label, column = DEFAULT_LABEL, listing.column_among("nodetype", "kind", "type")
    for name, sheet in split_by(listing.sheet, column, label):
        yield NodePart(name, [ANY, name], sheet)


def _edge_parts(listing: Listing, labels: set[str], alone: bool) -> Iterator[EdgePart]:
    sheet, stem = listing.sheet, stem_of(listing.sheet.path)
    if "__" in stem:
        yield EdgePart(relation_named(sheet.path, stem, labels), sheet)
        return
    if stem.lower() in _SPLITS and not alone and "split" not in sheet.table.column_names:
        split = pa.repeat(_SPLITS[stem.lower()], len(sheet.table))
        sheet = replace(sheet, table=sheet.table.append_column("split", split))

    ends = (ANY, ANY) if labels else _labels_of_ends(listing)
    type_column = listing.column_among(
        "relation", "relationship", "predicate", "rel", "edgetype", "relationtype", "type"
    )
    source_column = listing.column_among("sourcelabel", "sourcetype", "headtype", "srctype")
    target_column = listing.column_among("targetlabel", "targettype", "tailtype", "dsttype")
    unnamed = DEFAULT_TYPE if alone or stem.lower() in _ANY_EDGES else stem
    for kind, of_kind in split_by(sheet, type_column, unnamed):
        for source, from_source in split_by(of_kind, source_column, ends[0]):
            for target, rows in split_by(from_source, target_column, ends[1]):
                yield EdgePart(Relation(source, kind, target), rows)


def _labels_of_ends(listing: Listing) -> tuple[str, str]:
    """A header such as `user,item` names two labels, unless `user 1` might be `item 1`."""
    if listing.end_names is None:
        return DEFAULT_LABEL, DEFAULT_LABEL
    source, target = (
        re.sub(r"(?i)[_ ]id$|(?-i:Id)$", "", name) or DEFAULT_LABEL for name in listing.end_names
    )
    table = listing.sheet.table
    if source != target and overlap(table["source"], table["target"]):
        raise InputError(
            f"{listing.sheet.path}: the columns {source!r} and {target!r} share ids. If they are "
            "one kind of node, call them source and target. If they are two, name the file like "
            "User__RATED__Item.csv."
        )
    return source, target
