"""`match`: for the nodes of one graph, those of another that play the most similar role."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import InputError, SettingsError, unknown
from hetvec.flows.source import GraphSource, read_source
from hetvec.graph.embedding import Embedding, most_similar
from hetvec.graph.naming import find_node
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.gcc.method import Gcc


def match(
    graph: GraphSource,
    other: GraphSource,
    *,
    node: str | None = None,
    to: str | None = None,
    top_k: int = 10,
    pretrained: str | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pa.Table:
    """Rank the nodes of `other` for each node of `graph`, or for one `node`, by structure alone.

    Either graph may be None, for the database. `to` names the one label to search. The gcc encoder
    is the `pretrained` one, or else is trained on both graphs. The columns are `source_label`,
    `source`, `target_label`, `target` and `score`, a cosine. Nodes without edges are left out.
    """
    if top_k < 1:
        raise SettingsError(f"top_k must be at least 1, not {top_k}.")
    settings = {**(settings or {}), **({"pretrained": pretrained} if pretrained else {})}
    compute = Compute(seed, device, bool(settings.pop("deterministic", False)))
    method = registry.create(Gcc.name, Gcc, settings, compute)
    if out is not None:
        check_output(out)
    graphs = [read_source(each)[0] for each in (graph, other)]
    wanted = [np.full(each.num_nodes, True) for each in graphs]
    if node is not None:
        label, row = find_node(graphs[0], node)
        wanted[0] = np.arange(graphs[0].num_nodes) == graphs[0].offsets[label] + row
    if to is not None:
        if to not in graphs[1].nodes:
            raise InputError(unknown("label of the other graph", to, graphs[1].nodes))
        wanted[1][:] = False
        wanted[1][graphs[1].span(to)] = True
    queries, candidates = method.embed_together(graphs, wanted)
    table = _ranked(queries, candidates, top_k)
    if out is not None:
        write_table(table, out)
    return table


def _ranked(queries: Embedding, candidates: Embedding, top_k: int) -> pa.Table:
    vectors = (np.vstack([x.vectors for x in own.labels.values()]) for own in (queries, candidates))
    rows, cosines = most_similar(next(vectors), next(vectors), top_k)
    sources = queries.to_table().drop("vector").take(np.arange(len(rows)).repeat(rows.shape[1]))
    targets = candidates.to_table().drop("vector").take(rows.ravel())
    names = ["source_label", "source", "target_label", "target", "score"]
    return pa.table([*sources.columns, *targets.columns, cosines.ravel()], names)
