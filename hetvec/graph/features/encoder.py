"""The encoders of a whole graph's node properties: chosen, fitted, applied and stored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack, issparse

from hetvec.errors import InputError, SettingsError, unknown
from hetvec.graph.features.columns import Category, ColumnEncoder, Matrix, Number, Vector
from hetvec.graph.features.conventions import is_list, is_string, why_no_input
from hetvec.graph.features.text import HashedText, SentenceText
from hetvec.graph.graph import Graph, Nodes

_KINDS: dict[str, type[ColumnEncoder]] = {
    encoder.kind: encoder for encoder in (Number, Category, Vector, HashedText, SentenceText)
}
_MAX_PLAIN_CATEGORIES = 256

FitText = Callable[[pa.Array], ColumnEncoder | None]


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Column encoders by label and property. `skipped` says why each other property is no input.

    Once fitted it feeds any graph in the same space: a property that a graph lacks is missing.
    """

    columns: Mapping[str, Mapping[str, ColumnEncoder]]
    skipped: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        graph: Graph,
        include: Collection[str] = (),
        exclude: Collection[str] = (),
        text_model: str | None = None,
    ) -> FeatureEncoder:
        """Choose each property's encoder by its type and values.

        `include` and `exclude` override the conventions, each with `property` or `Label.property`.
        """
        fit_text = (lambda _: SentenceText.fit(text_model)) if text_model else HashedText.fit
        return cls._fit(graph, include, exclude, fit_text)

    @classmethod
    def preview(cls, graph: Graph) -> FeatureEncoder:
        """The kinds that `fit` would choose, without reading all of a long column's words."""
        return cls._fit(graph, (), (), lambda x: HashedText.fit(x[:1000]) or HashedText.fit(x))

    @classmethod
    def _fit(
        cls, graph: Graph, include: Collection[str], exclude: Collection[str], fit_text: FitText
    ) -> FeatureEncoder:
        columns: dict[str, dict[str, ColumnEncoder]] = {label: {} for label in graph.nodes}
        skipped = {}
        for label, nodes in graph.nodes.items():
            for name, column in sorted(nodes.properties.items()):
                spellings = {name, f"{label}.{name}"}
                reason = None if spellings & set(include) else why_no_input(graph, label, name)
                if spellings & set(exclude):
                    reason = "is excluded"
                encoder = None if reason else _fit_column(name, _plain(column), fit_text)
                if encoder is None:
                    skipped[f"{label}.{name}"] = reason or _why_unusable(_plain(column).type)
                else:
                    columns[label][name] = encoder
        return cls(columns, skipped)

    def blocks(self, label: str, nodes: Nodes) -> dict[str, Matrix]:
        """Each input property as float32 [nodes, width], sparse if it is mostly zeros."""
        blocks = {}
        for name, encoder in self.columns.get(label, {}).items():
            column = _plain(nodes.properties.get(name, pa.nulls(len(nodes))))
            if column.null_count == len(column):
                column = pa.nulls(len(column), _missing_type(encoder))
            if not encoder.accepts(column.type):
                raise InputError(
                    f"{label}.{name} holds {column.type} values, but the model learned it as a "
                    f"{encoder.kind}. Convert the property, or train again on this graph."
                )
            blocks[name] = encoder.encode(column)
        return blocks

    def matrix(self, label: str, nodes: Nodes) -> Matrix:
        """The blocks side by side: sparse if any is, and with no columns if there are none."""
        blocks = [np.zeros((len(nodes), 0), np.float32), *self.blocks(label, nodes).values()]
        if any(map(issparse, blocks)):
            return hstack([csr_array(block) for block in blocks], "csr")
        return np.hstack(blocks)

    def main_texts(self) -> dict[str, str]:
        """For each label that has text inputs, the one named `text`, or else the richest."""
        texts = {}
        for label, encoders in self.columns.items():
            widths = {
                name: np.inf if name == "text" else encoder.width
                for name, encoder in encoders.items()
                if isinstance(encoder, HashedText | SentenceText)
            }
            if widths:
                texts[label] = max(widths, key=widths.__getitem__)
        return texts

    def suits(self, graph: Graph) -> bool:
        """Whether the graph has no label, property or type of value that this has not met."""
        return graph.nodes.keys() <= self.columns.keys() and all(
            self.columns[label][name].accepts(_plain(column).type)
            if name in self.columns[label]
            else f"{label}.{name}" in self.skipped
            for label, nodes in graph.nodes.items()
            for name, column in nodes.properties.items()
        )

    def report(self) -> dict[str, Any]:
        used = {
            f"{label}.{name}": f"{encoder.kind}, {encoder.width} wide"
            for label, encoders in self.columns.items()
            for name, encoder in encoders.items()
        }
        return {"used": used, "skipped": dict(self.skipped)}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays, from which `restore` rebuilds this."""
        arrays: dict[str, np.ndarray] = {}
        columns: dict[str, dict[str, Any]] = {label: {} for label in self.columns}
        for label, encoders in self.columns.items():
            for name, encoder in encoders.items():
                entry: dict[str, Any] = {"kind": encoder.kind, "values": {}, "arrays": {}}
                for key, value in vars(encoder).items():
                    if isinstance(value, np.ndarray):
                        entry["arrays"][key] = f"features.{len(arrays)}"
                        arrays[entry["arrays"][key]] = value
                    else:
                        entry["values"][key] = value
                columns[label][name] = entry
        return {"columns": columns, "skipped": dict(self.skipped)}, arrays

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> FeatureEncoder:
        def encoder(entry: Mapping[str, Any]) -> ColumnEncoder:
            own = {key: arrays[name] for key, name in entry["arrays"].items()}
            return _KINDS[entry["kind"]](**entry["values"], **own)

        columns = {
            label: {name: encoder(entry) for name, entry in entries.items()}
            for label, entries in values["columns"].items()
        }
        return cls(columns, values["skipped"])


def check_properties(graph: Graph, names: Iterable[str], hidden: Iterable[str] = ()) -> None:
    """Refuse a name meant for `include` or `exclude` that fits no property, there or `hidden`."""
    full = {f"{label}.{name}" for label, nodes in graph.nodes.items() for name in nodes.properties}
    bare = {name for nodes in graph.nodes.values() for name in nodes.properties}
    for name in names:
        if name not in full | bare and not {name, name.partition(".")[2]} & set(hidden):
            raise SettingsError(unknown("property", name, full))


def _fit_column(name: str, column: pa.Array, fit_text: FitText) -> ColumnEncoder | None:
    if Number.accepts(column.type):
        return Number.fit(column)
    if is_string(column.type) and (name == "text" or not _is_category(column)):
        return fit_text(column)
    if Vector.accepts(column.type) and (name == "features" or not _is_set_of_codes(column)):
        return Vector.fit(column)
    return Category.fit(column) if Category.accepts(column.type) else None


def _why_unusable(kind: pa.DataType) -> str:
    if any(encoder.accepts(kind) for encoder in _KINDS.values()) or pa.types.is_null(kind):
        return "is the same on every node, or never recurs"
    return f"has the type {kind}, which is not read"


def _is_category(column: pa.Array) -> bool:
    present = len(column) - column.null_count
    return pc.count_distinct(column).as_py() <= min(_MAX_PLAIN_CATEGORIES, present / 2)


def _is_set_of_codes(column: pa.Array) -> bool:
    ragged = pc.count_distinct(pc.list_value_length(column)).as_py() > 1
    return ragged and pa.types.is_integer(column.type.value_type)


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if is_list(column.type) and pa.types.is_null(column.type.value_type):
        return pa.nulls(len(column))
    return column


def _missing_type(encoder: ColumnEncoder) -> pa.DataType:
    return next(filter(encoder.accepts, (pa.float32(), pa.string(), pa.list_(pa.float32()))))
