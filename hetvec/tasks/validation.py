"""Judge settings on a trial's validation part, which the fit that is judged never sees.

Methods learn from the validation data that they are given: they stop by it, or take its edges as
evidence. So the fit gets a share of the training part in its place. The test part is never read.
"""

from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.hashing import node_keys
from hetvec.models.base import ClassProblem, Method
from hetvec.models.ranking import validation_mrr
from hetvec.tasks.metrics import top_class_f1
from hetvec.tasks.splits import draws, pair_keys
from hetvec.tasks.trial import Trial

_INNER_SHARE = 0.125
_FEWEST_CASES = 10


def validation_metric(trial: Trial) -> str:
    """The name of what `validation_score` measures. It refuses a trial that cannot tell."""
    problem = trial.problem
    if len(problem.validation) < _FEWEST_CASES:
        raise InputError(
            f"There are {len(problem.validation)} validation cases, and choosing settings needs "
            f"at least {_FEWEST_CASES}. Hold more out with --validation-share, or add data."
        )
    if isinstance(problem, ClassProblem):
        return "micro_f1_top_k" if problem.multilabel else "accuracy"
    return "mrr"


def validation_score(trial: Trial, method: Method, pretrained: Path | None = None) -> float:
    problem, inner = trial.problem, copy(trial)
    if isinstance(problem, ClassProblem):
        _hold_out_rows(inner, method.compute.seed)
        chances = inner.fit(method, pretrained).predict(problem.validation)
        return top_class_f1(chances, problem.validation_targets)
    _hold_out_edges(inner, method.compute.seed)
    return validation_mrr(trial.graph, problem)(inner.fit(method, pretrained).predict)


def _hold_out_rows(trial: Trial, seed: int) -> None:
    problem = trial.problem
    rows, targets = problem.train, problem.train_targets
    held = _is_held(node_keys(trial.graph, problem.label)[rows], seed)
    trial.problem = replace(
        problem,
        train=rows[~held],
        train_targets=targets[~held],
        validation=rows[held],
        validation_targets=targets[held],
    )


def _hold_out_edges(trial: Trial, seed: int) -> None:
    graph, relation = trial.graph, trial.problem.relation
    edges = graph.edges[relation]
    sources = node_keys(graph, relation.source)[edges.source]
    targets = node_keys(graph, relation.target)[edges.target]
    # An edge, its mirror and its duplicates share a key, and so leave together.
    keys = pair_keys(sources, targets)
    held = _is_held(keys, seed) & (sources != targets)
    pairs = np.column_stack([edges.source, edges.target])[held].astype(np.int32)
    distinct = np.unique(keys[held], return_index=True)[1]
    trial.graph = graph.with_edges(relation, edges.where(~held))
    trial.problem = replace(trial.problem, validation=pairs[distinct])


def _is_held(keys: np.ndarray, seed: int) -> np.ndarray:
    held = draws(keys, seed, "inner validation") < _INNER_SHARE
    return held & ~held.all()
