"""How records join two labels, found from the schema."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.steps import Step
from hetvec.models.ranking import pair_matrix

Route = tuple[Step, ...]

_LISTED = 8
_LONGEST_LISTED = 5


@dataclass(frozen=True)
class Join:
    """The routes from a record to the sources that it names, and those to its targets."""

    to_source: tuple[Route, ...]
    to_target: tuple[Route, ...]

    @property
    def source(self) -> str:
        return self.to_source[0][-1].end

    @property
    def through(self) -> str:
        return self.to_source[0][0].start

    @property
    def target(self) -> str:
        return self.to_target[0][-1].end

    @property
    def relations(self) -> set[Relation]:
        return {step.relation for route in self.to_source + self.to_target for step in route}

    def __str__(self) -> str:
        sources = " or ".join(spelt(backwards(route)) for route in self.to_source)
        targets = " or ".join(spelt(route) for route in self.to_target)
        if len(self.to_source) == len(self.to_target) == 1:
            return spelt(backwards(self.to_source[0]) + self.to_target[0])
        return f"{sources}; then {targets}"


def backwards(route: Route) -> Route:
    return tuple(step.back for step in reversed(route))


def spelt(route: Route) -> str:
    """Such as `Customer -PURCHASED-> Order -ORDERS-> Product`."""
    return " ".join([route[0].start, *(f"{step.arrow} {step.end}" for step in route)])


def steps_from(graph: Graph, label: str) -> list[Step]:
    """The steps that leave a label and have edges."""
    return [
        Step(relation, forward)
        for relation, edges in graph.edges.items()
        for forward, start in ((True, relation.source), (False, relation.target))
        if start == label and len(edges)
    ]


def step_ends(graph: Graph, step: Step) -> tuple[np.ndarray, np.ndarray]:
    """For each edge of the step, the row that it leaves and the row that it reaches."""
    edges = graph.edges[step.relation]
    return (edges.source, edges.target) if step.forward else (edges.target, edges.source)


def step_matrix(graph: Graph, step: Step) -> csr_array:
    """The step as 0/1, from the rows that it leaves to those that it reaches."""
    shape = len(graph.nodes[step.start]), len(graph.nodes[step.end])
    return pair_matrix(np.column_stack(step_ends(graph, step)), shape)


def routes_to(graph: Graph, through: str, label: str, far: bool = False) -> tuple[Route, ...]:
    """The steps from a record to a label. With `far`, and where there are none, pairs of steps."""
    firsts = steps_from(graph, through)
    direct = tuple((step,) for step in firsts if step.end == label)
    if direct or not far:
        return direct
    return tuple(
        (first, second)
        for first in firsts
        for second in steps_from(graph, first.end)
        if first.end != through and second.end == label
    )


def joins_between(
    graph: Graph, source: str, target: str, among: Collection[str] = ()
) -> list[Join]:
    """The labels, of all or `among` these, whose nodes name both. That with most comes first."""
    joins = [
        Join(to_source, to_target)
        for through in among or graph.nodes
        if through not in (source, target)
        and (to_source := routes_to(graph, through, source))
        and (to_target := routes_to(graph, through, target))
    ]
    sizes = {join: _joining(graph, join) for join in joins}
    return sorted(filter(sizes.get, joins), key=lambda join: -sizes[join])


def _joining(graph: Graph, join: Join) -> int:
    """How many records name a pair."""
    size = len(graph.nodes[join.through])
    sources, targets = (
        sum(np.bincount(step_ends(graph, step)[0], minlength=size) for (step,) in routes)
        for routes in (join.to_source, join.to_target)
    )
    return int(np.count_nonzero(sources * targets > (join.source == join.target)))


def find_join(
    graph: Graph, source: str, target: str, through: str | None = None, via: Collection[str] = ()
) -> Join:
    """The join that a user means. A side that has any of the types `via` follows only those.

    Records that are named may reach one of the two labels through another node, as an order
    reaches categories through its products.
    """
    for label in (source, target, through or source):
        graph.nodes_of(label)
    join = next(iter(joins_between(graph, source, target)), None) if through is None else None
    if through is not None:
        join = named_join(graph, source, target, through)
    if join is None:
        raise InputError("\n".join(_what_exists(graph, source, target, through)))
    types = {relation.type for relation in join.relations}
    if strays := sorted(set(via) - types):
        raise InputError(unknown(f"relationship type of {join}:", strays[0], types))

    def narrowed(routes: tuple[Route, ...]) -> tuple[Route, ...]:
        return tuple(x for x in routes if any(step.relation.type in via for step in x)) or routes

    return Join(narrowed(join.to_source), narrowed(join.to_target))


def named_join(graph: Graph, source: str, target: str, through: str) -> Join | None:
    """The join through this label, if it takes at most three steps."""
    sides = [routes_to(graph, through, label, label != through) for label in (source, target)]
    if not all(sides) or len(sides[0][0]) + len(sides[1][0]) > 3:
        return None
    # A route that passes through the other end would only go there and come back.
    to_source, to_target = (
        tuple(route for route in routes if len(route) == 1 or route[0].end != other)
        for routes, other in zip(sides, (target, source), strict=True)
    )
    return Join(to_source, to_target) if to_source and to_target else None


def _what_exists(graph: Graph, source: str, target: str, through: str | None) -> Iterator[str]:
    yield f"No {through or 'single'} record joins {source} and {target}."
    if paths := _shortest_paths(graph, source, target):
        yield "These paths do exist between them:"
        yield from (f"  {spelt(path)}" for path in paths)
    else:
        yield f"No path of up to {_LONGEST_LISTED} steps leads from one to the other."
    able = [
        label
        for label in graph.nodes
        if label not in (source, target, through)
        and (join := named_join(graph, source, target, label))
        and (len(join.to_source[0] + join.to_target[0]) > 2 or _joining(graph, join))
    ]
    if able:
        yield f"Name the records on such a path: --through {' or --through '.join(able)}."
        return
    others = [
        f"  {joins[0]}"
        for label in dict.fromkeys([source, target])
        for other in graph.nodes
        if (joins := joins_between(graph, label, other))
    ]
    if others:
        yield "Choose labels that records do join:"
        yield from others[:_LISTED]
    else:
        relations = ", ".join(map(str, list(graph.edges)[:_LISTED])) or "none"
        yield f"No record joins either to any label. The graph's relations are: {relations}."


def _shortest_paths(graph: Graph, source: str, target: str) -> list[Route]:
    """A few paths that pass through no label twice, the shortest first."""
    found: list[Route] = []
    routes: list[Route] = [(step,) for step in steps_from(graph, source)]
    for _ in range(_LONGEST_LISTED):
        found += [route for route in routes if route[-1].end == target]
        # A few ways to each label are enough, and keep a rich schema from exploding.
        open_ = [
            route
            for label in graph.nodes
            if label not in (source, target)
            for route in [each for each in routes if each[-1].end == label][:_LISTED]
        ]
        routes = [
            (*route, step)
            for route in open_
            for step in steps_from(graph, route[-1].end)
            if all(step.end != before.end for before in route)
        ]
    return found[:_LISTED]
