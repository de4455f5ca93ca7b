"""Node classification, with one class a node or several."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError
from hetvec.graph.embedding import Embedding
from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Columns, Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.models.base import Classifier, ClassProblem, Fit
from hetvec.models.ranking import blocks
from hetvec.tasks.dates import Dates
from hetvec.tasks.giveaways import Giveaway, without_giveaways
from hetvec.tasks.metrics import Evaluation, class_scores, f1_by, top_classes
from hetvec.tasks.records.holding import untangled
from hetvec.tasks.restating import Property, is_categorical, restatements, value_matrix, without
from hetvec.tasks.splits import (
    TEST,
    TRAIN,
    VALIDATION,
    draws,
    needed_time,
    split_items,
    split_keys,
    without_future,
)
from hetvec.tasks.targets import find_target
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial

# Targets and chances are dense, nodes x classes.
_FEW_CLASSES, _MOST_CELLS = 1000, 200_000_000


class ClassTrial(Trial):
    """Predict one label's classes, held in a property or as edges, from the nodes that have one."""

    kind = Classifier
    problem: ClassProblem

    def __init__(self, graph: Graph, task: Task, seed: int = 0) -> None:
        self.target = target = find_target(graph, task.classify or "")
        self.label = label = target.label
        columns, classes = graph.nodes[label].properties, target.column(graph, task.absent_as)
        if not is_categorical(classes):
            raise InputError(f"{task.classify} holds {classes.type}, not classes.")
        self._targets, self._values = value_matrix(classes)
        self._absent_as = task.absent_as
        self._classless = int(np.sum(np.diff(self._targets.indptr) == 0))
        self._known = np.flatnonzero(np.diff(self._targets.indptr))
        if task.since is not None:
            self._known = _from_time_on(task, columns, self._known)
        _check_classes(str(task.classify), len(self._values), len(self._known))

        self._keys = node_keys(graph, label)
        keys = split_keys(graph, label, task)[self._known]
        plain = {
            key: each.take(self._known) for key, each in columns.items() if not is_list(each.type)
        }
        self.split = split_items(task, keys, plain, seed)
        train, validation, self._test = (
            self._known[self.split.parts == part] for part in (TRAIN, VALIDATION, TEST)
        )
        train = self._share_of(train, task.label_share, seed)

        derived = untangled(graph, target.step.relation)[1] if target.step else []
        holder = target.step.relation if target.step else Property(label, target.name)
        restating = restatements(without(graph, [holder, *derived]), label, self._targets) + derived
        self.dropped = list(map(str, restating))
        gone = [holder, *restating]
        if self.split.column and self.split.cutoff is None:
            gone.append(Property(label, self.split.column))
        self.whole = without(graph, gone)
        self.graph = without_future(self.whole, self.split)
        hidden: list[str | Relation] = [each for each in gone if isinstance(each, Relation)]
        hidden += [each.name for each in gone if isinstance(each, Property) and each.owner == label]
        self.problem = ClassProblem(
            label,
            tuple(map(str, self._values.to_pylist())),
            is_list(classes.type),
            train,
            self._truth(train),
            validation,
            self._truth(validation),
            tuple(hidden),
        )

    def lacking(self, giveaways: list[Giveaway]) -> Self:
        """The same split, for an evaluation fit that does not see these."""
        trial = copy(self)
        trial.graph = without_giveaways(self.graph, self.label, giveaways)
        return trial

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return self._targets[rows].astype(bool).toarray()

    def _share_of(self, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
        """That share of each class's rows, and at least one. A larger share holds a smaller."""
        if share == 1:
            return rows
        rows = rows[np.argsort(draws(self._keys[rows], seed, "label share"))]
        first_class = self._truth(rows).argmax(axis=1)
        groups = (rows[first_class == each] for each in np.unique(first_class))
        return np.sort(np.concatenate([x[: max(1, round(share * len(x)))] for x in groups]))

    def _fit_threshold(self, fit: Fit, problem: ClassProblem) -> Fit:
        """Choose on validation rows the chance above which a multi-label class is predicted."""
        if not problem.multilabel or not len(problem.validation):
            return fit
        chances, truth = fit.predict(problem.validation), problem.validation_targets
        threshold = max(
            np.linspace(0.5, 0.05, 19).tolist(),
            key=lambda threshold: float(f1_by(None, _decide(chances, threshold), truth)),
        )
        return replace(fit, chosen={**fit.chosen, "class_threshold": threshold})

    def _decisions(self, fit: Fit, chances: np.ndarray) -> np.ndarray:
        threshold = fit.chosen.get("class_threshold", 0.5) if self.problem.multilabel else np.inf
        return _decide(chances, threshold)

    def score(self, fit: Fit) -> Evaluation:
        truth, problem = self._truth(self._test), self.problem
        chances = fit.predict(self._test) if len(truth) else np.zeros(truth.shape)
        decided = self._decisions(fit, chances)
        priors = np.broadcast_to(problem.train_targets.mean(axis=0), truth.shape)
        usual = round(problem.train_targets.sum(axis=1).mean())
        commonest = top_classes(priors, np.full(len(truth), usual))
        return Evaluation(
            "micro_f1" if problem.multilabel else "accuracy",
            "majority",
            class_scores(chances, decided, truth, problem.multilabel),
            class_scores(priors, commonest, truth, problem.multilabel),
            self._keys[self._test],
            f1_by(1, decided, truth),
            f1_by(1, commonest, truth),
        )

    def predictions(self, fit: Fit, top_k: int = 0) -> pa.Table:
        """Every node's class and its chance; for several classes, a list and their mean chance."""
        ids, tables = self.whole.nodes[self.label].ids, []
        for rows in blocks(np.arange(len(ids)), len(self._values)):
            chances = fit.predict(rows)
            decided = self._decisions(fit, chances)
            counts = decided.sum(axis=1)
            row, chosen = np.nonzero(decided)
            classes = self._values.take(chosen[np.lexsort((-chances[row, chosen], row))])
            if self.problem.multilabel:
                classes = pa.ListArray.from_arrays(np.r_[0, np.cumsum(counts)], classes)
            score = ((chances * decided).sum(axis=1) / counts).astype(np.float32)
            tables.append(pa.table({"id": ids.take(rows), "prediction": classes, "score": score}))
        return pa.concat_tables(tables)

    def _learn(
        self, method: Classifier, graph: Graph, problem: ClassProblem, pretrained: Path | None
    ) -> Fit:
        return self._fit_threshold(method.classify(graph, problem, pretrained), problem)

    def _head(self, graph: Graph, problem: ClassProblem, embedding: Embedding) -> Fit:
        from hetvec.models.linear import classify_vectors

        return self._fit_threshold(classify_vectors(graph, problem, embedding), problem)

    def _whole_problem(self) -> ClassProblem:
        truth = self._truth(self._known)
        return replace(
            self.problem,
            train=self._known,
            train_targets=truth,
            validation=self._known[:0],
            validation_targets=truth[:0],
        )

    def _details(self) -> dict[str, Any]:
        step = self.target.step
        held = {"classes_in": str(step.relation), "absent_as": self._absent_as} if step else {}
        return {
            "label": self.label,
            **(held or {"property": self.target.name}),
            "without_class": self._classless,
            "train": len(self.problem.train),
            "validation": len(self.problem.validation),
            "test": len(self._test),
            **self._unseen(),
        }

    def _unseen(self) -> dict[str, Any]:
        """The tested nodes with a class that no training node has."""
        classes = np.flatnonzero(~self.problem.train_targets.any(axis=0))
        lost = self._targets[self._test][:, classes]
        if not lost.nnz:
            return {}
        commonest = self.problem.classes[classes[lost.sum(axis=0).argmax()]]
        return {"unseen": {"nodes": int(np.count_nonzero(lost.sum(axis=1))), "such_as": commonest}}


def _from_time_on(task: Task, columns: Columns, rows: np.ndarray) -> np.ndarray:
    name = needed_time(task, columns, "--since")
    dates = Dates.of(name, columns[name])
    rows = rows[dates.values[rows] >= dates.start_of(task.since)]
    if not len(rows):
        raise InputError(f"No node with a class has a {name} from {task.since} on. Start earlier.")
    return rows


def _decide(chances: np.ndarray, threshold: float) -> np.ndarray:
    """The likeliest class of each row, and every other above the threshold."""
    decided = chances > threshold
    decided[np.arange(len(chances)), chances.argmax(axis=1)] = True
    return decided


def _check_classes(name: str, classes: int, nodes: int) -> None:
    if classes < 2:
        raise InputError(
            f"{name} takes {classes} distinct values, and classifying needs at least 2. "
            "Give some nodes of each class a value."
        )
    most = min(max(20, 0.9 * nodes), max(_FEW_CLASSES, _MOST_CELLS // nodes))
    if classes > most:
        raise InputError(
            f"{name} takes {classes:,} values on {nodes:,} nodes, too many to be classes (at most "
            f"{int(most):,} here). Group them, or rank them as nodes with --link."
        )
