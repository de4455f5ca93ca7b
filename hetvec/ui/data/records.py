"""What records say of two nodes: how many name both, and how alike their company is."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hetvec.flows.records.changing import Comparison, compare_periods, proposed_date
from hetvec.flows.records.pairing import Pairing
from hetvec.flows.records.record_specs import ChangeSpec
from hetvec.flows.schema.roles import Role
from hetvec.graph.graph import Graph
from hetvec.tasks.records.counts import Pairs, measures, shrunk_ratio
from hetvec.tasks.records.joins import Join, Route, backwards, joins_between, step_ends, steps_from
from hetvec.tasks.records.order import LearnedOrder, learn_order

MIN_SUPPORT = 2
_KEPT_JOINS = 24


class Occurrences(NamedTuple):
    """The target `rows`, best first, their `measures`, and how many had too few records."""

    join: Join
    rows: np.ndarray
    measures: dict[str, np.ndarray]
    hidden: int


class Likeness(NamedTuple):
    """For each source, its cosine to one node or NaN, and how many targets the two share."""

    cosines: np.ndarray
    shared: np.ndarray


class RecordBook:
    """Counts over a graph's record `labels`. Each join is prepared when it is first asked for."""

    def __init__(self, graph: Graph, labels: Collection[str], merge: Mapping[str, str]) -> None:
        self.graph, self.labels, self._merge = graph, labels, merge
        self.dated = [label for label in labels if proposed_date(graph.nodes[label].properties)]
        self.joins_from = cache(self._joins_from)
        self.pairing, self._order_of, self._profiles_of, self.changes = (
            lru_cache(_KEPT_JOINS)(self._pairing),
            lru_cache(_KEPT_JOINS)(self._order),
            lru_cache(_KEPT_JOINS)(self._profiles),
            lru_cache(_KEPT_JOINS)(self._changes),
        )

    def joins_along(self, routes: Sequence[Route]) -> list[Join]:
        """The joins that these paths make, where they pass through records."""
        sides: dict[tuple[str, str], list[tuple[Route, Route]]] = defaultdict(list)
        for route in routes:
            if at := self.record_at(route):
                sides[route[at].start, route[-1].end].append((backwards(route[:at]), route[at:]))
        return [
            Join(*(tuple(dict.fromkeys(side)) for side in zip(*both, strict=True)))
            for both in sides.values()
        ]

    def record_at(self, route: Route) -> int | None:
        """How many steps of a path lead to a record within it."""
        inner = (at for at in range(1, len(route)) if route[at].start != route[0].start)
        return next((at for at in inner if route[at].start in self.labels), None)

    def support(self, join: Join, row: int) -> np.ndarray:
        """For each target, how many records also name this source."""
        pairs, size = self._pairs(join, row), len(self.graph.nodes[join.target])
        counts = np.bincount(pairs.target, pairs.records, size).astype(np.int64)
        return counts[self.pairing(join).counted_as(join.target, np.arange(size))]

    def occurrences(self, join: Join, row: int, least: int) -> Occurrences:
        """A source's targets with at least so many records, in the order of `hetvec associate`."""
        records, every = self.pairing(join).records, self._pairs(join, row)
        pairs = every.take(every.records >= least)
        pairs = pairs.take(np.lexsort((pairs.target, -self._order_of(join)(records, pairs))))
        counted = measures(pairs.records, records.expected(pairs.source, pairs.target))
        return Occurrences(join, pairs.target, counted, len(every.source) - len(pairs.source))

    def behind(self, join: Join, source: int, target: int) -> tuple[np.ndarray, dict[str, float]]:
        """The records that name a pair, and its `measures`."""
        pairing = self.pairing(join)
        sources = pairing.counted_as(join.source, np.array([source]))
        targets = pairing.counted_as(join.target, np.array([target]))
        rows = pairing.records.behind(sources[0], targets[0])
        counted = measures(np.array([len(rows)]), pairing.records.expected(sources, targets))
        return rows, {name: values[0] for name, values in counted.items()}

    def likeness(self, join: Join, row: int, least: int) -> Likeness:
        """Compare sources by profile: the log ratios of the targets that they stand out with."""
        profiles = self._profiles_of(join, max(least, 1))
        [row] = self.pairing(join).counted_as(join.source, np.array([row]))
        own = profiles[[row]].toarray()[0]
        shared = (profiles.sign() @ np.sign(own)).astype(np.int64)
        shared[row] = 0
        return Likeness(np.where(shared > 0, profiles @ own, np.nan), shared)

    def _joins_from(self, label: str) -> dict[str, Join]:
        """By label, the join through records, where a pair can have more than one."""
        found = {}
        for other in self.graph.nodes if self.labels else ():
            joins = joins_between(self.graph, label, other, self.labels)
            if join := next(filter(self._repeats, joins), None):
                found[other] = join
        return found

    def _repeats(self, join: Join) -> bool:
        ends = (
            np.concatenate([step_ends(self.graph, step)[1] for (step,) in routes])
            for routes in (join.to_source, join.to_target)
        )
        return all(np.bincount(rows).max() > 1 for rows in ends)

    def _pairs(self, join: Join, row: int) -> Pairs:
        pairing = self.pairing(join)
        return pairing.records.pairs_of(pairing.counted_as(join.source, np.array([row])))

    def _pairing(self, join: Join) -> Pairing:
        return Pairing(self.graph, join, self._merge)

    def _order(self, join: Join) -> LearnedOrder:
        pairing = self.pairing(join)
        return learn_order(pairing.records, pairing.keys)

    def _profiles(self, join: Join, least: int) -> csr_array:
        records = self.pairing(join).records.listable

        def standing_out(rows: np.ndarray) -> Pairs:
            pairs = records.pairs_of(rows)
            pairs = pairs.take(pairs.records >= least)
            ratios = shrunk_ratio(pairs.records, records.expected(pairs.source, pairs.target))
            return pairs._replace(worth=np.log(ratios)).take(ratios > 1)

        source, target, _, weights = Pairs.joined(list(map(standing_out, records.blocks())))
        shape = records.sources.shape[1], records.targets.shape[1]
        lengths = np.sqrt(np.bincount(source, weights**2, shape[0]))
        return csr_array((weights / lengths[source], (source, target)), shape=shape)

    def _changes(self, join: Join, spec: ChangeSpec) -> Comparison:
        return compare_periods(self.pairing(join), spec)


def propose_records(graph: Graph, roles: Sequence[Role]) -> list[str]:
    """The labels whose nodes look like events, since no schema says which are."""
    sizes = {label: len(nodes) for label, nodes in graph.nodes.items()}
    routes = [route for role in roles for route in role.routes]

    def is_record(label: str) -> bool:
        steps = [step for step in steps_from(graph, label) if step.end != label]
        largest = max((sizes[step.end] for step in steps), default=0)
        if not steps or 5 * sizes[label] < largest:
            return False
        # As an order has one customer.
        has_owner = any(
            np.mean(np.bincount(step_ends(graph, step)[0], minlength=sizes[label]) == 1) > 0.9
            for step in steps
        )
        leads_on = any(
            sizes[label] > max(sizes.get(route[0].start, 0), sizes.get(route[-1].end, 0))
            for route in routes
            if label in [hop.start for hop in route[1:]]
        )
        is_dated = proposed_date(graph.nodes[label].properties) is not None
        return is_dated or leads_on or sizes[label] > largest * (1 if has_owner else 2)

    return list(filter(is_record, graph.nodes))
