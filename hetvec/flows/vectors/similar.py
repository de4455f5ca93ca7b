"""`similar`: a node's nearest nodes, by exact search in a stored run."""

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, RunError, SettingsError, unknown
from hetvec.flows.store.run import Run
from hetvec.flows.store.runs import open_run, runs
from hetvec.graph.embedding import most_similar
from hetvec.graph.naming import find_node, node_names


def similar(
    node: str,
    to: str | None = None,
    *,
    top_k: int = 10,
    name: str | None = None,
    run: str | None = None,
) -> pa.Table:
    """The `label`, `id`, `name` and `cosine` of the nodes nearest to a node, nearest first.

    `node` is a name, an id or Label:id, and `to` the label to search, by default its own. The
    vectors are those of `run`, or those last published as `name`, or else the newest.
    """
    if top_k < 1:
        raise SettingsError(f"top_k must be 1 or more, not {top_k}.")
    stored = vector_run(run, name)
    graph, embedding = stored.graph(), stored.embedding()
    label, row = find_node(graph, node)
    own = embedding.labels.get(label)
    at = own.nodes.rows_of(graph.nodes[label].ids[row : row + 1]) if own else np.array([-1])
    if own is None or at[0] < 0:
        raise InputError(f"{node!r} has no vector in run {stored.id}: the method did not reach it.")
    to = label if to is None else to
    if to not in embedding.labels:
        raise InputError(unknown("label with vectors", to, embedding.labels))
    part = embedding.labels[to]
    table = part.vectors if to == label or part.context is None else part.context
    (rows,), (cosines,) = most_similar(own.vectors[at], table, top_k, at if to == label else None)
    ids = part.nodes.ids.take(rows)
    names = node_names(graph.nodes[to]).take(graph.nodes[to].rows_of(ids))
    return pa.table({"label": pa.repeat(to, len(ids)), "id": ids, "name": names, "cosine": cosines})


def vector_run(run: str | None, name: str | None) -> Run:
    """The run with that id, or the last published as `name`, or else the newest with vectors."""
    if run:
        return open_run(run)
    made = [
        (record.published or record.started, record.id)
        for record in runs()
        if record.command in ("embed", "refresh")
        and (
            record.status == "complete"
            if name is None
            else record.published and record.name == name
        )
    ]
    if not made:
        which = "" if name is None else f" published as {name!r}"
        raise RunError(f"No run has vectors{which} yet. `hetvec embed metapath2vec` makes some.")
    return open_run(max(made)[1])
