"""Each source's best pairs under an order, in time that no record's size can spoil."""

from collections.abc import Callable

import numpy as np

from hetvec.models.parallel import in_parallel
from hetvec.tasks.records.counts import Pairs, Records, pair_codes, ranges, shrunk_ratio

Order = Callable[[Records, Pairs], np.ndarray]


def by_count(records: Records, pairs: Pairs) -> np.ndarray:
    return pairs.records.astype(np.float32)


def by_ratio(records: Records, pairs: Pairs) -> np.ndarray:
    expected = records.expected(pairs.source, pairs.target)
    return shrunk_ratio(pairs.records, expected).astype(np.float32)


PLAIN_ORDERS: dict[str, Order] = {"count": by_count, "ratio": by_ratio}


def ranked(source: np.ndarray, scores: np.ndarray, top_k: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of each source's `top_k` highest scores, best first, and their ranks from 0."""
    bits = scores.astype(np.float32).view(np.int32)
    # Floats of one sign sort as their bits do, so this is an unsigned number that falls with them.
    falling = np.where(bits < 0, bits, ~bits & 0x7FFFFFFF).view(np.uint32)
    order = np.argsort(pair_codes(source, falling))
    starts = np.flatnonzero(np.diff(source[order], prepend=-1))
    lengths = np.minimum(np.diff(starts, append=len(order)), min(top_k, len(order)))
    places = ranges(starts, lengths)
    return order[places], places - np.repeat(starts, lengths)


def best_pairs(
    records: Records, order: Order, top_k: int, min_count: int = 1, only: np.ndarray | None = None
) -> Pairs:
    """The `top_k` pairs of each source, or of `only` these, best first.

    Where records are outsize, the others choose twice as many pairs, and all then count them.
    """
    listable, outsize = records.listable, records.outsize
    top_k = min(top_k, records.targets.shape[1])

    def best(among: Records, pairs: Pairs, count: int) -> Pairs:
        return pairs.take(ranked(pairs.source, order(among, pairs), count)[0])

    def of_block(rows: np.ndarray) -> Pairs:
        pairs = listable.pairs_of(rows)
        if min_count > 1:
            pairs = pairs.take(pairs.records + outsize.source_totals[pairs.source] >= min_count)
        if not outsize.total:
            return best(records, pairs, top_k)
        pairs = outsize.added_to(_filled(best(listable, pairs, 2 * top_k), outsize, rows, top_k))
        return best(records, pairs.take(pairs.records >= min_count), top_k)

    if only is not None:
        return of_block(only)
    costs = listable.triples + 2 * top_k * outsize.source_totals.astype(np.int64)
    return Pairs.joined(list(in_parallel(of_block, records.blocks(costs))))


def _filled(pairs: Pairs, outsize: Records, rows: np.ndarray, top_k: int) -> Pairs:
    """A source with too few pairs gets more, as yet uncounted, from its widest outsize record."""
    sizes = np.bincount(np.searchsorted(rows, pairs.source), minlength=len(rows))
    rows = rows[sizes < top_k]
    place, record = outsize.records_of(rows).nonzero()
    starts = outsize.targets.indptr
    widths = starts[record + 1] - starts[record]
    widest = ranked(place, widths, 1)[0]
    lengths = np.minimum(widths[widest], top_k + outsize.one_label)
    source = np.repeat(rows[place[widest]].astype(np.int32), lengths)
    target = outsize.targets.indices[ranges(starts[record[widest]], lengths)].astype(np.int32)
    is_new = ~np.isin(pair_codes(source, target), pair_codes(pairs.source, pairs.target), True)
    more = Pairs(source, target, np.zeros_like(source), np.zeros(len(source), np.float32))
    return Pairs.joined([pairs, more.take(is_new & ((source != target) | (not outsize.one_label)))])
