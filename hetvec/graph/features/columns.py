"""One encoder for each kind of column. Each gives rows whose length is about 1."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from hetvec.graph.features.conventions import is_date, is_list, is_number, is_string, numbers

Matrix: TypeAlias = np.ndarray | csr_array

MAX_CATEGORIES = 1024
_SPARSE_BELOW = 0.25


class ColumnEncoder(ABC):
    """A frozen dataclass whose fields are arrays or JSON values, so that it can be stored."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def width(self) -> int: ...

    @staticmethod
    @abstractmethod
    def accepts(kind: pa.DataType) -> bool: ...

    @abstractmethod
    def encode(self, column: pa.Array) -> Matrix:
        """Give float32 [rows, width]."""


@dataclass(frozen=True)
class Number(ColumnEncoder):
    """Numbers, booleans and dates: centred, with outliers drawn in, and a flag where missing."""

    kind = "number"
    centre: float
    spread: float
    flags_missing: bool

    @classmethod
    def fit(cls, column: pa.Array) -> Number | None:
        values = numbers(column)
        known = values[~np.isnan(values)]
        if not len(known):
            return None
        low, centre, high = np.percentile(known, [16, 50, 84])
        spread = (high - low) / 2 or known.std()
        missing = len(known) < len(values)
        return cls(float(centre), float(spread) or 1.0, missing) if spread or missing else None

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    @staticmethod
    def accepts(kind: pa.DataType) -> bool:
        return is_number(kind) or is_date(kind)

    def encode(self, column: pa.Array) -> Matrix:
        values = np.arcsinh((numbers(column) - self.centre) / self.spread)
        both = np.column_stack([np.nan_to_num(values), np.isnan(values)])
        return both[:, : self.width].astype(np.float32)


@dataclass(frozen=True)
class Category(ColumnEncoder):
    """One column for each value that recurs, alone or in lists. Other values give zeros."""

    kind = "category"
    values: list[str]

    @classmethod
    def fit(cls, column: pa.Array) -> Category | None:
        counts = pa.Table.from_struct_array(_members(column)[1].drop_null().value_counts())
        common = counts.filter(pc.field("counts") > 1).sort_by(
            [("counts", "descending"), ("values", "ascending")]
        )
        constant = len(counts) == 1 and counts["counts"][0].as_py() == len(column)
        values = common["values"][:MAX_CATEGORIES].to_pylist()
        return cls(values) if values and not constant else None

    @property
    def width(self) -> int:
        return len(self.values)

    @staticmethod
    def accepts(kind: pa.DataType) -> bool:
        member = kind.value_type if is_list(kind) else kind
        return is_string(member) or pa.types.is_integer(member)

    def encode(self, column: pa.Array) -> Matrix:
        rows, members = _members(column)
        found = pc.index_in(members, pa.array(self.values, members.type)).fill_null(-1).to_numpy()
        rows, found = rows[found >= 0], found[found >= 0]
        weights = np.bincount(rows)[rows].astype(np.float32) ** -0.5
        return csr_array((weights, (rows, found)), shape=(len(column), self.width))


@dataclass(frozen=True, eq=False)
class Vector(ColumnEncoder):
    """Lists of numbers, standardised unless mostly zeros. A list of another length is missing."""

    kind = "vector"
    centre: np.ndarray
    scale: np.ndarray
    sparse: bool

    @classmethod
    def fit(cls, column: pa.Array) -> Vector | None:
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if not lengths.any():
            return None
        values, missing = _table(column, int(np.bincount(lengths[lengths > 0]).argmax()))
        known = np.maximum(len(values) - missing.sum(axis=0), 1)
        sparse = np.count_nonzero(values != 0) < _SPARSE_BELOW * known.sum()
        centre = np.zeros(len(known)) if sparse else values.sum(axis=0, dtype=np.float64) / known
        values -= centre.astype(np.float32)
        values[missing] = 0
        variance = np.square(values, out=values).sum(axis=0) / known
        if not variance.any():
            return None
        total = np.full_like(variance, variance.sum()) if sparse else variance * len(variance)
        scale = np.where(total > 0, total, np.inf) ** -0.5
        return cls(centre.astype(np.float32), scale.astype(np.float32), bool(sparse))

    @property
    def width(self) -> int:
        return len(self.centre)

    @staticmethod
    def accepts(kind: pa.DataType) -> bool:
        return is_list(kind) and is_number(kind.value_type)

    def encode(self, column: pa.Array) -> Matrix:
        values, missing = _table(column, self.width)
        if self.sparse:
            # scipy takes ten times as long to find the entries of a dense table.
            rows, columns = np.divmod(np.flatnonzero(values != 0), self.width)
            scaled = values[rows, columns] * self.scale[columns]
            return csr_array(
                (scaled, (rows.astype(np.int32), columns.astype(np.int32))), values.shape
            )
        values -= self.centre
        values *= self.scale
        values[missing] = 0
        return np.nan_to_num(values, copy=False)


def _members(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each value, or each member of each list, as a string, with its row."""
    if not is_list(column.type):
        return np.arange(len(column)), column.cast(pa.large_string())
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return np.repeat(np.arange(len(column)), lengths), column.flatten().cast(pa.large_string())


def _table(column: pa.Array, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Lists as float32 [rows, width], with 0 for what is missing, and where that is."""
    whole = pc.equal(pc.list_value_length(column), width).fill_null(False)
    # Filtering lists is slow, and seldom needed.
    lists = column.filter(whole) if whole.false_count else column
    flat = lists.flatten().cast(pa.float32(), safe=False)
    table = np.full((len(column), width), np.nan, np.float32)
    table[whole.to_numpy(zero_copy_only=False)] = flat.to_numpy(zero_copy_only=False).reshape(
        -1, width
    )
    missing = ~np.isfinite(table)
    table[missing] = 0
    return table, missing
