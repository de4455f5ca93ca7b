"""Sorting a map's nodes into a few groups, by label or by a property."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hetvec.graph.features.conventions import is_date, is_list, is_number, is_string
from hetvec.ui.data.atlas import Atlas, Node

_MOST = 9
_BANDS = 5
OTHER, MISSING = "(other)", "(none)"


def colourable(atlas: Atlas, nodes: Sequence[Node]) -> list[str]:
    """The properties that can group these nodes: numbers, dates, and texts that repeat."""
    found = []
    for label in dict.fromkeys(node.label for node in nodes):
        rows = [node.row for node in nodes if node.label == label]
        for name, column in atlas.graph.nodes[label].properties.items():
            texts = is_list(column.type) and is_string(column.type.value_type)
            if is_string(column.type) or texts:
                values = (column.take(rows).flatten() if texts else column.take(rows)).drop_null()
                found += [name] * (0 < len(values.unique()) <= len(values) / 2)
            elif is_number(column.type) or is_date(column.type):
                found.append(name)
    return sorted(set(found))


def groups(atlas: Atlas, nodes: Sequence[Node], by: str | None) -> dict[str, list[int]]:
    """Places in `nodes` by group: bands of a number or date, or else the commonest values."""
    values = [atlas.value(node, by) if by else node.label for node in nodes]
    values = [value[0] if isinstance(value, list) else value for value in values]
    counts = Counter(value for value in values if value is not None)
    kinds = {float if type(value) is int else type(value) for value in counts}
    if len(counts) > _MOST and len(kinds) == 1 and str not in kinds:
        ordered = sorted(counts.elements())
        limits = sorted({ordered[(len(ordered) - 1) * n // _BANDS] for n in range(1, _BANDS + 1)})
        names = {
            value: f"up to {_brief(limits[np.searchsorted(limits, value)])}"
            for value in sorted(counts)
        }
    else:
        names = {value: _brief(value) for value, _ in counts.most_common(_MOST)}
    found: dict[str, list[int]] = {name: [] for name in [*names.values(), OTHER, MISSING]}
    for place, value in enumerate(values):
        found[MISSING if value is None else names.get(value, OTHER)].append(place)
    return {name: places for name, places in found.items() if places}


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
