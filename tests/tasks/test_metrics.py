"""The metrics against scikit-learn and against counting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn import metrics

from hetvec.models.ranking import filtered_ranks
from hetvec.tasks.metrics import class_scores, rank_scores, top_classes

SEEDS = st.integers(0, 2**16)


@given(SEEDS)
def test_a_filtered_rank_counts_better_rivals_and_half_the_ties(seed):
    rng = np.random.default_rng(seed)
    scores, true = rng.integers(4, size=(6, 27)).astype(np.float32), rng.random((6, 27)) < 0.3
    pairs = rng.permutation(np.argwhere(true))
    ranks, rivals = filtered_ranks(lambda rows: scores[rows], pairs, csr_array(true))
    for (query, partner), rank, count in zip(pairs, ranks, rivals, strict=True):
        others, own = scores[query][~true[query]], scores[query, partner]
        assert (rank, count) == (1 + sum(others > own) + sum(others == own) / 2, len(others))


def test_a_score_that_is_no_number_comes_last():
    scores, true = np.array([[np.nan, 0, 1]]), csr_array([[1, 0, 0]])
    assert filtered_ranks(lambda _: scores, np.array([[0, 0]]), true)[0] == [3]


@given(SEEDS)
def test_ranking_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, true = rng.random((5, 30)), rng.permuted(np.tile(np.arange(30) < 4, (5, 1)), axis=1)
    pairs = np.argwhere(true)
    ours = rank_scores(*filtered_ranks(lambda x: scores[x], pairs, csr_array(true)), pairs[:, 0])
    best = scores >= np.sort(scores)[:, [-4]]
    assert ours["ndcg"] == pytest.approx(metrics.ndcg_score(true, scores))
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(true, scores, average="samples"))
    assert ours["f1"] == pytest.approx(metrics.f1_score(true, best, average="samples"))


@given(SEEDS, st.booleans())
def test_class_metrics_match_scikit_learn(seed, multilabel):
    rng = np.random.default_rng(seed)
    chances, truth = rng.random((40, 4)), np.eye(4, dtype=bool)[np.arange(40) % 4]
    truth |= multilabel & (rng.random(truth.shape) < 0.2)
    decided = chances > 0.5 if multilabel else top_classes(chances, np.ones(40))
    ours = class_scores(chances, decided, truth, multilabel)
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(truth, decided, average="macro"))
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(truth, chances))
    assert ours["ndcg"] == pytest.approx(metrics.ndcg_score(truth, chances))
    if multilabel:
        assert ours["micro_f1"] == pytest.approx(metrics.f1_score(truth, decided, average="micro"))
    else:
        assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, decided))
        assert ours["mrr"] == pytest.approx(
            metrics.label_ranking_average_precision_score(truth, chances)
        )
