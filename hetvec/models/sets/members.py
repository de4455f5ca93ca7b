"""The small graphs of a set as methods read them."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.graph import Columns, Graph
from hetvec.models.training.settings import FeatureSettings, TrainingSettings

KIND, DEGREE = "label", "degree in its graph"
_MOST_DEGREE = 255
_MOST_VALUES = 128

SettingsT = TypeVar("SettingsT", bound=FeatureSettings)
TrainingSettingsT = TypeVar("TrainingSettingsT", bound=TrainingSettings)


def described(members: Graph) -> Graph:
    """Give each node its degree as a category, and read its `label`, if it has one, as one too."""
    degrees = np.zeros(members.num_nodes, np.int64)
    for relation, edges in members.edges.items():
        for label, rows in (relation.source, edges.source), (relation.target, edges.target):
            np.add.at(degrees[members.span(label)], rows, 1)
    nodes = {}
    for label, own in members.nodes.items():
        columns = {DEGREE: pa.array(degrees[members.span(label)].clip(max=_MOST_DEGREE))}
        if KIND in own.properties and not pa.types.is_nested(own.properties[KIND].type):
            columns[KIND] = own.properties[KIND]
        categories = {name: _category(column) for name, column in columns.items()}
        nodes[label] = replace(own, properties={**own.properties, **categories})
    return replace(members, nodes=nodes)


def reading_kinds(settings: SettingsT, members: Graph) -> SettingsT:
    """The settings with the members' `label` as an input: in a set it is a kind, not the class."""
    kinds = (f"{label}.{KIND}" for label, own in members.nodes.items() if KIND in own.properties)
    return settings.model_copy(update={"include": (*dict.fromkeys([*settings.include, *kinds]),)})


def for_sets(settings: TrainingSettingsT, members: Graph) -> TrainingSettingsT:
    """A network's settings without what serves only nodes of one large graph.

    Structural vectors would tell which graph a node is in, and nothing else.
    """
    unused = {"structure_dim": 0, "node_dropout": 0.0}
    return reading_kinds(settings, members).model_copy(update=unused)


def discrete(columns: Columns) -> Columns:
    """The properties whose values recur, so that equal values mean the same kind of thing."""
    return {
        name: column
        for name, column in columns.items()
        if not pa.types.is_nested(column.type)
        and len(pc.unique(column)) <= min(_MOST_VALUES, len(column) / 2)
    }


def _category(column: pa.Array) -> pa.Array:
    # Lists of strings are the one type that is read as categories whatever its values are.
    return pa.ListArray.from_arrays(np.arange(len(column) + 1), column.cast(pa.string()))


def keeping(graph: Graph, keep: np.ndarray) -> Graph:
    """The nodes that a boolean array in the graph's index order marks."""
    return graph.subgraph({label: keep[graph.span(label)] for label in graph.nodes})
