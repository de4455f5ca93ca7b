"""Nodes that are one thing, such as the brands of a substance, treated as one node."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError, unknown
from hetvec.graph.embedding import Embedding, LabelVectors
from hetvec.graph.features.conventions import is_string
from hetvec.graph.graph import Graph, Nodes


def leaders(graph: Graph, merge: Mapping[str, str]) -> dict[str, np.ndarray]:
    """For each merged label, the row of the node that stands for each of its nodes.

    Of the nodes that share a value, that is the one with the first id. A node with no value, or
    with a blank one, stands for itself.
    """
    found = {}
    for label, name in merge.items():
        if label not in graph.nodes:
            raise InputError(unknown("label to merge", label, graph.nodes))
        nodes = graph.nodes[label]
        plain = [key for key, each in nodes.properties.items() if not pa.types.is_nested(each.type)]
        if name not in plain:
            raise InputError(unknown(f"single-valued property to merge {label} by", name, plain))
        found[label] = _leaders(nodes, nodes.properties[name])
    return found


def _leaders(nodes: Nodes, values: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    absent = pc.is_null(values, nan_is_null=True)
    if is_string(values.type):
        absent = pc.or_kleene(absent, pc.equal(pc.utf8_trim_whitespace(values), ""))
    by_id = pc.sort_indices(nodes.ids).to_numpy().astype(np.int32)
    members = by_id[~absent.to_numpy(zero_copy_only=False)[by_id]]
    rows = np.arange(len(nodes), dtype=np.int32)
    if len(members):
        values = values.take(members)
        rows[members] = members[pc.index_in(values, values).to_numpy()]
    return rows


def redirected(graph: Graph, leading: Mapping[str, np.ndarray]) -> Graph:
    """The same nodes, with every edge moved to the leaders of its ends."""
    moved = {}
    for relation, edges in graph.edges.items():
        source, target = (
            leading[label][rows] if label in leading else rows
            for label, rows in ((relation.source, edges.source), (relation.target, edges.target))
        )
        moved[relation] = replace(edges, source=source, target=target)
        if relation.source == relation.target and relation.source in leading:
            # An edge between two members says nothing about what they are together.
            kept = (source != target) | (edges.source == edges.target)
            moved[relation] = moved[relation].where(kept)
    return replace(graph, edges=moved)


class Merged:
    """`graph` has one node for each value: its leader, with the edges of all the members."""

    def __init__(self, graph: Graph, merge: Mapping[str, str]) -> None:
        self._whole, self._leading = graph, leaders(graph, merge)
        self._leads = {label: x == np.arange(len(x)) for label, x in self._leading.items()}
        self.graph = redirected(graph, self._leading).subgraph(self._leads)

    def any_member(self, marked: np.ndarray) -> np.ndarray:
        """Turn marks on the whole graph's nodes into marks on those of `graph`."""
        parts = []
        for label in self._whole.nodes:
            own = marked[self._whole.span(label)]
            if (rows := self._leading.get(label)) is not None:
                own = (np.bincount(rows, own, len(rows)) > 0)[self._leads[label]]
            parts.append(own)
        return np.concatenate(parts)

    def spread(self, embedding: Embedding) -> Embedding:
        """Vectors of `graph`, with each member given its leader's."""
        labels = dict(embedding.labels)
        for label in labels.keys() & self._leading.keys():
            part, nodes = labels[label], replace(self._whole.nodes[label], properties={})
            places = part.nodes.rows_of(nodes.ids)[self._leading[label]]
            rows = np.flatnonzero(places >= 0)
            context = None if part.context is None else part.context[places[rows]]
            labels[label] = LabelVectors(nodes.take(rows), part.vectors[places[rows]], context)
        sizes = {
            label: {"nodes": len(leads), "into": int(leads.sum())}
            for label, leads in self._leads.items()
        }
        return replace(embedding, labels=labels, report={**embedding.report, "merged": sizes})
