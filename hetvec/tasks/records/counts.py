"""How many records name each pair, and how many would by chance. Never all pairs at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from operator import add, matmul
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaincinv

from hetvec.graph.graph import Graph
from hetvec.models.ranking import row_of
from hetvec.tasks.records.joins import Join, Route, step_matrix

# What the ratio adds to a count and to its expectation, as in Noren, Hopstadius and Bate 2013.
SHRINKAGE = 0.5
# How many (source, record, target) triples are listed. Records beyond that are only looked up.
MOST_TRIPLES = 150_000_000
_BLOCK = 1 << 18


class Pairs(NamedTuple):
    """Source and target rows, how many records name both, and what those are worth together."""

    source: np.ndarray
    target: np.ndarray
    records: np.ndarray
    worth: np.ndarray

    def take(self, places: np.ndarray) -> Pairs:
        return Pairs(*(column[places] for column in self))

    @staticmethod
    def joined(parts: list[Pairs]) -> Pairs:
        rows = np.zeros(0, np.int32)
        none = Pairs(rows, rows, rows, np.zeros(0, np.float32))
        return Pairs(*map(np.concatenate, zip(none, *parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Records:
    """What each record names, as 0/1 records x sources and records x targets.

    A record counts once for a pair, however many edges it has to either, and only if it is `used`.
    One that names more pairs than usual says less about each, and so has a `worth` under 1.
    Within `one_label`, a node does not pair with itself.
    """

    sources: csr_array
    targets: csr_array
    one_label: bool
    used: np.ndarray
    sizes: np.ndarray
    worth: np.ndarray
    by_source: csr_array
    complex_targets: csr_array

    @staticmethod
    def of(graph: Graph, join: Join) -> Records:
        """Records that name neither a source nor a target are not used."""
        sources = _named(graph, join.to_source)
        targets = sources if join.to_source == join.to_target else _named(graph, join.to_target)
        left, right = (np.diff(each.indptr).astype(np.int64) for each in (sources, targets))
        sizes = left * right
        usual = np.median(sizes[sizes > 0]) if sizes.any() else 1
        return Records(
            sources,
            targets,
            one_label=join.source == join.target,
            used=left + right > 0,
            sizes=sizes,
            worth=np.sqrt(usual / np.maximum(sizes, usual)),
            by_source=sources.T.tocsr(),
            complex_targets=targets.astype(np.complex128),
        )

    def only(self, kept: np.ndarray) -> Records:
        """The records that a boolean array marks. No matrix is copied."""
        return replace(self, used=self.used & kept)

    @cached_property
    def total(self) -> int:
        return int(self.used.sum())

    @cached_property
    def source_totals(self) -> np.ndarray:
        return self.used.astype(np.int32) @ self.sources

    @cached_property
    def target_totals(self) -> np.ndarray:
        return self.used.astype(np.int32) @ self.targets

    @cached_property
    def triples(self) -> np.ndarray:
        """For each source, the targets of its records, counted as often as they come."""
        return (np.diff(self.targets.indptr).astype(np.int64) * self.used) @ self.sources

    @cached_property
    def listable(self) -> Records:
        """All but the `outsize` records."""
        return self.only(~self.outsize.used)

    @cached_property
    def outsize(self) -> Records:
        """The largest records, without which the others' triples can all be listed."""
        sizes, marked = self.sizes * self.used, np.zeros(len(self.sizes), bool)
        if sizes.sum() > MOST_TRIPLES:
            order = np.argsort(sizes, kind="stable")
            marked[order[np.cumsum(sizes[order]) > MOST_TRIPLES]] = True
        return self.only(marked)

    def expected(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The records that would name both if the two had nothing to do with each other."""
        return self.source_totals[source] / max(self.total, 1) * self.target_totals[target]

    def records_of(self, rows: np.ndarray) -> csr_array:
        """These sources x the records that name them."""
        own = self.by_source[rows]
        own.data *= self.used[own.indices]
        own.eliminate_zeros()
        return own

    def pairs_of(self, rows: np.ndarray) -> Pairs:
        """Every pair of these sources that a record names, source by source."""
        own = self.records_of(rows)
        # One complex product sums both the records and their worth.
        own.data = 1 + 1j * self.worth[own.indices]
        product = own @ self.complex_targets
        pairs = Pairs(
            np.repeat(rows.astype(np.int32), np.diff(product.indptr)),
            product.indices.astype(np.int32, copy=False),
            product.data.real.astype(np.int32),
            product.data.imag.astype(np.float32),
        )
        return pairs.take(pairs.source != pairs.target) if self.one_label else pairs

    def blocks(self, costs: np.ndarray | None = None) -> list[np.ndarray]:
        """The sources that have a cost, by default their triples, in blocks that fit the cache."""
        costs = self.triples if costs is None else costs
        rows = np.flatnonzero(costs)
        # Each product also takes time for every target that there is.
        return [rows[part] for part in _slices(costs[rows], max(_BLOCK, self.targets.shape[1]))]

    def counts(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """How many records name each of these pairs."""
        found, wanted = np.zeros(len(source), np.int64), pair_codes(source, target)
        order = np.argsort(wanted)
        wanted, listable = wanted[order], self.listable
        is_asked = np.bincount(source, minlength=self.sources.shape[1]) > 0
        for rows in self.blocks(listable.triples * is_asked):
            pairs = listable.pairs_of(rows)
            codes = pair_codes(pairs.source, pairs.target)
            known = np.argsort(codes)
            part = slice(*np.searchsorted(wanted, [int(rows[0]) << 32, int(rows[-1] + 1) << 32]))
            at, hit = _find(codes[known], wanted[part])
            found[order[part][hit]] = pairs.records[known[at[hit]]]
        for place, _ in self.outsize.naming(source, target):
            np.add.at(found, place, 1)
        return found

    def naming(self, source: np.ndarray, target: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """In blocks, each (place among these pairs, record) where the record names the pair.

        It looks through each source's records, so a record's size hardly matters.
        """
        if not self.total:
            return
        starts, records, entries = self._lookup
        lengths = self.source_totals[source].astype(np.int64)
        for part in _slices(lengths, _BLOCK):
            place = np.repeat(np.arange(part.start, part.stop), lengths[part])
            record = records[ranges(starts[source[part]], lengths[part])]
            wanted = pair_codes(record, target[place])
            # A search for ascending numbers stays in the cache, and is several times as fast.
            order = np.argsort(wanted)
            hit = order[_find(entries, wanted[order])[1]]
            yield place[hit], record[hit]

    def added_to(self, pairs: Pairs) -> Pairs:
        """The pairs, with these records counted too."""
        records, worth = pairs.records.copy(), pairs.worth.copy()
        for place, record in self.naming(pairs.source, pairs.target):
            np.add.at(records, place, np.int32(1))
            np.add.at(worth, place, self.worth[record].astype(np.float32))
        return pairs._replace(records=records, worth=worth)

    def behind(self, source: int, target: int) -> np.ndarray:
        """The records that name one pair."""
        own = row_of(self.by_source, source)
        return own[self.used[own] & (self.targets[own][:, [target]].toarray()[:, 0] > 0)]

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own, rows = self.records_of(np.arange(self.sources.shape[1])), np.flatnonzero(self.used)
        named = self.targets[rows]
        entries = pair_codes(np.repeat(rows, np.diff(named.indptr)), named.indices)
        return own.indptr, own.indices, entries


def shrunk_ratio(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (count + SHRINKAGE) / (expected + SHRINKAGE)


def measures(count: np.ndarray, expected: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a pair. The interval is the central 95% of the ratio's gamma posterior."""
    seen = np.flatnonzero(np.bincount(count))
    limits = np.zeros((2, count.max(initial=0) + 1))
    limits[:, seen] = gammaincinv(seen + SHRINKAGE, [[0.025], [0.975]])
    low, high = (limit[count] / (expected + SHRINKAGE) for limit in limits)
    ratios = {"ratio": shrunk_ratio(count, expected), "ratio_low": low, "ratio_high": high}
    return {"count": count.astype(np.int64), "expected": expected, **ratios}


def pair_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two rows as one number, which sorts by the first and then the second."""
    return first.astype(np.int64) << 32 | second


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _named(graph: Graph, routes: tuple[Route, ...]) -> csr_array:
    matrices = (reduce(matmul, [step_matrix(graph, step) for step in route]) for route in routes)
    named = reduce(add, matrices)
    named.sum_duplicates()
    named.data = np.ones(named.nnz, np.int32)
    return named


def _find(ascending: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each wanted number is, and whether it is there."""
    at = np.searchsorted(ascending, wanted)
    hit = at < len(ascending)
    hit[hit] = ascending[at[hit]] == wanted[hit]
    return at, hit


def _slices(costs: np.ndarray, size: int) -> list[slice]:
    """Cut items into runs that each cost about `size`."""
    before = (np.cumsum(costs) - costs) // size
    cuts = np.flatnonzero(np.diff(before, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*cuts.tolist(), len(costs)])]
