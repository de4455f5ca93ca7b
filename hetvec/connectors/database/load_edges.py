"""Create the relationships that a database lacks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.addresses import Positions
from hetvec.connectors.database.batches import (
    EACH_ROW,
    new_properties,
    update_rows,
    updates,
    write_rows,
)
from hetvec.connectors.database.columns import settle
from hetvec.connectors.database.parameters import parameter, storable
from hetvec.connectors.database.scan import RELATIONSHIP, Batch, Scanner, addresses_in
from hetvec.connectors.database.values import Values
from hetvec.graph.features.conventions import time_name
from hetvec.graph.graph import Edges, Relation
from hetvec.graph.hashing import hash_column, mix


def write_edges(
    scanner: Scanner,
    relation: Relation,
    edges: Edges,
    addresses: Mapping[str, np.ndarray],
    stored: Sequence[Batch],
    advance: Callable[[float], None],
) -> int:
    """Write one relation, given each label's addresses and what `find_by_type` found of its type.

    Returns how many relationships are new.
    """
    columns = {name: storable(column) for name, column in edges.properties.items()}
    existing = np.full(len(edges), -1)
    if stored:
        existing = _existing(scanner, relation, edges, columns, addresses, stored)
    source = addresses[relation.source][edges.source]
    target = addresses[relation.target][edges.target]
    address = scanner.function

    if columns:
        rows = np.flatnonzero(existing >= 0)
        update_rows(scanner, RELATIONSHIP, updates("x", columns), rows, existing, columns)
    new = np.flatnonzero(existing < 0)
    advance(len(edges) - len(new))

    create = (
        f"{EACH_ROW} MATCH (a) WHERE {address}(a) = $batch.sources[i] "
        f"MATCH (b) WHERE {address}(b) = $batch.targets[i] "
        f"CREATE (a)-[:$($batch.type) {{{', '.join(new_properties(columns))}}}]->(b)"
    )
    for batch, _ in write_rows(
        scanner.database,
        create,
        new[np.argsort(source[new], kind="stable")],
        columns,
        lambda batch: {
            "type": relation.type,
            "sources": scanner.parameter(source[batch]),
            "targets": scanner.parameter(target[batch]),
        },
    ):
        advance(len(batch))
    return len(new)


def _existing(
    scanner: Scanner,
    relation: Relation,
    edges: Edges,
    columns: Mapping[str, pa.Array],
    addresses: Mapping[str, np.ndarray],
    stored: Sequence[Batch],
) -> np.ndarray:
    """For each edge, the address of the relationship that already stands for it, or -1.

    An edge is known by its ends. Where edges are events (parallel, or with a time), its properties
    count too, so that a new event never overwrites an old one.
    """
    source, target, held = addresses_in(stored, 3)
    source = Positions(addresses[relation.source]).of(source)
    target = Positions(addresses[relation.target]).of(target)
    ours = (source >= 0) & (target >= 0)
    held = held[ours]
    pairs = np.append(source[ours], edges.source).astype(np.uint64) << np.uint64(32)
    pairs |= np.append(target[ours], edges.target).astype(np.uint64)

    parallel = any(_occurrences(side).any() for side in np.split(pairs, [len(held)]))
    if columns and (parallel or time_name(columns)):
        _, values = scanner.values(RELATIONSHIP, held, names=list(columns))
        for (name, column), old in zip(columns.items(), values, strict=True):
            both = settle(name, Values.joined([old, Values.of(parameter(column))]))
            pairs = mix(mix(pairs) + hash_column(both))
    have, want = (mix(side) + _occurrences(side) for side in np.split(pairs, [len(held)]))
    places = pc.index_in(want, pa.array(have)).fill_null(-1).to_numpy()
    return np.append(held, -1)[places]


def _occurrences(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    counts = np.empty(len(keys), np.uint64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return counts
