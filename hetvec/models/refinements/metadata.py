"""The directions among a graph's nodes that some of their properties span."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.linalg import orth
from scipy.sparse import csr_array

from hetvec.errors import InputError, SettingsError
from hetvec.graph.features.columns import Category, Number, Vector
from hetvec.graph.features.conventions import is_list, numbers
from hetvec.graph.features.encoder import check_properties
from hetvec.graph.graph import Graph

MOST_DIRECTIONS = 256
# Whole numbers with no more values than this are taken for codes of classes.
_MOST_CODES = 64


@dataclass(frozen=True, eq=False)
class Metadata:
    """For each label that has one of the properties `names`, its span of the graph and an
    orthonormal basis [nodes, directions] of their values and a constant.
    """

    names: list[str]
    bases: list[tuple[slice, np.ndarray]]

    @classmethod
    def of(cls, graph: Graph, wanted: Sequence[str], placed: np.ndarray) -> Metadata:
        """The basis is zero for the nodes that the boolean array `placed` does not mark."""
        if not wanted:
            raise SettingsError(
                "monet removes the influence of a node property, so name one: "
                "--set remove=Label.property. With nothing to remove, use deepwalk."
            )
        check_properties(graph, wanted)
        names: list[str] = []
        bases = []
        for label, nodes in graph.nodes.items():
            rows = np.flatnonzero(placed[graph.span(label)])
            own = {
                f"{label}.{name}": column.take(rows)
                for name, column in nodes.properties.items()
                if len(rows) and {name, f"{label}.{name}"} & set(wanted)
            }
            if not own:
                continue
            values = [np.ones((len(rows), 1)), *(_values(*named) for named in own.items())]
            # Directions of no length are left out, or they would remove arbitrary others.
            spanned = orth(np.hstack(values), rcond=1e-6)
            if spanned.shape[1] > max(len(rows) / 2, 2):
                raise InputError(
                    f"{', '.join(own)} tells most of the {len(rows):,} linked nodes apart, so "
                    "removing it would leave nothing. Group its values, or name another property."
                )
            basis = np.zeros((len(nodes), spanned.shape[1]), np.float32)
            # A node that is alone with its value would be left with nothing.
            basis[rows] = spanned * (np.square(spanned).sum(axis=1, keepdims=True) < 1 - 1e-6)
            names += own
            bases.append((graph.span(label), basis))
        if not names:
            raise InputError(
                f"No node with edges has the property {' or '.join(wanted)}, so there is nothing "
                "to remove. Name another."
            )
        return cls(names, bases)

    def remove_from(self, table: np.ndarray) -> None:
        """In place, take out of [nodes, width] all that is linear in the metadata."""
        for span, basis in self.bases:
            table[span] -= basis @ (basis.T @ table[span])

    def confine(self, table: np.ndarray) -> None:
        """In place, keep only that."""
        rest = table.copy()
        self.remove_from(rest)
        table -= rest


def _values(name: str, column: pa.Array) -> np.ndarray:
    """A property as [nodes, columns]: numbers standardised, or else 0/1 for each value."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count == len(column):
        return np.zeros((len(column), 0))
    members = column.flatten() if is_list(column.type) else column
    few = Category.accepts(column.type) and pc.count_distinct(members).as_py() <= _MOST_CODES
    if Number.accepts(column.type) and not few:
        values = numbers(column)
        missing = np.isnan(values)
        values = np.where(missing, 0, values - values[~missing].sum() / max((~missing).sum(), 1))
        return np.column_stack([values / (values.std() or 1), missing])
    encoder: Vector | Category | None
    if Vector.accepts(column.type) and not few:
        encoder = Vector.fit(column)
    elif Category.accepts(column.type):
        encoder = Category(members.drop_null().unique().cast(pa.large_string()).to_pylist())
    else:
        raise InputError(f"{name} holds {column.type} values, which monet cannot remove.")
    if encoder is None:
        return np.zeros((len(column), 0))
    if encoder.width > MOST_DIRECTIONS:
        raise InputError(
            f"{name} has {encoder.width:,} values or entries, and monet removes at most "
            f"{MOST_DIRECTIONS} a property. Group its values, or name another property."
        )
    table = csr_array(encoder.encode(column)).toarray()
    return np.sign(table) if isinstance(encoder, Category) else table
