"""Keep an evaluation with its run."""

import pyarrow as pa

from hetvec.flows.store.record import Score
from hetvec.flows.store.run import CASES, Run
from hetvec.tasks.metrics import Evaluation


def record_evaluation(run: Run, evaluation: Evaluation) -> None:
    """Record the scores, the main one first, and each case's own for the gate to compare."""
    subsets = {"test": evaluation, "cold": evaluation.cold, "unjoined": evaluation.unjoined}
    scores = [score for name, part in subsets.items() if part for score in scores_of(part, name)]
    cases = {"case": evaluation.keys, "value": evaluation.values}
    run.save_table(pa.table({**cases, "baseline": evaluation.baseline_values}), CASES)
    run.update(scores=scores)


def scores_of(evaluation: Evaluation, subset: str) -> list[Score]:
    """Each measure beside its baseline's, the main one first."""
    metrics = evaluation.scores.keys() & evaluation.baseline
    return [
        Score(
            metric=metric,
            value=evaluation.scores[metric],
            baseline=evaluation.baseline[metric],
            baseline_name=evaluation.baseline_name,
            count=len(evaluation.keys),
            subset=subset,
        )
        for metric in sorted(metrics, key=lambda metric: (metric != evaluation.metric, metric))
    ]
