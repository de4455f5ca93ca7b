"""Keep an evaluation with its run."""

import pyarrow as pa

from hetvec.flows.store.record import Score
from hetvec.flows.store.run import CASES, Run
from hetvec.tasks.metrics import Evaluation


def record_evaluation(run: Run, evaluation: Evaluation) -> None:
    """Record the scores, the main one first, and each case's own for the gate to compare."""
    scores = [
        Score(
            metric=metric,
            value=part.scores[metric],
            baseline=part.baseline[metric],
            baseline_name=part.baseline_name,
            count=len(part.keys),
            subset=subset,
        )
        for subset, part in [("test", evaluation), ("cold", evaluation.cold)]
        if part
        for metric in sorted(
            part.scores.keys() & part.baseline, key=lambda m: (m != part.metric, m)
        )
    ]
    cases = {"case": evaluation.keys, "value": evaluation.values}
    run.save_table(pa.table({**cases, "baseline": evaluation.baseline_values}), CASES)
    run.update(scores=scores)
