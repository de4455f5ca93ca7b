"""Create the nodes that a database lacks, and update those that it has."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetvec.connectors.database.batches import (
    EACH_ROW,
    new_properties,
    update_rows,
    updates,
    write_rows,
)
from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.keys import UNLABELLED, key_values, node_pattern, stored_labels
from hetvec.connectors.database.locate import AMBIGUOUS, MISSING, Located, locate, locate_all
from hetvec.connectors.database.parameters import parameter, storable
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


def plan_nodes(
    scanner: Scanner, types: Mapping[str, Nodes], labels: Collection[str]
) -> list[NodePlan]:
    """Find which nodes exist, without writing. None can, unless theirs is among the `labels`."""
    in_use = {k: nodes for k, nodes in types.items() if {*stored_labels({k: nodes})} & {*labels}}
    found = dict(zip(in_use, locate_all(scanner, in_use), strict=True))
    return [_plan(label, nodes, found.get(label)) for label, nodes in types.items()]


def _plan(label: str, nodes: Nodes, found: Located | None) -> NodePlan:
    addresses = found.addresses if found else np.full(len(nodes), MISSING)
    if not nodes.key.properties:
        # Element ids mean nothing in another database, so there they become a property.
        name = "id"
        while name in nodes.properties:
            name = f"hetvec_{name}"
        nodes = replace(nodes, key=Key((name,), labels=nodes.key.labels))
        if found:
            by_key = locate(found.scanner, label, nodes).addresses
            addresses = np.where(addresses >= 0, addresses, by_key)
    if len(shared := np.flatnonzero(addresses == AMBIGUOUS)):
        raise InputError(
            f"Several {label} nodes in the database have the {', '.join(nodes.key.properties)} "
            f"{nodes.ids[shared[0]].as_py()!r}, so it cannot be a key. Nothing was loaded. Merge "
            "those nodes, or load into another database."
        )
    return NodePlan(label, nodes, addresses)


def write_nodes(scanner: Scanner, plan: NodePlan, advance: Callable[[float], None]) -> int:
    """Write the nodes and fill in the plan's addresses. Returns how many are new."""
    nodes = plan.nodes
    columns = {
        name: storable(column)
        for name, column in nodes.properties.items()
        if name not in nodes.key.properties
    }
    key = [f"{quote(name)}: $batch.key{at}[i]" for at, name in enumerate(nodes.key.properties)]
    labels = ":$($batch.label + coalesce($batch.other_labels[i], []))"

    def parameters(batch: np.ndarray) -> dict[str, Any]:
        keys = enumerate(key_values(nodes.key, nodes.ids.take(batch)))
        others = [] if nodes.other_labels is None else parameter(nodes.other_labels.take(batch))
        label = [] if plan.label == UNLABELLED else [plan.label]
        return {"label": label, "other_labels": others, **{f"key{at}": x for at, x in keys}}

    new, existing = np.flatnonzero(plan.addresses < 0), np.flatnonzero(plan.addresses >= 0)
    create = (
        f"{EACH_ROW} CREATE (n{labels} {{{', '.join(key + new_properties(columns))}}}) "
        f"RETURN collect(i), collect({scanner.function}(n))"
    )
    for batch, [(places, made)] in write_rows(scanner.database, create, new, columns, parameters):
        plan.addresses[batch[places]] = scanner.addresses(made)
        advance(len(batch))
    if columns or nodes.other_labels is not None or nodes.key.labels:
        clauses = f"SET x{labels} {updates('x', columns)}"
        update_rows(scanner, NODE, clauses, existing, plan.addresses, columns, parameters)
    advance(len(existing))
    return len(new)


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
