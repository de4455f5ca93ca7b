"""`associate`: for each node of one label, the nodes of another that its records also name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import InputError
from hetvec.flows.records.merging import merge_for
from hetvec.flows.records.pairing import Pairing
from hetvec.flows.records.record_specs import AssociateSpec
from hetvec.flows.source import GraphSource, read_source
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord, Score
from hetvec.graph.naming import find_node
from hetvec.models.registry import validated
from hetvec.tasks.records.best import PLAIN_ORDERS, Order, best_pairs, ranked
from hetvec.tasks.records.counts import Pairs, measures
from hetvec.tasks.records.order import TOP, held_out_scores, learn_order

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

_STRONGEST = 15


@dataclass(frozen=True, eq=False)
class Associated:
    """A run's record with its held-out scores, every source's pairs, and a few with their names."""

    record: RunRecord
    pairs: pa.Table
    strongest: pa.Table


def associate(
    source: str,
    target: str,
    graph: GraphSource = None,
    *,
    node: str | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    merge: Mapping[str, str] | None = None,
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Associated:
    """For each `source` node, rank the `target` nodes that records join it to, best first.

    Each pair has its `count` of records, the count `expected` by chance, and their shrunk `ratio`
    with a 95% interval. `options` are the other fields of `AssociateSpec`: `through`, `via`,
    `top_k`, `min_count` and `order`. `node` names the only source to rank for.
    """
    spec = validated(AssociateSpec, {"source": source, "target": target, **options}, "option")
    merge = merge_for(graph, merge)
    if out is not None:
        check_output(out)
    config, name = {"spec": spec.model_dump(mode="json"), "merge": merge}, f"{source} with {target}"
    with pruned_run("associate", method=spec.order, config=config, seed=seed, name=name) as run:
        with run.step("extract"):
            found, origin = read_source(graph, connection, select)
            pairing = Pairing.of(found, spec, merge)
            only = None if node is None else _source_row(pairing, node)
            run.describe_graph(found, origin)
        records, remarks = pairing.records, pairing.remarks(spec)
        order: Order | None = PLAIN_ORDERS.get(spec.order)
        if order is None:
            with run.step("evaluate"):
                run.update(scores=_scores(held_out_scores(records, pairing.keys, seed)))
            order = learned = learn_order(records, pairing.keys, seed)
            run.update(
                reports={"order": {"kind": learned.kind, "weights": learned.weights.tolist()}}
            )
            if learned.kind != "learned":
                remarks.append(f"The {learned.kind} did best in validation, so it leads the order.")
        with run.step("fit"):
            pairs = best_pairs(records, order, spec.top_k, spec.min_count, only)
            scores = order(records, pairs)
            table = _table(pairing, pairs, scores)
        remarks.append("An association in records does not show that one thing causes the other.")
        run.update(counts={"pairs": len(table)}, reports={"records": {"note": "\n".join(remarks)}})
        if out is not None:
            write_table(table, out)
    places = np.arange(len(table)) if node is not None else _strongest(pairing, pairs, table)
    ends = {
        f"{end}_name": pairing.names(getattr(spec, end), getattr(pairs, end)[places])
        for end in ("source", "target")
    }
    named = table.take(places)
    return Associated(
        run.record, table, pa.table({**ends, **{x: named[x] for x in named.column_names}})
    )


def _source_row(pairing: Pairing, node: str) -> np.ndarray:
    label = pairing.join.source
    found, row = find_node(
        pairing.graph, node if node.startswith(f"{label}:") else f"{label}:{node}"
    )
    if found != label:
        raise InputError(f"{node!r} is a {found}. Name a {label}.")
    return pairing.counted_as(label, np.array([row]))


def _scores(ndcg: Mapping[str, np.ndarray]) -> list[Score]:
    ours = ndcg["learned"]
    return [
        Score(
            metric=f"ndcg@{TOP}",
            value=ours.mean(),
            baseline=ndcg[name].mean(),
            baseline_name=name,
            count=len(ours),
        )
        for name in PLAIN_ORDERS
        if len(ours)
    ]


def _table(pairing: Pairing, pairs: Pairs, scores: np.ndarray) -> pa.Table:
    ends = pairs.source, pairs.target
    counted = measures(pairs.records, pairing.records.expected(*ends))
    return pa.table(
        {**pairing.columns(*ends), "score": scores, **counted, **pairing.merged_columns(*ends)}
    )


def _strongest(pairing: Pairing, pairs: Pairs, table: pa.Table) -> np.ndarray:
    """The places of the pairs whose ratio is surest to be high, each pair once."""
    lows = table["ratio_low"].to_numpy()
    count = min(2 * _STRONGEST, len(lows))
    places = np.sort(np.argpartition(-lows, count - 1)[:count]) if count else np.zeros(0, int)
    places = places[ranked(np.zeros(count, int), lows[places], count)[0]]
    both = zip(pairs.source[places], pairs.target[places], strict=True)
    once = {
        frozenset(ends) if pairing.mirrored else ends: at
        for ends, at in zip(both, places, strict=True)
    }
    return np.array(list(once.values())[:_STRONGEST], int)
