"""What a property's name says about it: which are never inputs, and which hold time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.graph import Columns, Graph

TIME_NAMES = ("year", "time")
_SECONDS_PER_YEAR = 365.2425 * 24 * 3600


def why_no_input(graph: Graph, label: str, name: str) -> str | None:
    """Why a property is left out unless asked for, or None if it is an input."""
    nodes = graph.nodes[label]
    if name in ("label", "labels") or name.startswith("split"):
        return "holds classes or a split"
    if name == time_name(nodes.properties):
        return "is the time"
    if name == "graph" and graph.graphs is not None:
        return "names the node's graph"
    if name in nodes.key.properties and not _is_prose(nodes.properties[name]):
        return "is the key"
    return None


def time_name(properties: Columns) -> str | None:
    """The property that holds the time of these nodes or edges, if one does."""
    for name in TIME_NAMES:
        if name in properties and (is_number(kind := properties[name].type) or is_date(kind)):
            return name
    return None


def times(properties: Columns) -> np.ndarray | None:
    """The times of nodes or edges as `numbers`, or None if they have no time property."""
    name = time_name(properties)
    return None if name is None else numbers(properties[name])


def numbers(column: pa.Array) -> np.ndarray:
    """A column as float64, with NaN where it is missing. Dates are in years, such as 2015.5."""
    if is_date(column.type):
        seconds = column.to_numpy(zero_copy_only=False).astype("datetime64[s]")
        return 1970 + (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "s") / _SECONDS_PER_YEAR
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return any(
        test(kind)
        for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    )


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def _is_prose(column: pa.Array) -> bool:
    """A key of several words, such as a title, describes its node. A code does not."""
    return is_string(column.type) and (pc.mean(pc.match_substring(column, " ")).as_py() or 0) > 0.25
