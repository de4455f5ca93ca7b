from dataclasses import replace

import numpy as np
import pytest

from hetvec.graph.embedding import unit_rows
from hetvec.models.base import ClassProblem
from hetvec.models.linear import classify_rows


def test_chances_are_calibrated_with_few_labels_and_after_a_refit_on_more():
    rng, classes = np.random.default_rng(0), np.arange(3000) % 4
    x = unit_rows((np.eye(4, 60)[classes] * 2 + rng.normal(size=(3000, 60))).astype(np.float32))
    truth, rows = np.eye(4, dtype=bool)[classes], np.arange(3000)
    few = ClassProblem(
        "A", tuple("abcd"), False, rows[:80], truth[:80], rows[80:400], truth[80:400]
    )
    fit = classify_rows(x, few)
    more = replace(few, train=rows[:400], train_targets=truth[:400], validation=rows[:0])
    refit = classify_rows(x, replace(more, chosen=fit.chosen))
    for each, margin in ((fit, 0.04), (refit, 0.1)):
        chances = each.predict(rows[400:])
        right = chances.argmax(axis=1) == classes[400:]
        assert right.mean() > 0.65
        assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=margin)
