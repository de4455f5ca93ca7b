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
from hetvec.models.ranking import (
    end_labels,
    filtered_ranks,
    known_pairs,
    partner_matrix,
    query_first,
    ruled_out,
)
from hetvec.tasks.candidates import (
    best_partners,
    given_candidates,
    listed,
    namesakes,
    pair_columns,
    pooled,
)
from hetvec.tasks.metrics import Evaluation, rank_evaluation
from hetvec.tasks.records import holding
from hetvec.tasks.records.counts import Records
from hetvec.tasks.restating import Restatement, restatements, restating_links, without
from hetvec.tasks.splits import (
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    draws,
    pair_keys,
    split_items,
    split_keys,
    time_property,
    without_future,
)
from hetvec.tasks.targets import spellings
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial

# Each tested query is scored against every partner, so a large graph tests a sample of queries.
_MOST_SCORES = 500_000_000
_MOST_QUERIES = 10_000
_FEWEST_QUERIES = 500


def find_relation(graph: Graph, name: str) -> Relation:
    """Resolve `[Source.]TYPE[.Target]`."""
    found = [each for each in graph.edges if name in spellings(each)]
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
        self._split_keys = [split_keys(graph, label, task) for label in self._labels]
        self._seed = seed

        self._given, self._pool = None, None
        if candidates is not None:
            self._given = given_candidates(graph, self.problem, candidates)
            self._pool = listed(self._given)
        elif task.namesakes:
            self._pool = namesakes(graph, self._labels[1], task.namesakes)

        self.whole, restating = _without_restatements(graph, relation)
        self._derivation, derived = holding.untangled(self.whole, relation, task.records)
        self.whole = without(self.whole, derived)
        self.dropped = [str(each) for each in restating + derived]

        oriented = query_first(self.problem, pairs)
        self.split, parts, is_scored, seen = self._hold_out(graph, task, oriented)
        is_scored &= (relation.source != relation.target) | (edges.source != edges.target)
        validation, self._test = (
            self._distinct(oriented[is_scored & (parts == part)]) for part in (VALIDATION, TEST)
        )
        self.problem = replace(self.problem, validation=query_first(self.problem, validation))
        training = seen.with_edges(relation, edges.where(parts == TRAIN))
        self.graph = without_future(training, self.split)

    def _hold_out(
        self, graph: Graph, task: Task, pairs: np.ndarray
    ) -> tuple[Split, np.ndarray, np.ndarray, Graph]:
        """The split, each edge's part, which edges may be scored, and `whole` less held records."""
        found, relation = self._derivation, self.relation
        split = found and holding.split_records(
            graph, relation, found.join.through, task, self._seed
        )
        if found and split:
            parts = holding.parts_by_records(graph, relation, found, split)
            parts = _together(pair_keys(*self._end_keys(pairs)), parts, np.minimum)
            is_scored, held = np.ones(len(parts), bool), split.parts != TRAIN
        else:
            split, parts = self._split(graph, task, pairs)
            is_scored = parts == split.parts
            if found is None:
                return split, parts, is_scored, self.whole
            held = holding.records_behind(graph, relation, found, parts != TRAIN)
        self._held_records = int(held.sum())
        return split, parts, is_scored, holding.without_records(self.whole, relation, found, held)

    def _end_keys(self, pairs: np.ndarray) -> list[np.ndarray]:
        return [keys[rows] for keys, rows in zip(self._split_keys, pairs.T, strict=True)]

    def _split(self, graph: Graph, task: Task, pairs: np.ndarray) -> tuple[Split, np.ndarray]:
        """The split, and the parts again with each edge following its mirrors and duplicates."""
        query_keys, partner_keys = self._end_keys(pairs)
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
        rule = np.maximum if split.cutoff is None else np.minimum
        return split, _together(keys, split.parts, rule)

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

    def _still_joined(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """By relation, which (query, partner) pairs an evaluation fit sees joined all the same."""
        source, target = query_first(self.problem, pairs).T
        ends, found = self.relation[::2], dict[str, Any]()
        for other in self.graph.edges if len(pairs) else ():
            if other != self.relation and set(other[::2]) == set(ends):
                matrix = self.graph.matrix(other)
                along = matrix[source, target] if other[::2] == ends else 0
                against = matrix[target, source] if other[::2] == ends[::-1] else 0
                found[str(other)] = along + against > 0
        if self._derivation:
            join = self._derivation.join
            counts = Records.of(self.graph, join).counts(source, target)
            found[f"{join.through} records"] = counts > 0
        return {name: joined for name, joined in found.items() if joined.any()}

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
        joined = np.any([np.zeros(len(pairs), bool), *self._still_joined(pairs).values()], axis=0)

        def among(kept: np.ndarray) -> Evaluation:
            return rank_evaluation(*(column[kept] for column in columns))

        return replace(
            among(contested),
            cold=among(cold) if cold.any() else None,
            unjoined=among(contested & ~joined) if joined.any() else None,
        )

    def predictions(self, fit: Fit, top_k: int = 10) -> pa.Table:
        """Each query's `top_k` best partners that it does not have yet, best first."""
        excluded = ruled_out(self.whole, self._whole_problem())
        pairs, scores = best_partners(fit, excluded, top_k, self._given)
        columns = pair_columns(self.whole, self.relation[::2], *query_first(self.problem, pairs).T)
        return pa.table({**columns, "score": scores})

    def _learn(
        self, method: Ranker, graph: Graph, problem: LinkProblem, pretrained: Path | None
    ) -> Fit:
        if self._derivation:
            held = [self.problem.validation, query_first(problem, self._test)]
            pairs = held[0] if problem.evaluating else np.concatenate(held)
            problem = replace(problem, rehearsal=(self.graph, pairs))
        return method.rank(graph, problem, pretrained)

    def _head(self, graph: Graph, problem: LinkProblem, embedding: Embedding) -> Fit:
        from hetvec.models.linear import rank_vectors

        return rank_vectors(graph, problem, embedding)

    def _whole_problem(self) -> LinkProblem:
        return replace(self.problem, validation=self.problem.validation[:0], evaluating=False)

    def _details(self) -> dict[str, Any]:
        joined, records = self._still_joined(self._test), {}
        if self._derivation:
            join = self._derivation.join
            held = {"label": join.through, "path": str(join), "held_out": self._held_records}
            records = {"records": held}
        return {
            "relation": list(self.relation),
            "query_end": self.problem.query_end,
            "train": len(self.graph.edges[self.relation]),
            "validation": len(self.problem.validation),
            "test": len(self._test),
            "still_joined": int(np.any(list(joined.values()), axis=0).sum()),
            "still_joined_by": {name: int(marks.sum()) for name, marks in joined.items()},
            **records,
        }


def _together(keys: np.ndarray, parts: np.ndarray, rule: np.ufunc) -> np.ndarray:
    """Give the edges that share a key one part, by `np.minimum` or `np.maximum`."""
    _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
    shared = parts[first]
    rule.at(shared, pair, parts)
    return shared[pair]


def _without_restatements(graph: Graph, relation: Relation) -> tuple[Graph, list[Restatement]]:
    """Drop mirror relations, and at either end whatever names a node's partners."""
    found: list[Restatement] = [*restating_links(graph, relation)]
    joined = graph.matrix(relation)
    for label, partners in ((relation.source, joined), (relation.target, joined.T.tocsr())):
        found += restatements(without(graph, [relation, *found]), label, partners)
    return without(graph, found), found
