"""Link ranking: for each node at one end of a relation, its unseen partners at the other."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, unknown
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.models.base import Fit, LinkProblem, Ranker
from hetvec.models.linear import rank_vectors
from hetvec.models.ranking import (
    end_labels,
    filtered_ranks,
    known_pairs,
    partner_matrix,
    query_first,
    ruled_out,
)
from hetvec.tasks.candidates import best_partners, given_candidates, listed, namesakes, pooled
from hetvec.tasks.metrics import Evaluation, rank_evaluation
from hetvec.tasks.restating import restating_classes, restating_links, without
from hetvec.tasks.splits import (
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    draws,
    pair_keys,
    split_items,
    time_property,
    without_future,
)
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial

# Each tested query is scored against every partner, so a large graph tests a sample of queries.
_MOST_SCORES = 500_000_000
_MOST_QUERIES = 10_000
_FEWEST_QUERIES = 500


def find_relation(graph: Graph, name: str) -> Relation:
    """Resolve `[Source.]TYPE[.Target]`."""
    found = [
        each
        for each in graph.edges
        if name in (each.type, ".".join(each[:2]), ".".join(each[1:]), str(each))
    ]
    if not found:
        choices = {str(each) if "." in name else each.type for each in graph.edges}
        raise InputError(unknown("relation", name, choices))
    if len(found) > 1:
        raise InputError(
            f"{name!r} fits {len(found)} relations. Name one: {', '.join(map(str, found))}."
        )
    return found[0]


def _query_end(relation: Relation, wanted: str | None) -> Literal["source", "target"]:
    if wanted in (None, relation.target):
        return "target"
    if wanted in (relation.source, "source"):
        return "source"
    if wanted == "target":
        return "target"
    raise InputError(
        f"--for {wanted} is no end of {relation}. Choose {relation.source} or {relation.target}."
    )


class LinkTrial(Trial):
    """Rank a relation's partners. `candidates` has `source` and `target` ids to choose among."""

    kind = Ranker
    problem: LinkProblem

    def __init__(
        self, graph: Graph, task: Task, seed: int = 0, candidates: pa.Table | None = None
    ) -> None:
        self.relation = relation = find_relation(graph, task.link or "")
        edges = graph.edges[relation]
        if not len(edges):
            raise InputError(f"{relation} has no edges to learn from. Choose another relation.")
        pairs = np.column_stack([edges.source, edges.target]).astype(np.int32)
        self.problem = LinkProblem(relation, _query_end(relation, task.for_label), pairs[:0], True)
        self._labels = end_labels(self.problem)
        keys = {label: node_keys(graph, label) for label in set(self._labels)}
        self._query_keys, self._partner_keys = (keys[label] for label in self._labels)
        self._seed = seed

        self._given, self._pool = None, None
        if candidates is not None:
            self._given = given_candidates(graph, self.problem, candidates)
            self._pool = listed(self._given)
        elif task.namesakes:
            self._pool = namesakes(graph, self._labels[1], task.namesakes)

        oriented = query_first(self.problem, pairs)
        self.split, parts = self._split(graph, task, oriented)
        is_scored = (parts == self.split.parts) & (
            (relation.source != relation.target) | (edges.source != edges.target)
        )
        validation, self._test = (
            self._distinct(oriented[is_scored & (parts == part)]) for part in (VALIDATION, TEST)
        )
        self.problem = replace(self.problem, validation=query_first(self.problem, validation))
        self.whole, self.dropped = _without_restatements(graph, relation)
        training = self.whole.with_edges(relation, edges.where(parts == TRAIN))
        self.graph = without_future(training, self.split)

    def _split(self, graph: Graph, task: Task, pairs: np.ndarray) -> tuple[Split, np.ndarray]:
        """The split, and the parts again with each edge following its mirrors and duplicates."""
        query_keys, partner_keys = self._query_keys[pairs[:, 0]], self._partner_keys[pairs[:, 1]]
        keys = pair_keys(query_keys, partner_keys)
        columns = dict(graph.edges[self.relation].properties)
        if task.split == "cold":
            split = split_items(task, query_keys, columns, self._seed)
            if self._labels[0] != self._labels[1]:
                return split, split.parts
            as_partner = split_items(task, partner_keys, columns, self._seed).parts
            return split, np.maximum(split.parts, as_partner)
        # An edge with no time or part of its own takes its query's, or else its partner's.
        for label, rows in zip(self._labels, pairs.T, strict=True):
            own = graph.nodes[label].properties
            if task.split == "time":
                name = None if time_property(task, columns) else time_property(task, own)
            else:
                name = task.split if task.split not in columns else None
            if name is not None and name in own:
                columns[name] = own[name].take(rows)
        split = split_items(task, keys, columns, self._seed)
        if split.name == "random":
            return split, split.parts
        # A pair dates from its first edge, but a column that holds out one copy holds out all.
        _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
        parts = split.parts[first]
        (np.maximum if split.cutoff is None else np.minimum).at(parts, pair, split.parts)
        return split, parts[pair]

    def _distinct(self, pairs: np.ndarray) -> np.ndarray:
        codes = pairs[:, 0].astype(np.int64) * len(self._partner_keys) + pairs[:, 1]
        return pairs[np.unique(codes, return_index=True)[1]]

    def _tested(self) -> np.ndarray:
        pairs = self._test
        if self._given is not None:
            pairs = pairs[np.diff(self._given.indptr)[pairs[:, 0]] > 0]
        most = np.clip(_MOST_SCORES // len(self._partner_keys), _FEWEST_QUERIES, _MOST_QUERIES)
        queries = np.unique(pairs[:, 0])
        order = np.argsort(draws(self._query_keys[queries], self._seed, "sample"))
        return pairs[np.isin(pairs[:, 0], queries[order[:most]])]

    def score(self, fit: Fit) -> Evaluation:
        pairs = self._tested()
        excluded = ruled_out(self.whole, self._whole_problem())
        known = partner_matrix(self.graph, self.problem, known_pairs(self.graph, self.problem))
        degrees = known.sum(axis=0)
        predict = pooled(fit, pairs, self._pool, len(degrees))
        ranks, rivals = filtered_ranks(predict, pairs, excluded, self._pool)
        degree_ranks, _ = filtered_ranks(
            lambda rows: np.broadcast_to(degrees, (len(rows), len(degrees))),
            pairs,
            excluded,
            self._pool,
        )
        keys = pair_keys(self._query_keys[pairs[:, 0]], ~self._partner_keys[pairs[:, 1]])
        columns = keys, pairs[:, 0], rivals, ranks, degree_ranks
        # A partner with no rival would rank first whatever the method.
        contested = rivals > 0
        cold = contested & (np.diff(known.indptr)[pairs[:, 0]] == 0)
        return replace(
            rank_evaluation(*(column[contested] for column in columns)),
            cold=rank_evaluation(*(column[cold] for column in columns)) if cold.any() else None,
        )

    def predictions(self, fit: Fit, top_k: int = 10) -> pa.Table:
        """Each query's `top_k` best partners that it does not have yet, best first."""
        excluded = ruled_out(self.whole, self._whole_problem())
        pairs, scores = best_partners(fit, excluded, top_k, self._given)
        columns = {}
        for end, rows in zip(("source", "target"), query_first(self.problem, pairs).T, strict=True):
            label = getattr(self.relation, end)
            columns[f"{end}_label"] = pa.repeat(label, len(rows))
            columns[end] = self.whole.nodes[label].ids.take(rows)
        return pa.table({**columns, "score": scores})

    def _learn(
        self, method: Ranker, graph: Graph, problem: LinkProblem, pretrained: Path | None
    ) -> Fit:
        return method.rank(graph, problem, pretrained)

    def _head(self, graph: Graph, problem: LinkProblem, embedding: Embedding) -> Fit:
        return rank_vectors(graph, problem, embedding)

    def _whole_problem(self) -> LinkProblem:
        return replace(self.problem, validation=self.problem.validation[:0], evaluating=False)

    def _details(self) -> dict[str, Any]:
        return {
            "relation": list(self.relation),
            "query_end": self.problem.query_end,
            "train": len(self.graph.edges[self.relation]),
            "validation": len(self.problem.validation),
            "test": len(self._test),
        }


def _without_restatements(graph: Graph, relation: Relation) -> tuple[Graph, list[str]]:
    """Drop mirror relations, and at either end whatever names a node's partners."""
    mirrors = restating_links(graph, relation)
    dropped = list(map(str, mirrors))
    graph = without(graph, relation.source, mirrors)
    joined = graph.matrix(relation)
    for label, partners in ((relation.source, joined), (relation.target, joined.T.tocsr())):
        found = restating_classes(without(graph, label, [relation]), label, partners)
        dropped += [str(x) if isinstance(x, Relation) else f"{label}.{x}" for x in found]
        graph = without(graph, label, found)
    return graph, dropped
