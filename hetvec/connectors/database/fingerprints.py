"""Fingerprints, which tell whether an element id still belongs to the same node.

A fingerprint is a hash of the node's properties, less those that hetvec wrote. Where another node
of the label has the same properties, a hash of its neighbours follows, after a colon.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.ownership import Ownership
from hetvec.connectors.database.scan import NODE, Scanner
from hetvec.connectors.database.values import TEXT
from hetvec.graph.hashing import hash_column

_TEXTS = pa.list_(pa.string())


class Prints(NamedTuple):
    """Row for row: which nodes exist, and their element ids, `entries` and fingerprints."""

    found: np.ndarray
    element_ids: pa.Array
    entries: pa.Array
    fingerprints: pa.Array


def entries_of(variable: str, condition: str = "true") -> str:
    """Cypher for a node's properties as a list of short texts."""
    value = f"left(coalesce(toStringOrNull({variable}[key]), ''), 200)"
    return f"[key IN keys({variable}) WHERE {condition} | key + '=' + {value}]"


def take_prints(
    scanner: Scanner, owned: Ownership, addresses: np.ndarray, twins: np.ndarray | None = None
) -> Prints:
    """`twins` marks the nodes whose neighbours count; by default, those with equal properties."""
    found, (element_ids, listed) = scanner.values(
        NODE,
        addresses,
        ["elementId(x)", entries_of("x", "NOT key IN $batch.owned")],
        owned=list(owned.labels_by_property),
    )
    entries = listed.part(_TEXTS).fill_null([])
    hashes = _hash_sets(entries)
    if twins is None:
        _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        twins = counts[inverse] > 1
    surroundings = np.zeros(len(addresses), np.uint64)
    surroundings[twins] = _hash_neighbours(scanner, owned, addresses[twins])
    fingerprints = pc.binary_join_element_wise(
        pa.array(hashes).cast(pa.string()),
        pa.array(surroundings, mask=~twins).cast(pa.string()),
        ":",
        null_handling="skip",
    )
    return Prints(found, element_ids.part(TEXT).cast(pa.string()), entries, fingerprints)


def has_twin(fingerprints: pa.Array) -> np.ndarray:
    return pc.match_substring(fingerprints, ":").to_numpy(zero_copy_only=False)


def _hash_neighbours(scanner: Scanner, owned: Ownership, addresses: np.ndarray) -> np.ndarray:
    around = f"[(x)-[r]-(other) WHERE NOT type(r) IN $batch.owned | {scanner.function}(other)]"
    _, [lists] = scanner.values(NODE, addresses, [around], owned=list(owned.types))
    return sum(map(_hash_sets, lists.parts.values()), np.zeros(len(addresses), np.uint64))


def _hash_sets(lists: pa.Array) -> np.ndarray:
    hashes = np.zeros(len(lists), np.uint64)
    np.add.at(hashes, pc.list_parent_indices(lists).to_numpy(), hash_column(lists.flatten()))
    return hashes
