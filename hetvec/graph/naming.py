"""Nodes as people call them: by name, by id, or as Label:id."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError
from hetvec.graph.features.conventions import is_string
from hetvec.graph.graph import Graph, Nodes

_SHOWN = 5


def name_property(texts: Collection[str]) -> str | None:
    """Of a label's text properties, `name` or `title`, or else one whose name ends so."""
    for ending in ("name", "title"):
        if found := [name for name in texts if name.lower().endswith(ending)]:
            return min(found, key=len)
    return None


def node_names(nodes: Nodes) -> pa.Array:
    """Each node's `name_property`, or else its id."""
    texts = [name for name, column in nodes.properties.items() if is_string(column.type)]
    if (name := name_property(texts)) is None:
        return nodes.ids
    return pc.coalesce(nodes.properties[name].cast(nodes.ids.type), nodes.ids)


def find_node(graph: Graph, text: str) -> tuple[str, int]:
    """The label and row of the one node that an id, a name, Label:id or Label:name means."""
    readings = [
        (label, text[len(label) + 1 :]) for label in graph.nodes if text.startswith(f"{label}:")
    ]
    bare = [(label, text) for label in graph.nodes]

    def matches(label: str, wanted: str, how: str) -> list[tuple[str, int]]:
        nodes = graph.nodes[label]
        if how == "id":
            hits = pc.equal(nodes.ids, wanted)
        elif how == "name":
            hits = pc.equal(pc.utf8_lower(node_names(nodes)), wanted.lower())
        else:
            hits = pc.match_substring(node_names(nodes), wanted, ignore_case=True)
        return [(label, int(row)) for row in np.flatnonzero(hits.to_numpy(zero_copy_only=False))]

    for choices, how in [(readings, "id"), (bare, "id"), (readings, "name"), (bare, "name")]:
        found = [node for label, wanted in choices for node in matches(label, wanted, how)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{text!r} could be {len(found):,} nodes. Choose one:\n{_listed(graph, found)}"
            )
    close = [node for label, wanted in readings or bare for node in matches(label, wanted, "part")]
    hint = (
        f" Did you mean one of these?\n{_listed(graph, close)}"
        if close
        else " Give a name, or Label:id."
    )
    raise InputError(f"No node has the id or name {text!r}.{hint}")


def _listed(graph: Graph, found: list[tuple[str, int]]) -> str:
    return "\n".join(
        f"  {label}:{graph.nodes[label].ids[row]}  {node_names(graph.nodes[label])[row]}"
        for label, row in found[:_SHOWN]
    )
