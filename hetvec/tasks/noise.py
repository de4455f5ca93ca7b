"""Perturbed copies of a trial's graph, to measure how a method's score falls with noise.

An edge here is a joined pair of nodes: its mirrors and duplicates, of any type, go with it.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.features.columns import Category, ColumnEncoder, Number, Vector
from hetvec.graph.features.conventions import numbers
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Edges, Graph, Relation
from hetvec.models.sets.problem import GraphProblem
from hetvec.tasks.trial import Trial

RATES = (0.05, 0.1, 0.25, 0.5)
_ADDED, _DELETED, _FEATURES = "added edges", "deleted edges", "features"


class Noise(NamedTuple):
    kind: str
    rate: float


def noisy_trials(trial: Trial, rates: Sequence[float], seed: int) -> Iterator[tuple[Noise, Trial]]:
    """The trial on each perturbed graph. The split stays, and the seed fixes the perturbations."""
    if not rates:
        return
    graph, features = trial.graph, FeatureEncoder.fit(trial.graph)
    # Small graphs must stay apart, and keep the edges that say which nodes are theirs.
    owner = trial.problem.label if isinstance(trial.problem, GraphProblem) else None
    changes = {}
    if graph.num_edges and owner is None:
        changes[_ADDED] = partial(with_added_edges, taken=trial.whole)
    if graph.num_edges:
        changes[_DELETED] = partial(with_deleted_edges, spared=owner)
    if any(features.columns.values()):
        changes[_FEATURES] = partial(with_noisy_features, features=features)
    for kind, change in changes.items():
        for rate in rates:
            noisy = copy(trial)
            noisy.graph = change(graph, rate, np.random.default_rng(seed))
            yield Noise(kind, rate), noisy


def with_deleted_edges(
    graph: Graph, rate: float, rng: np.random.Generator, spared: str | None = None
) -> Graph:
    """Delete floor(rate * edges) edges, among those that touch no node of the label `spared`."""
    keys = {r: own for r, own in _keys(graph).items() if spared not in (r.source, r.target)}
    gone = _share_of(np.unique(_joined(keys)), rate, rng)
    kept = {r: graph.edges[r].where(~np.isin(own, gone)) for r, own in keys.items()}
    return replace(graph, edges={**graph.edges, **kept})


def with_added_edges(graph: Graph, rate: float, rng: np.random.Generator, taken: Graph) -> Graph:
    """Join floor(rate * edges) pairs that `taken` does not, as far as a relation has such pairs.

    Each new edge has the type and the properties of a random old one, and random ends.
    """
    keys, edges, start = _keys(graph), {}, 0
    models = _share_of(np.unique(_joined(keys), return_index=True)[1], rate, rng)
    known: dict[frozenset[str], list[np.ndarray]] = {}
    for relation, own in _keys(taken).items():
        known.setdefault(frozenset(relation[::2]), []).append(own)
    for relation, old in graph.edges.items():
        own_models = models[(start <= models) & (models < start + len(old))] - start
        start += len(old)
        between = known[frozenset(relation[::2])]
        new = _free_pairs(graph, relation, len(own_models), np.concatenate(between), rng)
        between.append(_pair_keys(graph, relation, new))
        rows = np.concatenate([np.arange(len(old)), own_models[: len(new)]])
        edges[relation] = Edges(
            np.concatenate([old.source, new.source]),
            np.concatenate([old.target, new.target]),
            {name: column.take(rows) for name, column in old.properties.items()},
        )
    return replace(graph, edges=edges)


def with_noisy_features(
    graph: Graph, rate: float, rng: np.random.Generator, features: FeatureEncoder
) -> Graph:
    """Perturb the properties that `features` reads.

    A binary value flips, and a word or category becomes a random one of its column, with chance
    `rate`. Any other number gains Gaussian noise of `rate` times its column's standard deviation.
    """
    nodes = dict(graph.nodes)
    for label, encoders in features.columns.items():
        old = nodes[label].properties
        new = {name: _noisy(old[name], kind, rate, rng) for name, kind in encoders.items()}
        nodes[label] = replace(nodes[label], properties={**old, **new})
    return replace(graph, nodes=nodes)


def _share_of(items: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(items)[: math.floor(round(rate * len(items), 6))]


def _keys(graph: Graph) -> dict[Relation, np.ndarray]:
    return {relation: _pair_keys(graph, relation, own) for relation, own in graph.edges.items()}


def _joined(keys: dict[Relation, np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int64), *keys.values()])


def _pair_keys(graph: Graph, relation: Relation, edges: Edges) -> np.ndarray:
    source = edges.source.astype(np.int64) + graph.offsets[relation.source]
    target = edges.target.astype(np.int64) + graph.offsets[relation.target]
    return np.minimum(source, target) << 32 | np.maximum(source, target)


def _free_pairs(
    graph: Graph, relation: Relation, count: int, taken: np.ndarray, rng: np.random.Generator
) -> Edges:
    sources, targets = (len(graph.nodes[label]) for label in relation[::2])
    # Enough that `count` are left after every taken pair, mirror and loop, however dense it is.
    tries = min(sources * targets, 2 * (count + len(taken)) + sources) if count else 0
    cells = rng.choice(sources * targets, tries, replace=False)
    source, target = np.divmod(cells, max(targets, 1))
    drawn = Edges(source.astype(np.int32), target.astype(np.int32))
    keys = _pair_keys(graph, relation, drawn)
    free = np.zeros(len(keys), bool)
    free[np.unique(keys, return_index=True)[1]] = True
    free &= ~np.isin(keys, taken) & (keys >> 32 != keys & 0xFFFFFFFF)
    return drawn.where(free & (free.cumsum() <= count))


def _noisy(
    column: pa.Array, encoder: ColumnEncoder, rate: float, rng: np.random.Generator
) -> pa.Array:
    if isinstance(encoder, Number):
        values = _jittered(numbers(column), np.zeros(len(column), int), rate, rng)
        return pa.array(values, from_pandas=True)
    if isinstance(encoder, Category):
        return _swapped(column, rate, rng)
    is_vector = isinstance(encoder, Vector)
    lists = column if is_vector else pc.utf8_split_whitespace(column.cast(pa.string()))
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts = np.concatenate([[0], np.cumsum(lengths)])
    if is_vector:
        places = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
        members = pa.array(_jittered(numbers(lists.flatten()), places, rate, rng))
    else:
        members = _swapped(lists.flatten(), rate, rng)
    lists = pa.LargeListArray.from_arrays(starts, members, mask=column.is_null())
    return lists if is_vector else pc.binary_join(lists, " ")


def _swapped(values: pa.Array, rate: float, rng: np.random.Generator) -> pa.Array:
    size = len(values)
    others = rng.integers(size, size=size)
    return values.take(np.where(rng.random(size) < rate, others, np.arange(size)))


def _jittered(
    values: np.ndarray, columns: np.ndarray, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """`columns` numbers each value's column. NaN is missing, and stays so."""
    known = ~np.isnan(values)
    if np.isin(values[known], (0, 1)).all():
        return np.where(rng.random(len(values)) < rate, 1 - values, values)
    counts = np.maximum(np.bincount(columns, known), 1)

    def mean(of: np.ndarray) -> np.ndarray:
        return (np.bincount(columns, np.where(known, of, 0)) / counts)[columns]

    spread = np.sqrt(mean((values - mean(values)) ** 2))
    return values + rate * spread * rng.standard_normal(len(values))
