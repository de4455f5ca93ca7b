"""Create the nodes that a database lacks, and update those that it has."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.batches import (
    EACH_ROW,
    new_properties,
    update_rows,
    updates,
    write_rows,
)
from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.keys import UNLABELLED, key_values, node_pattern, stored_labels
from hetvec.connectors.database.locate import AMBIGUOUS, MISSING, locate
from hetvec.connectors.database.parameters import storable
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import NODE, Scanner
from hetvec.errors import InputError
from hetvec.graph.graph import Key, Nodes


@dataclass
class NodePlan:
    """One label's nodes under the key that they get, and the addresses of those already there."""

    label: str
    nodes: Nodes
    addresses: np.ndarray


def plan_nodes(scanner: Scanner, label: str, nodes: Nodes, labels: Collection[str]) -> NodePlan:
    """Find which nodes exist, without writing. None can, unless theirs is among the `labels`."""
    in_use = not set(labels).isdisjoint(stored_labels({label: nodes}))

    def find(nodes: Nodes) -> np.ndarray:
        return locate(scanner, label, nodes).addresses if in_use else np.full(len(nodes), MISSING)

    addresses = find(nodes)
    if not nodes.key.properties:
        # Element ids mean nothing in another database, so there they become a property.
        name = "id"
        while name in nodes.properties:
            name = f"hetvec_{name}"
        nodes = replace(nodes, key=Key((name,), labels=nodes.key.labels))
        addresses = np.where(addresses >= 0, addresses, find(nodes))
    if len(shared := np.flatnonzero(addresses == AMBIGUOUS)):
        raise InputError(
            f"Several {label} nodes in the database have the {', '.join(nodes.key.properties)} "
            f"{nodes.ids[shared[0]].as_py()!r}, so it cannot be a key. Nothing was loaded. Merge "
            "those nodes, or load into another database."
        )
    return NodePlan(label, nodes, addresses)


def write_nodes(scanner: Scanner, plan: NodePlan, advance: Callable[[float], None]) -> int:
    """Write the nodes and fill in the plan's addresses. Returns how many are new."""
    nodes, database = plan.nodes, scanner.database
    columns = {
        name: storable(column)
        for name, column in nodes.properties.items()
        if name not in nodes.key.properties
    }
    key = [f"{quote(name)}: $key{at}[i]" for at, name in enumerate(nodes.key.properties)]
    properties = ", ".join(key + new_properties(columns))
    is_new = plan.addresses < 0
    for others, members in _by_other_labels(nodes):
        labels = "".join(f":{quote(name)}" for name in [plan.label, *others] if name != UNLABELLED)
        create = (
            f"{EACH_ROW} CREATE (n{labels} {{{properties}}}) "
            f"RETURN collect(i), collect({scanner.function}(n))"
        )
        for batch, [(places, returned)] in write_rows(
            database,
            create,
            members[is_new[members]],
            columns,
            lambda batch: {
                f"key{at}": values
                for at, values in enumerate(key_values(nodes.key, nodes.ids.take(batch)))
            },
        ):
            plan.addresses[batch[places]] = scanner.addresses(returned)
            advance(len(batch))
        existing = members[~is_new[members]]
        relabels = bool(others or nodes.key.labels)
        if columns or relabels:
            clauses = (f"SET x{labels} " if relabels else "") + updates("x", columns)
            update_rows(scanner, NODE, clauses, existing, plan.addresses, columns)
        advance(len(existing))
    return int(is_new.sum())


def make_key_unique(database: Database, plan: NodePlan) -> None:
    if plan.label == UNLABELLED:
        return
    names = plan.nodes.key.properties
    try:
        database.write(
            f"CREATE CONSTRAINT IF NOT EXISTS FOR {node_pattern('n', plan.label)} "
            f"REQUIRE ({', '.join(f'n.{quote(name)}' for name in names)}) IS UNIQUE"
        )
    except QueryError as error:
        if error.code.endswith("IndexAlreadyExists"):
            return  # A constraint would have to replace the user's own index.
        if not error.code.endswith("ConstraintCreationFailed"):
            raise
        raise InputError(
            f"{', '.join(names)} cannot become the unique key of {plan.label}. {error}\n"
            "Give those nodes different keys, or load into another database."
        ) from error


def _by_other_labels(nodes: Nodes) -> list[tuple[list[str], np.ndarray]]:
    if nodes.other_labels is None:
        return [([], np.arange(len(nodes)))]
    # No label holds a NUL, since Neo4j forbids it.
    sets = pc.binary_join(nodes.other_labels.cast(pa.list_(pa.string())), "\0")
    coded = sets.fill_null("").dictionary_encode()
    codes = coded.indices.to_numpy()
    return [
        (joined.split("\0") if joined else [], np.flatnonzero(codes == code))
        for code, joined in enumerate(coded.dictionary.to_pylist())
    ]
