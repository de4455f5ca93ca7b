"""Hold out a derived relation's pairs together with the whole records that gave them."""

from dataclasses import replace

import numpy as np

from hetvec.graph.graph import Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.tasks.records.derived import Derivation, Derivations
from hetvec.tasks.restating import without
from hetvec.tasks.splits import TEST, TRAIN, VALIDATION, Split, split_items, time_property
from hetvec.tasks.task import Task

NO_RECORDS = "none"


def untangled(
    graph: Graph, relation: Relation, records: str | None = None
) -> tuple[Derivation | None, list[Relation]]:
    """How the relation was derived, if it was, and the relations that were derived from it.

    A relation and one derived from it explain each other. The derived one fits its join better.
    """
    if records == NO_RECORDS:
        return None, []
    finder = Derivations(graph)
    own = finder.named(relation, records) if records else finder.of(relation)
    offspring = [
        other
        for other in graph.edges
        if other != relation
        and (found := finder.of(other, using=relation))
        and not (own and other in own.join.relations and own.kept >= found.kept)
    ]
    if own and own.join.relations.intersection(offspring):
        own = Derivations(without(graph, offspring)).of(relation)
    return own, offspring


def split_records(
    graph: Graph, relation: Relation, through: str, task: Task, seed: int
) -> Split | None:
    """The records' own split, or None if the task asks for one that only pairs or nodes have."""
    columns = graph.nodes[through].properties
    possible = {
        "auto": "split" not in graph.edges[relation].properties,
        "random": True,
        "time": time_property(task, columns) is not None,
        "cold": False,
    }
    if not possible.get(task.split, task.split in columns):
        return None
    return split_items(task, node_keys(graph, through), columns, seed)


def parts_by_records(
    graph: Graph, relation: Relation, found: Derivation, split: Split
) -> np.ndarray:
    """Each edge's part: the first by whose end there are records enough to derive it."""
    edges = graph.edges[relation]
    earlier = split.parts == TRAIN, np.isin(split.parts, [TRAIN, VALIDATION])
    counts = [
        records.counts(edges.source, edges.target)
        for records in (*map(found.records.only, earlier), found.records)
    ]
    enough = _threshold(counts[-1])
    is_training = (counts[0] >= enough) | (counts[-1] == 0)
    return np.select([is_training, counts[1] >= enough], [TRAIN, VALIDATION], TEST).astype(np.int8)


def records_behind(
    graph: Graph, relation: Relation, found: Derivation, held: np.ndarray
) -> np.ndarray:
    """Marks every record that names one of the `held` edges."""
    edges, marked = graph.edges[relation].where(held), np.zeros(len(found.records.used), bool)
    for _, records in found.records.naming(edges.source, edges.target):
        marked[records] = True
    return marked


def without_records(graph: Graph, relation: Relation, found: Derivation, held: np.ndarray) -> Graph:
    """Take away the edges of the `held` records, and what other relations owe to them alone."""
    through, finder = found.join.through, Derivations(graph)
    edges = dict(graph.edges)
    for other, own in graph.edges.items():
        if other == relation:
            continue
        if through in other[::2]:
            gone = [
                held[rows]
                for end, rows in zip(other[::2], (own.source, own.target), strict=True)
                if end == through
            ]
            edges[other] = own.where(~np.any(gone, axis=0))
        elif (kin := finder.of(other)) and kin.join.through == through:
            counts = kin.records.counts(own.source, own.target)
            left = kin.records.only(~held).counts(own.source, own.target)
            edges[other] = own.where((left >= _threshold(counts)) | (counts == 0))
    return replace(graph, edges=edges)


def _threshold(counts: np.ndarray) -> int:
    """How many records a relation seems to ask of a pair."""
    return int(counts[counts > 0].min()) if counts.any() else 1
