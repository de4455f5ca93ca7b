"""Node classification, with one class a node or several."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, unknown
from hetvec.graph.embedding import Embedding
from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.models.base import Classifier, ClassProblem, Fit
from hetvec.models.linear import classify_vectors
from hetvec.models.ranking import blocks
from hetvec.tasks.metrics import Evaluation, class_scores, f1_by, top_classes
from hetvec.tasks.restating import (
    is_categorical,
    restating_classes,
    value_matrix,
    without,
)
from hetvec.tasks.splits import (
    TEST,
    TRAIN,
    VALIDATION,
    draws,
    split_items,
    without_future,
)
from hetvec.tasks.task import Task
from hetvec.tasks.trial import Trial

MOST_CLASSES = 1000


def find_property(graph: Graph, name: str) -> tuple[str, str]:
    """Resolve `Label.property`, either of which may hold dots."""
    choices = {
        f"{label}.{column}": (label, column)
        for label, nodes in graph.nodes.items()
        for column in nodes.properties
    }
    if name not in choices:
        raise InputError(unknown("Label.property", name, choices))
    return choices[name]


class ClassTrial(Trial):
    """Predict a property of one label from the nodes that have it."""

    kind = Classifier
    problem: ClassProblem

    def __init__(self, graph: Graph, task: Task, seed: int = 0) -> None:
        self.label, self.property = label, name = find_property(graph, task.classify or "")
        columns = graph.nodes[label].properties
        if not is_categorical(columns[name]):
            raise InputError(f"{task.classify} holds {columns[name].type}, not classes.")
        self._targets, self._values = value_matrix(columns[name])
        self._known = np.flatnonzero(np.diff(self._targets.indptr))
        _check_classes(str(task.classify), len(self._values), len(self._known))

        self._keys = node_keys(graph, label)
        keys = self._keys[self._known]
        plain = {
            key: each.take(self._known) for key, each in columns.items() if not is_list(each.type)
        }
        self.split = split_items(task, keys, plain, seed)
        train, validation, self._test = (
            self._known[self.split.parts == part] for part in (TRAIN, VALIDATION, TEST)
        )
        train = self._share_of(train, task.label_share, seed)

        restating = restating_classes(without(graph, label, [name]), label, self._targets)
        self.dropped = [str(x) if isinstance(x, Relation) else f"{label}.{x}" for x in restating]
        marker = [self.split.column] if self.split.column and self.split.cutoff is None else []
        hidden = (name, *restating, *marker)
        self.whole = without(graph, label, hidden)
        self.graph = without_future(self.whole, self.split)
        self.problem = ClassProblem(
            label,
            tuple(map(str, self._values.to_pylist())),
            is_list(columns[name].type),
            train,
            self._truth(train),
            validation,
            self._truth(validation),
            hidden,
        )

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
        return {
            "label": self.label,
            "property": self.property,
            "train": len(self.problem.train),
            "validation": len(self.problem.validation),
            "test": len(self._test),
        }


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
    if classes > MOST_CLASSES or classes > max(20, 0.9 * nodes):
        raise InputError(
            f"{name} takes {classes:,} values on {nodes:,} nodes, too many to be classes (at most "
            f"{MOST_CLASSES:,}, and they must repeat). Group them, or make them nodes for --link."
        )
