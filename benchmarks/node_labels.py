"""Score vectors by how well a linear model reads node labels from them."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer


def micro_f1(vectors, labels, train_share=0.5, splits=3):
    """The DeepWalk paper's protocol: each test node gets as many labels as it truly has.

    `splits` is a number of random splits, or a list of training and test rows.
    """
    truth = MultiLabelBinarizer().fit_transform(names or [] for names in labels.to_pylist())
    labelled = np.flatnonzero(truth.any(axis=1))
    if isinstance(splits, int):
        orders = (np.random.default_rng(seed).permutation(labelled) for seed in range(splits))
        splits = [np.split(order, [round(train_share * len(order))]) for order in orders]
    scores = []
    for train, test in splits:
        with warnings.catch_warnings(action="ignore"):  # rare labels are absent from some splits
            model = OneVsRestClassifier(LogisticRegression(solver="liblinear"))
            likelihood = model.fit(vectors[train], truth[train]).predict_proba(vectors[test])
        ranks = (-likelihood).argsort(axis=1).argsort(axis=1)
        predicted = ranks < truth[test].sum(axis=1, keepdims=True)
        scores.append(f1_score(truth[test], predicted, average="micro"))
    return float(np.mean(scores))
