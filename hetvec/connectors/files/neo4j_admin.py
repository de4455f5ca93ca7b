"""CSV files with the headers of `neo4j-admin database import`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.labels import choose_types
from hetvec.connectors.files.cells import declared
from hetvec.connectors.files.delimited import Layout, find_header, read_cells, stem_of
from hetvec.connectors.files.joining import ANY, EdgePart, NodePart, join, split_by
from hetvec.errors import InputError, unknown
from hetvec.graph.graph import DEFAULT_LABEL, Graph, Relation
from hetvec.graph.tables import OTHER_LABELS, Sheet, plain_array

_FIELD = re.compile(
    r"(?P<name>.*?):\s*(?P<kind>[A-Za-z_]+)(?P<array>\[\])?"
    r"(\((?P<space>[^)]*)\))?\s*(\{(?P<options>.*)\})?"
)
_ROLES = ("id", "start_id", "end_id", "label", "type", "ignore")
_TYPES = {
    **dict.fromkeys(("int", "long", "short", "byte"), pa.int64()),
    **dict.fromkeys(("float", "double", "vector"), pa.float64()),
    **dict.fromkeys(("string", "char", "point", "time", "localtime", "duration"), pa.string()),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "localdatetime": pa.timestamp("us"),
    "datetime": pa.timestamp("us", "UTC"),
}
_HEADER_MARK = r"(?i)[-_. ]?headers?"
_KIND = "hetvec_kind"


@dataclass(frozen=True)
class _Field:
    """`name:kind[](space){options}`, of which all but the name may be left out."""

    name: str
    kind: str = "string"
    is_array: bool = False
    space: str = ANY
    options: str = ""

    @classmethod
    def of(cls, text: str) -> "_Field":
        if not (found := _FIELD.fullmatch(text)):
            return cls(text)
        kind = found["kind"].lower()
        is_array = bool(found["array"]) or kind == "vector"
        return cls(found["name"], kind, is_array, found["space"] or ANY, found["options"] or "")

    def option(self, key: str) -> str | None:
        found = re.search(rf"(?i)\b{key}\s*:\s*['\"]?([^,'\"]+)", self.options)
        return found[1].strip() if found else None


def admin_header(path: Path) -> Layout | None:
    def is_header(cells: list[str]) -> bool:
        kinds = {_Field.of(cell).kind for cell in cells}
        return "id" in kinds or {"start_id", "end_id"} <= kinds

    return find_header(path, is_header)


def read_neo4j_admin(paths: Sequence[Path]) -> Graph:
    """Read files that each start with a header, or follow a header file with a like name."""
    nodes: list[tuple[Sheet, _Field, str]] = []
    edges: list[EdgePart] = []
    for path, layout, stem in _with_headers(paths):
        fields = [_Field.of(cell) for cell in layout.header or []]
        sheet = _typed(read_cells(path, layout), fields)
        first = {field.kind: field for field in reversed(fields)}
        if "id" in first:
            nodes.append((sheet, first["id"], stem))
            continue
        for kind, rows in split_by(sheet, _kind_column(sheet), stem):
            between = Relation(first["start_id"].space, kind, first["end_id"].space)
            edges.append(EdgePart(between, rows))
    if not nodes:
        edges = [replace(part, between=_bare_ends(part.between)) for part in edges]
    return join(_labelled(nodes), edges)


def _bare_ends(between: Relation) -> Relation:
    return Relation(between.source or DEFAULT_LABEL, between.type, between.target or DEFAULT_LABEL)


def _with_headers(paths: Sequence[Path]) -> Iterator[tuple[Path, Layout, str]]:
    """Each file with its layout, and the name of what it holds if no column says."""
    headers = {path: layout for path in paths if (layout := admin_header(path))}
    stems = {path: re.sub(_HEADER_MARK, "", stem_of(path)) for path in headers}
    for path in paths:
        if path in headers:
            yield path, headers[path], stems[path]
            continue
        fitting = [each for each in headers if stem_of(path).startswith(stems[each])]
        if not fitting:
            raise InputError(
                f"{path} has no neo4j-admin header, unlike the files beside it. Add one, put it "
                f"in {stem_of(path)}_header.csv, or move the file away."
            )
        owner = max(fitting, key=lambda each: (len(stems[each]), each.parent == path.parent))
        yield path, replace(headers[owner], lines_above=0), stems[owner]


def _typed(sheet: Sheet, fields: list[_Field]) -> Sheet:
    """The columns `id` or `source` and `target`, the labels or type, and typed properties."""
    cells = sheet.table.columns
    columns = {}
    for name, kind in (("id", "id"), ("source", "start_id"), ("target", "end_id")):
        # Several columns make one id, end to end, as they do for neo4j-admin.
        if pieces := [
            each for field, each in zip(fields, cells, strict=True) if field.kind == kind
        ]:
            columns[name] = pc.binary_join_element_wise(*pieces, "")
    keys = set(columns)
    kinds = [
        each for field, each in zip(fields, cells, strict=True) if field.kind in ("label", "type")
    ]
    if kinds:
        columns[_KIND] = (
            pc.binary_join_element_wise(*kinds, ";", null_handling="replace")
            if "id" in keys
            else kinds[0]
        )

    for field, column in zip(fields, cells, strict=True):
        if field.kind == "id" and field.name != "id":
            field = _Field(field.name, (field.option("id-type") or "string").lower())
        if field.kind in _ROLES or not field.name:
            continue
        if field.kind not in _TYPES:
            raise InputError(f"{sheet.path}, {field.name}: {unknown('type', field.kind, _TYPES)}")
        name = f"property_{field.name}" if field.name in keys else field.name
        if name in columns:
            raise InputError(f"{sheet.path} has two columns named {name!r}. Rename one.")
        columns[name] = declared(sheet, name, _converter(field), plain_array(column))
    return replace(sheet, table=pa.table(columns))


def _converter(field: _Field) -> Callable[[pa.Array], pa.Array]:
    def single(text: pa.Array) -> pa.Array:
        if field.kind != "datetime":
            return text.cast(_TYPES[field.kind])
        zone = field.option("timezone") or "Z"
        moments = [cell and _moment(cell, zone) for cell in text.to_pylist()]
        return pa.array(moments, _TYPES["datetime"])

    def several(text: pa.Array) -> pa.Array:
        lists = pc.split_pattern_regex(text, r"\s*;\s*")
        return pa.ListArray.from_arrays(lists.offsets, single(lists.values), mask=lists.is_null())

    return several if field.is_array else single


def _moment(text: str, default_zone: str) -> datetime:
    clock, _, zone = text.rstrip("]").partition("[")
    moment = datetime.fromisoformat(clock)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=_zone(zone or default_zone))
    return moment.astimezone(UTC)


def _zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except KeyError:
        return datetime.strptime(name, "%z").tzinfo


def _labelled(tables: list[tuple[Sheet, _Field, str]]) -> list[NodePart]:
    """Each node under one label, chosen as for a database, with its others beside it."""
    groups = []
    counts: Counter[frozenset[str]] = Counter()
    for sheet, id_field, stem in tables:
        for text, rows in split_by(sheet, _kind_column(sheet), ""):
            names = filter(None, map(str.strip, [id_field.option("label") or "", *text.split(";")]))
            labels = frozenset(names) or frozenset([id_field.space or stem])
            if len(rows.table):
                groups.append((labels, id_field.space, rows))
                counts[labels] += len(rows.table)

    types, parts = choose_types(counts), []
    for labels, space, rows in groups:
        table = rows.table
        if others := sorted(labels - {types[labels]}):
            table = table.append_column(OTHER_LABELS, pa.repeat(others, len(table)))
        parts.append(NodePart(types[labels], [space], replace(rows, table=table)))
    return parts


def _kind_column(sheet: Sheet) -> str | None:
    return _KIND if _KIND in sheet.table.column_names else None
