"""Which pairs are new, have risen or have vanished, in later records against earlier ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from hetvec.models.parallel import in_parallel
from hetvec.tasks.records.counts import Pairs, Records

KINDS = ("new", "risen", "vanished")
_LEAST_RISE = 1.5
_MOST_CHANCE = 0.01


class Changes(NamedTuple):
    """By kind, a place in `KINDS`, and within a kind the least likely by chance first."""

    kind: np.ndarray
    source: np.ndarray
    target: np.ndarray
    before: np.ndarray
    after: np.ndarray
    expected: np.ndarray


def find_changes(
    records: Records, before: np.ndarray, after: np.ndarray, min_count: int, mirrored: bool
) -> Changes:
    """Compare two sets of records. Where each pair is `mirrored`, it is listed one way only.

    A new pair has `min_count` later records and no earlier one. A risen one has grown by half in
    its share of the records, and a vanished one has no later record, both by more than chance.
    """
    # With a later record worth 1 and an earlier one 0, a pair's worth is its later count.
    records = replace(records.only(before | after), worth=after.astype(float))
    listable, outsize = records.listable, records.outsize
    share, listable_share = (x.only(after).total / max(x.total, 1) for x in (records, listable))

    def of_block(rows: np.ndarray) -> Pairs:
        pairs = listable.pairs_of(rows)
        pairs = pairs.take(
            (pairs.records >= min_count) & ((pairs.source < pairs.target) | (not mirrored))
        )
        return outsize.added_to(pairs.take(_kinds(pairs, listable_share, min_count)[0] >= 0))

    pairs = Pairs.joined(list(in_parallel(of_block, listable.blocks())))
    kind, chance = _kinds(pairs, share, min_count)
    order = np.lexsort((pairs.target, pairs.source, -pairs.records, chance, kind))
    order = order[kind[order] >= 0]
    pairs, later = pairs.take(order), pairs.worth[order].astype(np.int64)
    earlier = pairs.records - later
    expected = earlier * share / max(1 - share, 1e-12)
    return Changes(kind[order], pairs.source, pairs.target, earlier, later, expected)


def _kinds(pairs: Pairs, share: float, min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's kind or -1, and the chance of so lopsided a split if `share` of all are later."""
    later = pairs.worth.astype(np.int64)
    earlier, chance = pairs.records - later, np.ones(len(later))
    rose = (later >= min_count) & (later * (1 - share) >= _LEAST_RISE * earlier * share)
    chance[rose] = bdtrc(later[rose] - 1, pairs.records[rose], share)
    chance[later == 0] = (1 - share) ** earlier[later == 0]
    is_clear = chance <= _MOST_CHANCE
    return np.select([rose & (earlier == 0), rose & is_clear, is_clear], [0, 1, 2], -1), chance
