"""What a graph holds, and what hetvec proposes to do with it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from hetvec.flows.reports import printable
from hetvec.flows.schema.roles import Role, propose_roles
from hetvec.flows.source import GraphSource, read_source
from hetvec.graph.features.conventions import is_date, is_list, is_number, is_string, time_name
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Columns, Graph, Relation
from hetvec.graph.words import words
from hetvec.models.walks.metapaths import default_metapaths

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection
    from hetvec.connectors.database.selection import Selection

_TIME_WORDS = {"year", "date", "time", "timestamp", "created", "published", "released"}
_TYPE_NAMES = {
    "text": is_string,
    "date": is_date,
    "boolean": pa.types.is_boolean,
    "integer": pa.types.is_integer,
    "float": is_number,
}
METAPATHS_SHOWN = 12


class PropertyReport(BaseModel, frozen=True):
    """`filled` counts the nodes or edges that have a value; `use` says what models make of it."""

    name: str
    type: str
    filled: int
    use: str | None = None


class LabelReport(BaseModel, frozen=True):
    """An empty `key` means element ids. `time` is a proposal, unless it is `year` or `time`."""

    label: str
    count: int
    key: tuple[str, ...]
    key_types: tuple[str, ...]
    other_labels: dict[str, int]
    properties: list[PropertyReport]
    features: list[str]
    time: str | None


class RelationReport(BaseModel, frozen=True):
    """`parallel` edges repeat another's ends. `mirrored` ones are also stored the other way.

    `sources` and `targets` count the nodes that have an edge of the relation.
    """

    source: str
    type: str
    target: str
    count: int
    sources: int
    targets: int
    self_loops: int
    parallel: int
    mirrored: int
    properties: list[PropertyReport]
    time: str | None


class Inspection(BaseModel, frozen=True):
    origin: str
    nodes: int
    relationships: int
    labels: list[LabelReport]
    relations: list[RelationReport]
    dropped: dict[str, int]
    roles: list[Role]
    metapaths: list[str]

    def summary(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield f"{self.nodes:,} nodes and {self.relationships:,} relationships in {self.origin}"
        for reason, count in self.dropped.items():
            yield f"Left out: {count:,} {reason}"
        for label in self.labels:
            key = ", ".join(label.key) or "none, so element ids, which a restore changes"
            yield ""
            yield f"{label.label}: {label.count:,} nodes; key: {key}{_time_note(label.time)}"
            for other, count in label.other_labels.items():
                yield f"  {count:,} also labelled {other}"
            yield from _property_lines(label.properties)
        yield ""
        for relation in self.relations:
            odd = {"self-loops": relation.self_loops, "parallel": relation.parallel}
            odd["stored both ways"] = relation.mirrored
            yield (
                f"({relation.source})-[{relation.type}]->({relation.target}): {relation.count:,}"
                + "".join(f"; {count:,} {what}" for what, count in odd.items() if count)
                + _time_note(relation.time)
            )
            yield from _property_lines(relation.properties)
        yield ""
        for role in self.roles:
            yield f"Role {role.name}: {', '.join(role.paths)}"
        for metapath in self.metapaths[:METAPATHS_SHOWN]:
            yield f"Metapath {metapath}"
        if more := len(self.metapaths[METAPATHS_SHOWN:]):
            yield f"... and {more:,} more metapaths, which --json lists"


def inspect(
    graph: GraphSource = None, connection: Connection = None, select: Selection | None = None
) -> Inspection:
    """Describe a graph, by default the database's. It is read whole, and nothing is written."""
    found, origin = read_source(graph, connection, select)
    inputs = FeatureEncoder.preview(found)
    counts: dict[tuple[str, str, str], int] = {r: len(e) for r, e in found.edges.items()}
    return Inspection(
        origin=origin,
        nodes=found.num_nodes,
        relationships=found.num_edges,
        labels=[_label_report(found, label, inputs) for label in found.nodes],
        relations=[_relation_report(found, relation) for relation in found.edges],
        dropped=dict(found.dropped),
        roles=propose_roles(counts),
        metapaths=[metapath.text for metapath in default_metapaths(found)],
    )


def _label_report(graph: Graph, label: str, inputs: FeatureEncoder) -> LabelReport:
    nodes, used = graph.nodes[label], inputs.columns[label]
    uses = {
        name: f"feature (as {used[name].kind})"
        if name in used
        else inputs.skipped[f"{label}.{name}"]
        for name in nodes.properties
    }
    others = [] if nodes.other_labels is None else pc.value_counts(nodes.other_labels.flatten())
    return LabelReport(
        label=label,
        count=len(nodes),
        key=nodes.key.properties,
        key_types=nodes.key.types,
        other_labels={entry["values"].as_py(): entry["counts"].as_py() for entry in others},
        properties=_property_reports(nodes.properties, uses),
        features=list(used),
        time=propose_time(nodes.properties),
    )


def _relation_report(graph: Graph, relation: Relation) -> RelationReport:
    edges = graph.edges[relation]
    pairs = np.sort(edges.source.astype(np.int64) << 32 | edges.target)
    within_label = relation.source == relation.target
    loops = int(np.sum(edges.source == edges.target)) if within_label else 0
    mirrored = 0
    if back := graph.edges.get(Relation(*relation[::-1])):
        turned = np.sort(back.target.astype(np.int64) << 32 | back.source)
        nearest = turned.take(np.searchsorted(turned, pairs), mode="clip")
        mirrored = int(np.sum(nearest == pairs)) - loops
    return RelationReport(
        **relation._asdict(),
        count=len(edges),
        sources=int(np.count_nonzero(np.bincount(edges.source))),
        targets=int(np.count_nonzero(np.bincount(edges.target))),
        self_loops=loops,
        parallel=int(np.sum(pairs[1:] == pairs[:-1])),
        mirrored=mirrored,
        properties=_property_reports(edges.properties, {}),
        time=propose_time(edges.properties),
    )


def _property_reports(columns: Columns, uses: Mapping[str, str]) -> list[PropertyReport]:
    return [
        PropertyReport(
            name=name,
            type=_type_name(column.type),
            filled=len(column) - column.null_count,
            use=uses.get(name),
        )
        for name, column in columns.items()
    ]


def _type_name(kind: pa.DataType) -> str:
    if is_list(kind):
        return f"list of {_type_name(kind.value_type)}"
    return next((name for name, applies in _TYPE_NAMES.items() if applies(kind)), str(kind))


def propose_time(columns: Columns) -> str | None:
    """The conventional time, or else the fullest date, or else a number named like a time."""
    candidates = [
        (not is_date(column.type), column.null_count, name)
        for name, column in columns.items()
        if is_date(column.type)
        or (
            is_number(column.type) and str(column.type) != "bool" and words(name)[-1] in _TIME_WORDS
        )
    ]
    return time_name(columns) or (min(candidates)[2] if candidates else None)


def _time_note(name: str | None) -> str:
    return f"; time: {name}" if name else ""


def _property_lines(properties: list[PropertyReport]) -> Iterator[str]:
    for each in properties:
        use = f", {each.use}" if each.use else ""
        yield f"  {each.name}: {each.type} on {each.filled:,}{use}"
