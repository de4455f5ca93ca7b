"""What a run must show before it is published."""

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import CASES, Run
from hetvec.flows.store.runs import HeldError, open_run, runs
from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.tasks.task import Task

FEWEST_CASES = 30
_RECENT = 5


def hold(reason: str) -> NoReturn:
    raise HeldError(
        f"The run is held: {reason}.\nNothing was published, and what was live stays live. If "
        "this is expected, publish it with `hetvec run --force`."
    )


def check_size(record: RunRecord, live: RunRecord, max_loss: float) -> None:
    """Hold a graph that lost much of what the live run read, in all or of one sizeable kind."""
    if record.config.get("select") != live.config.get("select"):
        return
    for kind in ("nodes", "edges"):
        before: Mapping[str, int] = live.counts.get(kind, {})
        now: Mapping[str, int] = record.counts[kind]
        total = sum(before.values())
        parts = [(kind, total, sum(now.values()), max_loss)] + [
            (f"{name} {kind}", size, now.get(name, 0), max(max_loss, 0.5))
            for name, size in before.items()
            if size >= max(100, total / 100)
        ]
        for what, was, left, allowed in parts:
            if left < (1 - allowed) * was:
                hold(f"the graph lost {1 - left / was:.0%} of its {what} ({was:,} to {left:,})")


def check_not_rolled_back(record: RunRecord, live: RunRecord) -> None:
    """Hold a run that would publish again what a person has rolled back."""
    for other in runs() if live.by_hand else ():
        same = (other.slot, other.inputs) == (record.slot, record.inputs)
        if same and other.went_live and other.started > live.started:
            hold(f"run {other.id} had this graph and config, and was rolled back")


def check_sound(embedding: Embedding) -> None:
    """Hold vectors that no query could use. Nothing overrides this."""
    zeros, spread = 0, 0.0
    problem = None
    for label, part in embedding.labels.items():
        tables = [part.vectors] if part.context is None else [part.vectors, part.context]
        if not all(np.isfinite(table).all() for table in tables):
            problem = f"some {label} vectors are not finite"
            break
        zeros += len(part.vectors) - int(np.count_nonzero(part.vectors.any(axis=1)))
        sample = unit_rows(part.vectors[:: len(part.vectors) // 1000 + 1])
        spread = max(spread, float(np.ptp(sample, axis=0).max()))
    else:
        if zeros > len(embedding) / 2:
            problem = "most vectors are zero"
        elif spread < 1e-4 and len(embedding) >= FEWEST_CASES:
            problem = "each label's vectors all point the same way"
    if problem:
        raise HeldError(
            f"The run is held: {problem}.\nNothing was published, and what was live stays live. "
            "Check the method's settings, such as its learning rate."
        )


def is_worse(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether scores on the same cases are lower by more than chance explains.

    Three standard errors cover the choice of cases, and 2% the luck of a seed: a nightly job makes
    hundreds of comparisons a year. Few cases with skewed scores can hide a large drop from that
    test, so a drop of over 10% also counts when a sign test is as sure of it.
    """
    if len(ours) < FEWEST_CASES:
        return False
    drops, level = theirs - ours, abs(np.mean(theirs))
    mostly_lower = np.sign(drops).sum() > 3 * np.sqrt(np.count_nonzero(drops))
    return bool(
        drops.mean() > 3 * _error(drops) + 0.02 * level
        or (drops.mean() > 0.1 * level and mostly_lower)
    )


def check_not_worse(ours: np.ndarray, theirs: np.ndarray, run_id: str) -> None:
    if is_worse(ours, theirs):
        hold(
            f"it scores {ours.mean():.3f} on {len(ours):,} held-out cases, where run {run_id} "
            f"scores {theirs.mean():.3f}"
        )


def check_not_collapsed(ours: np.ndarray, theirs: np.ndarray, rival: RunRecord) -> None:
    """Hold a fit of scrambled edges, on which the rival's fit fails just as badly as it does.

    After a real change, however large, the new fit is well ahead of the old one.
    """
    if len(ours) < FEWEST_CASES or not rival.scores or rival.scores[0].count < FEWEST_CASES:
        return
    before = rival.scores[0].value
    if ours.mean() + 3 * _error(ours) < before / 2 and not is_worse(theirs, ours):
        hold(
            f"it scores {ours.mean():.3f} on {len(ours):,} held-out cases, where run {rival.id} "
            f"scored {before:.3f} on the graph of its day, so the edges may be scrambled"
        )


def check_beats_baseline(ours: np.ndarray, baseline: np.ndarray, name: str) -> None:
    """Hold a predictor that is not ahead of the trivial one, in a one-sided test at 5%."""
    if len(ours) >= FEWEST_CASES and np.mean(ours - baseline) <= 1.645 * _error(ours - baseline):
        hold(
            f"it scores {ours.mean():.3f} on {len(ours):,} held-out cases, which does not clearly "
            f"beat the {name} baseline's {baseline.mean():.3f}"
        )


def judge_task(run: Run) -> None:
    """Hold a predictor unless it beats its baseline, and matches recent runs on their cases."""
    record = run.record
    if not record.scores:
        return
    ours = run.table(CASES)
    values = ours["value"].to_numpy()
    check_beats_baseline(values, ours["baseline"].to_numpy(), record.scores[0].baseline_name)

    def question(each: RunRecord) -> list[object]:
        return [each.config["spec"].get(name) for name in Task.model_fields]

    for rival in rivals(record):
        if question(rival) == question(record) and open_run(rival.id).is_sound(CASES):
            theirs = open_run(rival.id).table(CASES)
            _, here, there = np.intersect1d(ours["case"], theirs["case"], return_indices=True)
            check_not_worse(values[here], theirs["value"].to_numpy()[there], rival.id)


def rivals(record: RunRecord) -> list[RunRecord]:
    """The live run and those that were live just before it, which a new run must match.

    The list ends at a run that a person put there, since that one sets a new standard.
    """
    if record.previous is None:
        return []
    earlier = sorted(
        (other for other in runs() if other.went_live and other.slot == record.slot),
        key=lambda other: (other.id == record.previous, other.went_live),
        reverse=True,
    )
    found = []
    for other in earlier:
        if other.command == record.command:
            found.append(other)
        if other.by_hand or other.previous is None:
            break
    return found[:_RECENT]


def _error(differences: np.ndarray) -> float:
    return float(np.std(differences, ddof=1) / np.sqrt(len(differences)))
