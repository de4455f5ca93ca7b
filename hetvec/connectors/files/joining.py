"""Join tables in which one file may hold several labels, and one label several files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Edges, Graph, Relation
from hetvec.graph.tables import (
    ENDS,
    Sheet,
    nodes_at_ends,
    nodes_of,
    plain_array,
    rows_named,
    unique_ids,
)

ANY = ""


@dataclass(frozen=True)
class NodePart:
    """Nodes of one label. Edges find them by id within any of their `spaces`."""

    label: str
    spaces: Sequence[str]
    sheet: Sheet


@dataclass(frozen=True)
class EdgePart:
    """Edges of one type. `between` has the id spaces of their ends where labels would stand."""

    between: Relation
    sheet: Sheet


def split_by(sheet: Sheet, name: str | None, default: str) -> Iterator[tuple[str, Sheet]]:
    """The rows for each value of a column, which leaves the table. With no column, all rows."""
    if name is None:
        yield default, sheet
        return
    coded = plain_array(sheet.ids(name)).dictionary_encode()
    rest = replace(sheet, table=sheet.table.drop_columns(name))
    for code, rows in _groups(coded.indices.to_numpy()):
        yield coded.dictionary[code].as_py(), rest.take(rows)


def _groups(codes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(rows):
            yield int(codes[rows[0]]), rows


def stack(sheets: Sequence[Sheet]) -> Sheet:
    """Tables one below the other, without the properties that no row has."""
    starts = list(accumulate((len(sheet.table) for sheet in sheets), initial=0))

    def place(row: int) -> str:
        which = bisect_right(starts, row) - 1
        return sheets[which].place(row - starts[which])

    def filled(table: pa.Table) -> pa.Table:
        return table.select(
            [
                name
                for name in table.column_names
                if name in ("id", *ENDS) or table[name].null_count < len(table)
            ]
        )

    try:
        tables = [filled(sheet.table) for sheet in sheets]
        return Sheet(pa.concat_tables(tables, promote_options="permissive"), sheets[0].path, place)
    except pa.ArrowException as error:
        files = ", ".join(sorted({str(sheet.path) for sheet in sheets}))
        raise InputError(f"{files} give one property different types: {error}") from None


def join(node_parts: Sequence[NodePart], edge_parts: Sequence[EdgePart]) -> Graph:
    """The graph of these tables. With no node tables, each id space is a label of bare nodes."""
    if not node_parts:
        bare = nodes_at_ends((part.between, part.sheet) for part in edge_parts)
        node_parts = [
            NodePart(
                label, [label], Sheet.of(pa.table({"id": nodes.ids}), edge_parts[0].sheet.path)
            )
            for label, nodes in bare.items()
        ]
    sheets: dict[str, list[Sheet]] = defaultdict(list)
    members: dict[str, list[_Members]] = defaultdict(list)
    labels = sorted({part.label for part in node_parts})
    for part in node_parts:
        first_row = sum(len(sheet.table) for sheet in sheets[part.label])
        sheets[part.label].append(part.sheet)
        for space in part.spaces:
            members[space].append(_Members(labels.index(part.label), first_row, part.sheet))
    nodes = {label: nodes_of(stack(sheets[label])) for label in labels}
    spaces = {name: _Space(name, each) for name, each in members.items()}

    found: dict[Relation, list[Sheet]] = defaultdict(list)
    for listed in edge_parts:
        for relation, sheet in _by_relation(listed, spaces, labels):
            found[relation].append(sheet)
    edges = {}
    for relation in sorted(found):
        whole = stack(found.pop(relation))
        source, target = (np.array(whole.table[end]) for end in ENDS)
        edges[relation] = Edges(source, target, whole.properties(*ENDS))
    return Graph(nodes, edges)


def _by_relation(
    part: EdgePart, spaces: dict[str, "_Space"], labels: list[str]
) -> Iterator[tuple[Relation, Sheet]]:
    """The edges between each pair of labels, with rows in place of their ends' ids."""
    table, label_at = part.sheet.table, {}
    for end in ENDS:
        if (space := getattr(part.between, end)) not in spaces:
            known = spaces.keys() - {ANY}
            raise InputError(f"{part.sheet.path}: {unknown('label or id space', space, known)}")
        label_at[end], rows = spaces[space].find(part.sheet, end)
        table = table.drop_columns(end).append_column(end, pa.array(rows))
    for code, rows in _groups(label_at["source"] * len(labels) + label_at["target"]):
        source, target = divmod(code, len(labels))
        relation = Relation(labels[source], part.between.type, labels[target])
        yield relation, replace(part.sheet, table=table).take(rows)


class _Members(NamedTuple):
    label: int
    first_row: int
    sheet: Sheet


class _Space:
    """Nodes, perhaps of several labels, among which an edge's end is looked up."""

    def __init__(self, name: str, members: Sequence[_Members]) -> None:
        self.what = f"{name} node".strip()
        self.sheet = stack(
            [replace(each.sheet, table=pa.table({"id": each.sheet.ids("id")})) for each in members]
        )
        sizes = [len(each.sheet.table) for each in members]
        self.labels = np.repeat([each.label for each in members], sizes)
        self.rows = np.concatenate(
            [each.first_row + np.arange(len(each.sheet.table), dtype=np.int32) for each in members]
        )

    @cached_property
    def ids(self) -> pa.Array:
        return unique_ids(
            self.sheet,
            "Edges cannot tell the two apart. Change an id, or say which labels the edges join: "
            "name their file Source__TYPE__Target, or use id spaces in a neo4j-admin header.",
        )

    def find(self, edges: Sheet, end: str) -> tuple[np.ndarray, np.ndarray]:
        """The label's number and the row of each edge's end."""
        positions = rows_named(edges, end, self.ids, self.what)
        return self.labels[positions], self.rows[positions]
