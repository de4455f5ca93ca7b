"""Metapaths: read from a user's text, or proposed from a schema."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from hetvec.errors import SettingsError, unknown
from hetvec.graph.graph import Graph, Relation

# A bridge over fewer nodes than this joins everything to everything, and so says nothing.
SMALLEST_BRIDGE = 20

_NAME = r"`(?:[^`]|``)+`|[^-`<>\[\]\s][^-`<>\[\]]*"
_FIRST = re.compile(rf"\s*({_NAME})\s*")
_NEXT = re.compile(rf"(<)?-(?:\[:?({_NAME})\]-)?(>)?\s*({_NAME})\s*")


class Step(NamedTuple):
    """From one label to the next, along `forward` relations and against `backward` ones."""

    source: str
    target: str
    forward: tuple[Relation, ...]
    backward: tuple[Relation, ...]


class Metapath(NamedTuple):
    """Steps that end on the label where they began, so that a walk can repeat them."""

    text: str
    steps: tuple[Step, ...]


def parse_metapath(text: str, labels: Collection[str], relations: Collection[Relation]) -> Metapath:
    """Read `Author-Paper-Author` or `Paper-[CITES]->Paper`. Backticks quote a name.

    A plain dash stands for every relation between its two labels, in either direction.
    """
    names, links = _split(text)
    for name in names:
        if name not in labels:
            raise SettingsError(f"In the metapath {text!r}: {unknown('label', name, labels)}")
    steps = []
    for source, target, (against, type_, along) in zip(names, names[1:], links, strict=False):
        step = _step(source, target, [r for r in relations if type_ in (None, r.type)])
        step = step._replace(
            forward=() if against else step.forward, backward=() if along else step.backward
        )
        if not step.forward and not step.backward:
            near = ", ".join(str(r) for r in relations if source in (r.source, r.target))
            raise SettingsError(
                f"The metapath {text!r} does not chain: no such relation leads from {source} to "
                f"{target}. Relations of {source}: {near or 'none'}."
            )
        steps.append(step)
    if len(names) < 2 or names[0] != names[-1]:
        there_and_back = "-".join(map(_quote, names + (names[-2::-1] or names)))
        raise SettingsError(
            f"The metapath {text!r} must end on the label where it starts, so that a walk can "
            f"repeat it, as in {there_and_back}."
        )
    return Metapath(text, tuple(steps))


def default_metapaths(graph: Graph) -> list[Metapath]:
    """Those that `propose_metapaths` finds in a graph's schema and degrees."""

    def perplexity(step: Step) -> float:
        ends = [graph.edges[relation].source for relation in step.forward]
        ends += [graph.edges[relation].target for relation in step.backward]
        degrees = np.bincount(np.concatenate(ends))
        shares = degrees[degrees > 0] / degrees.sum()
        return round(float(np.exp(-(shares * np.log(shares)).sum())))

    relations = [relation for relation, edges in graph.edges.items() if len(edges)]
    return propose_metapaths(relations, perplexity)


def propose_metapaths(
    relations: Collection[Relation], effective_nodes: Callable[[Step], float]
) -> list[Metapath]:
    """X-Y-X for labels that a relation joins, and the bridge X-M-Y-M-X for those that share an M.

    `effective_nodes` says over how many source nodes a step's edges are in effect spread.
    """
    pairs = {(r.source, r.target) for r in relations} | {(r.target, r.source) for r in relations}
    steps = {pair: _step(*pair, relations) for pair in sorted(pairs)}
    across: dict[str, list[str]] = {}
    for (middle, end), step in steps.items():
        if effective_nodes(step) >= SMALLEST_BRIDGE:
            across.setdefault(middle, []).append(end)
    routes: list[tuple[str, ...]] = [(x, x) if x == y else (x, y, x) for x, y in steps]
    routes += [(x, m, y, m, x) for m, ends in across.items() for x, y in permutations(ends, 2)]
    return [
        Metapath("-".join(map(_quote, route)), tuple(steps[pair] for pair in pairwise(route)))
        for route in routes
    ]


def _step(source: str, target: str, relations: Collection[Relation]) -> Step:
    forward = tuple(r for r in relations if (r.source, r.target) == (source, target))
    backward = tuple(r for r in relations if (r.target, r.source) == (source, target))
    return Step(source, target, forward, backward)


def _split(text: str) -> tuple[list[str], list[tuple[bool, str | None, bool]]]:
    first = _FIRST.match(text)
    names, links, position = ([_unquote(first[1])], [], first.end()) if first else ([], [], 0)
    while link := _NEXT.match(text, position):
        links.append((bool(link[1]), link[2] and _unquote(link[2]), bool(link[3])))
        names.append(_unquote(link[4]))
        position = link.end()
    if not first or position < len(text):
        raise SettingsError(
            f"Cannot read the metapath {text!r} from {text[position:]!r} on. Write it like "
            "Author-Paper-Author or Paper-[CITES]->Paper, with backticks around unusual names."
        )
    return names, links


def _quote(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"


def _unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name.strip()
