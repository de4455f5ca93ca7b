"""Fit logistic regression to a label's propagated features and vectors."""

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.extmath import randomized_svd

from hetvec.graph.embedding import unit_rows
from hetvec.graph.graph import Graph
from hetvec.models.base import ClassProblem, Compute, Fit
from hetvec.models.linear import classify_rows
from hetvec.models.paths.steps import weighted_steps
from hetvec.models.vectors import VectorSettings


def fit_propagation(
    graph: Graph, problem: ClassProblem, config: VectorSettings, compute: Compute
) -> Fit:
    label = problem.label
    x = config.features(graph, [label], map(str, problem.hidden)).matrix(label, graph.nodes[label])
    if issparse(x):
        left, values, _ = randomized_svd(x, min(128, *x.shape), random_state=0)
        x = left * values
    steps = weighted_steps(graph)
    views = [x, *(steps[s] @ (steps[s.back] @ x) for s in steps if s.start == label)]
    if embedding := config.embed(graph, compute):
        views.append(embedding.on(graph)[0][graph.span(label)])
    return classify_rows(np.hstack([unit_rows(view) for view in views]), problem)
