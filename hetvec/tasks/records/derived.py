"""Relations that were derived from records, and so cannot be held out pair by pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, product, starmap

import numpy as np

from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.steps import Step
from hetvec.tasks.records.best import PLAIN_ORDERS, ranked
from hetvec.tasks.records.counts import Records, ranges
from hetvec.tasks.records.joins import Join, Route, backwards, find_join, step_matrix, steps_from
from hetvec.tasks.restating import without

_FEWEST_EDGES = 20
_MOST_JOINS = 300
_SIEVED, _SAMPLED, _MOST_TRIPLES = 30, 2000, 2_000_000
# Records may have been deleted since the relation was made.
_LEAST_COVERED = 0.98


@dataclass(frozen=True, eq=False)
class Derivation:
    """Of the pairs that `join` gives a source, `kept` is the usual share that the relation has."""

    join: Join
    records: Records
    kept: float


class Derivations:
    """Finds the records behind a graph's relations. The graph does not say, so the edges must.

    A relation is derived if records join nearly all its pairs, and it has either half of the pairs
    that they join, or those with the highest counts or ratios.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._steps = {label: steps_from(graph, label) for label in graph.nodes}
        self._matrix = cache(partial(step_matrix, graph))

    def of(self, relation: Relation, using: Relation | None = None) -> Derivation | None:
        """The records that explain a relation best. With `using`, of the short joins over that."""
        edges = self._graph.edges[relation]
        proper = np.flatnonzero((edges.source != edges.target) | (relation[0] != relation[2]))
        if len(proper) < _FEWEST_EDGES:
            return None
        if using and not {*using[::2]} & {*relation[::2]}:
            return None
        sample = np.random.default_rng(0).choice(proper, min(_SAMPLED, len(proper)), replace=False)
        pairs = edges.source[sample], edges.target[sample]
        short = self._short_joins(relation, using)
        for joins in [short] if using else [short, self._long_joins(relation)]:
            likely = (join for join in islice(joins, _MOST_JOINS) if self._may_cover(join, *pairs))
            if found := [each for join in likely if (each := self._tested(join, relation, *pairs))]:
                return max(found, key=lambda each: each.kept)
        return None

    def named(self, relation: Relation, through: str) -> Derivation:
        """The join through the label that a user gave, whatever the edges look like."""
        others = without(self._graph, [relation])
        join = find_join(others, relation.source, relation.target, through)
        return Derivation(join, Records.of(self._graph, join), 1.0)

    def _leaving(self, label: str, relation: Relation) -> list[Step]:
        return [step for step in self._steps[label] if step.relation != relation]

    def _short_joins(self, relation: Relation, using: Relation | None) -> Iterator[Join]:
        """Through each label: by every two relations, and by all of them together."""

        def sides(end: str, through: str) -> list[tuple[Route, ...]]:
            routes = tuple((x.back,) for x in self._leaving(end, relation) if x.end == through)
            return [(route,) for route in routes] + [routes] * (len(routes) > 1)

        for through in self._graph.nodes:
            if using is None or through in using[::2]:
                both = product(sides(relation.source, through), sides(relation.target, through))
                yield from (x for x in starmap(Join, both) if using is None or using in x.relations)

    def _long_joins(self, relation: Relation) -> Iterator[Join]:
        """Three steps. Of the two labels on the way, that with more nodes holds the records."""
        nodes, lasts = self._graph.nodes, self._leaving(relation.target, relation)
        for first in self._leaving(relation.source, relation):
            for middle, last in product(self._leaving(first.end, relation), lasts):
                if middle.end != last.end or middle in (first.back, last):
                    continue
                if len(nodes[first.end]) >= len(nodes[last.end]):
                    yield Join(((first.back,),), ((middle, last.back),))
                else:
                    yield Join(((middle.back, first.back),), ((last.back,),))

    def _may_cover(self, join: Join, source: np.ndarray, target: np.ndarray) -> bool:
        """A quick look at a few pairs, which rules out nearly every join."""
        misses = (
            not np.isin(self._records(join.to_source, a), self._records(join.to_target, b)).any()
            for a, b in zip(source[:_SIEVED], target[:_SIEVED], strict=True)
        )
        return len(list(islice(filter(None, misses), 3))) < 3

    def _records(self, routes: tuple[Route, ...], row: int) -> np.ndarray:
        found = []
        for route in routes:
            rows = np.array([row])
            for matrix in map(self._matrix, backwards(route)):
                starts = matrix.indptr[rows]
                rows = matrix.indices[ranges(starts, matrix.indptr[rows + 1] - starts)]
            found.append(rows)
        return np.concatenate(found)

    def _tested(
        self, join: Join, relation: Relation, source: np.ndarray, target: np.ndarray
    ) -> Derivation | None:
        """Compare all that records and the relation hold for the sources of some sampled edges."""
        records, edges = Records.of(self._graph, join), self._matrix(Step(relation, True))
        rows = source[np.sort(np.unique(source, return_index=True)[1])]
        triples = records.listable.triples[rows]
        rows = np.sort(rows[np.cumsum(triples) - triples < _MOST_TRIPLES])
        among = np.isin(source, rows)
        covered = np.mean(records.counts(source[among], target[among]) > 0)
        pairs = records.listable.pairs_of(rows)
        if covered < _LEAST_COVERED or not len(pairs.source):
            return None
        # Shuffled, so that ties fall by chance.
        pairs = pairs.take(np.random.default_rng(0).permutation(len(pairs.source)))
        has = edges[pairs.source, pairs.target] > 0
        if records.one_label:
            has |= edges[pairs.target, pairs.source] > 0
        joined, owned = np.bincount(pairs.source), np.bincount(pairs.source, has)
        kept = float(np.mean(owned[joined > 0] / joined[joined > 0]))

        def lead(scores: np.ndarray) -> float:
            """1 if each source's own pairs top its list, and 0 if they lie anywhere in it."""
            places, ranks = ranked(pairs.source, scores, len(scores))
            by_chance = np.sum(owned**2 / np.maximum(joined, 1))
            on_top = has[places][ranks < owned[pairs.source[places]]].sum()
            return (on_top - by_chance) / max(owned.sum() - by_chance, 1)

        best = max(lead(order(records, pairs)) for order in PLAIN_ORDERS.values())
        # Records that join nearly everything join any relation's pairs, unless it has the best.
        lacked = len(rows) * np.count_nonzero(records.target_totals) - has.sum()
        telling = (~has).sum() <= 0.75 * lacked
        is_derived = best >= 0.95 or (telling and (kept >= 0.5 or best >= 0.4))
        return Derivation(join, records, kept) if is_derived else None
