"""Which items train, validate and test. Random splits hash keys, so they stay put as data grows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError, unknown
from hetvec.graph.features.conventions import is_date, is_number, numbers, time_name
from hetvec.graph.graph import Columns, Graph
from hetvec.graph.hashing import hash_text, mix, node_keys
from hetvec.graph.merging import leaders
from hetvec.tasks.task import Task

UNUSED, TRAIN, VALIDATION, TEST = -1, 0, 1, 2

_PARTS = {
    "train": TRAIN,
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
}


@dataclass(frozen=True, eq=False)
class Split:
    """Each item's part. A time split also has its property, and the first time that is tested."""

    name: str
    parts: np.ndarray
    column: str | None = None
    cutoff: float | None = None


def split_keys(graph: Graph, label: str, task: Task) -> np.ndarray:
    """What each node is split by. Nodes that are one thing share a key, and so a part."""
    keys = node_keys(graph, label)
    if label not in task.merge:
        return keys
    return keys[leaders(graph, {label: task.merge[label]})[label]]


def pair_keys(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A key for two nodes' keys, in either order, so that an edge and its mirror share one."""
    return mix(one + other)


def draws(keys: np.ndarray, seed: int, purpose: str = "split") -> np.ndarray:
    """A number in [0, 1) for each key, independent between seeds and between purposes."""
    return (mix(keys ^ hash_text(purpose, str(seed))) >> np.uint64(11)) / 2.0**53


def split_items(task: Task, keys: np.ndarray, columns: Columns, seed: int) -> Split:
    """Split nodes or edges, given their keys and properties, as the task asks."""
    if task.split == "time":
        return _by_time(task, columns)
    if task.split not in ("auto", "random", "cold"):
        return _by_column(task, task.split, keys, columns, seed)
    if task.split == "auto" and "split" in columns:
        parts = _named_parts(columns["split"])
        if TRAIN in parts and TEST in parts:
            return _by_column(task, "split", keys, columns, seed)
    draw = draws(keys, seed)
    parts = np.full(len(keys), TRAIN, np.int8)
    parts[draw < task.test_share + task.validation_share] = VALIDATION
    parts[draw < task.test_share] = TEST
    if TRAIN not in parts:
        parts[:] = TRAIN
    return Split("cold" if task.split == "cold" else "random", parts)


def _named_parts(column: pa.Array) -> np.ndarray:
    if pa.types.is_nested(column.type):
        return np.full(len(column), UNUSED, np.int8)
    names = pc.utf8_lower(column.cast(pa.string()))
    found = pc.index_in(names, pa.array(list(_PARTS))).fill_null(-1).to_numpy()
    return np.array([*_PARTS.values(), UNUSED], np.int8)[found]


def _by_column(task: Task, name: str, keys: np.ndarray, columns: Columns, seed: int) -> Split:
    if name not in columns:
        choices = [column for column in columns if column.startswith("split")]
        raise InputError(unknown("split", name, ["random", "time", "cold", *choices]))
    parts = _named_parts(columns[name])
    if TRAIN not in parts:
        raise InputError(
            f"The property {name!r} marks nothing to learn from. "
            "Give it the values train, val and test, or use --split random."
        )
    if VALIDATION not in parts:
        spare = (parts == TRAIN) & (draws(keys, seed) < task.validation_share)
        if spare.sum() < (parts == TRAIN).sum():
            parts[spare] = VALIDATION
    return Split(name, parts, name)


def time_property(task: Task, columns: Columns) -> str | None:
    """The property that dates these items, if they have one."""
    name = task.time_property or time_name(columns)
    if name is None or name not in columns:
        return None
    return name if _holds_times(columns[name]) else None


def needed_time(task: Task, columns: Columns, purpose: str) -> str:
    if (name := time_property(task, columns)) is None:
        raise InputError(
            f"{purpose} needs numbers or dates in {task.time_property or 'year or time'}, which "
            f"{task.classify or task.link} lacks. Name another property with --time-property."
        )
    return name


def _holds_times(column: pa.Array) -> bool:
    return is_number(column.type) or is_date(column.type)


def _by_time(task: Task, columns: Columns) -> Split:
    """The latest items test, and those before them validate. Items with no time train."""
    name = needed_time(task, columns, "A time split")
    times = numbers(columns[name])
    dated = np.sort(times[~np.isnan(times)])
    later = dated[dated > dated.min(initial=np.inf)]
    if not len(later):
        raise InputError(f"A time split needs {name!r} to take two values. Use --split random.")

    def start_of_last(share: float) -> float:
        return float(later[max(0, len(later) - max(1, round(share * len(dated))))])

    cutoff = start_of_last(task.test_share)
    parts = np.full(len(times), TRAIN, np.int8)
    start = start_of_last(task.test_share + task.validation_share)
    if start == cutoff and task.validation_share:
        # Coarse times, such as years, leave no room. The last one serves, unless it is most of all.
        past = dated[dated < cutoff]
        start = past[-1] if past[-1] > past[len(past) // 2] else cutoff
    parts[times >= start] = VALIDATION
    parts[times >= cutoff] = TEST
    return Split("time", parts, name, cutoff)


def _is_late(split: Split, columns: Columns, size: int) -> np.ndarray:
    column = columns.get(split.column or "")
    if split.cutoff is None or column is None or not _holds_times(column):
        return np.zeros(size, bool)
    return numbers(column) >= split.cutoff


def late_nodes(graph: Graph, split: Split) -> Mapping[str, np.ndarray]:
    """By label, which nodes date from the tested period."""
    return {
        label: _is_late(split, nodes.properties, len(nodes)) for label, nodes in graph.nodes.items()
    }


def without_future(graph: Graph, split: Split) -> Graph:
    """Drop the edges of the tested period, but for those that a new node arrives with."""
    if split.cutoff is None:
        return graph
    new = late_nodes(graph, split)
    edges = {
        relation: edges.where(
            ~_is_late(split, edges.properties, len(edges))
            | new[relation.source][edges.source]
            | new[relation.target][edges.target]
        )
        for relation, edges in graph.edges.items()
    }
    return replace(graph, edges=edges)
