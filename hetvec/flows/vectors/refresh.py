"""`refresh`: place new and changed nodes in the live space, and move no other."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from hetvec.connectors.database.connection import Connection
from hetvec.connectors.database.selection import Selection
from hetvec.errors import PublishError
from hetvec.flows import gate, publishing
from hetvec.flows.config import local_config
from hetvec.flows.publishing import PLACED
from hetvec.flows.resources import check_memory
from hetvec.flows.source import GraphSource, read_source
from hetvec.flows.steps import run_step
from hetvec.flows.store import disk
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.run import Run
from hetvec.flows.store.runs import open_run
from hetvec.flows.vectors.embed import Embedded
from hetvec.flows.vectors.fitting import embedder_of
from hetvec.flows.vectors.stability import in_own_space
from hetvec.graph.embedding import Embedding, LabelVectors
from hetvec.graph.graph import Columns, Graph
from hetvec.graph.hashing import hash_column, hash_edges, hash_nodes
from hetvec.models.base import Compute, Embedder


def refresh(
    name: str | None = None,
    graph: GraphSource = None,
    *,
    dry_run: bool = False,
    device: str = "auto",
    connection: Connection = None,
) -> Embedded:
    """Give new and changed nodes vectors under a published name, without retraining.

    The result's embedding holds every vector that is live afterwards.
    """
    with publishing.reserved_publication(connection, name) as (database, place, live):
        if live.kind != "vectors" or live.run is None:
            raise PublishError(f"{live.name!r} holds no complete vectors. Use `hetvec run`.")
        base = open_run(live.run)
        before, config = base.record, local_config()
        same = before.model_dump(include={"name", "pipeline", "method", "config", "seed", "scores"})
        with pruned_run("refresh", config.keep, database=place, previous=base.id, **same) as run:
            with run.step("extract"):
                select = Selection.model_validate(before.config["select"])
                found, origin = read_source(graph, database, None if graph else select)
                run.describe_graph(found, origin, keep=True)
            published = None
            same_graph = run.record.fingerprint == before.fingerprint
            if not (same_graph and publishing.is_intact(base, database)):
                gate.check_size(run.record, before, config.gate.max_loss)
                run_step("fit", place_changed, run, found, device, resumable=False)
                published = publishing.publish_refresh(run, base, database, dry_run)
            if published is None:
                run.update(status="skipped", message="No node needs a new vector.")
                disk.remove(run.folder / "embedding")
        return Embedded(run.record, (run if published else base).embedding(), published)


def place_changed(run: Run, graph: Graph, compute: Compute) -> None:
    """Store the vectors of the changed nodes alone, and the whole embedding with them in it."""
    base = open_run(run.record.previous or "")
    method, live = embedder_of(run.record, compute), base.embedding()
    merge = run.record.config.get("merge", {})
    changed = changed_nodes(*(_read_by(method, each, merge) for each in (graph, base.graph())))
    known = np.zeros(graph.num_nodes, bool)
    for label in graph.nodes.keys() & live.labels.keys():
        known[graph.span(label)] = live.labels[label].nodes.rows_of(graph.nodes[label].ids) >= 0
    changed |= ~known
    placed = Embedding({})
    if changed.any():
        check_memory(method, graph, tables=1)
        placed = in_own_space(lambda own: method.extend(graph, own, changed), live)
    whole = _merged(live, placed, graph)
    gate.check_sound(whole)
    if len(placed):
        run.save_embedding(replace(placed, state={}), PLACED)
    run.save_embedding(whole)
    counts = {"vectors": len(whole), "without_vector": graph.num_nodes - len(whole)}
    counts |= {PLACED: len(placed), "first_vectors": len(whole) - int(known.sum())}
    run.update(counts=counts, reports={"fit": dict(placed.report)})


def _read_by(method: Embedder, graph: Graph, merge: Mapping[str, str]) -> Graph:
    """For a method that reads no properties, a new name is no reason to move."""
    if method.reads_properties:
        return graph

    def only(columns: Columns, names: Collection[str | None]) -> Columns:
        return {name: column for name, column in columns.items() if name in names}

    nodes = {
        label: replace(own, properties=only(own.properties, [merge.get(label)]), other_labels=None)
        for label, own in graph.nodes.items()
    }
    named = [getattr(method.config, setting, None) for setting in ("weight", "sign")]
    edges = {
        relation: replace(own, properties=only(own.properties, named))
        for relation, own in graph.edges.items()
    }
    return Graph(nodes, edges)


def changed_nodes(graph: Graph, before: Graph) -> np.ndarray:
    """Which nodes are new, or differ in a property or in an edge to a node that both graphs hold.

    Gaining a new neighbour, or losing a deleted one, does not count.
    """
    survivors = {label: np.zeros(len(nodes), bool) for label, nodes in before.nodes.items()}
    old_rows = {}
    for label, nodes in graph.nodes.items():
        old_rows[label] = np.full(len(nodes), -1)
        if label in before.nodes:
            old_rows[label] = rows = before.nodes[label].rows_of(nodes.ids)
            survivors[label][rows[rows >= 0]] = True
    now = _digests(graph, {label: rows >= 0 for label, rows in old_rows.items()})
    then = _digests(before, survivors)
    changed = np.ones(graph.num_nodes, bool)
    for label, rows in old_rows.items():
        if (known := rows >= 0).any():
            changed[graph.span(label)][known] = now[label][known] != then[label][rows[known]]
    return changed


def _digests(graph: Graph, shared: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    ids = {label: hash_column(nodes.ids) for label, nodes in graph.nodes.items()}
    digests = {label: hash_nodes(nodes, ids[label]) for label, nodes in graph.nodes.items()}
    for relation, edges in graph.edges.items():
        hashes = hash_edges(graph, relation, ids)
        hashes *= shared[relation.source][edges.source] & shared[relation.target][edges.target]
        np.add.at(digests[relation.source], edges.source, hashes)
        np.add.at(digests[relation.target], edges.target, hashes)
    return digests


def _merged(live: Embedding, placed: Embedding, graph: Graph) -> Embedding:
    """The graph's nodes with their `placed` vectors, or else their `live` ones."""
    labels = {}
    for label, nodes in graph.nodes.items():
        parts = [each.labels[label] for each in (live, placed) if label in each.labels]
        sources = [part.nodes.rows_of(nodes.ids) for part in parts]
        rows = np.flatnonzero(np.any([source >= 0 for source in sources], axis=0))
        if len(rows):
            sources = [source[rows] for source in sources]
            contexts = [part.context for part in parts if part.context is not None]
            labels[label] = LabelVectors(
                replace(nodes, properties={}).take(rows),
                _overlaid([part.vectors for part in parts], sources),
                _overlaid(contexts, sources) if contexts else None,
            )
    return Embedding(labels, live.report, {**live.state, **placed.state})


def _overlaid(tables: list[np.ndarray], rows: list[np.ndarray]) -> np.ndarray:
    """Each table's `rows`, a later table's where it has one, which -1 says that it has not."""
    merged = tables[0][rows[0]]
    for table, wanted in zip(tables[1:], rows[1:], strict=True):
        merged[wanted >= 0] = table[wanted[wanted >= 0]]
    return merged
