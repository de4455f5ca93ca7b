"""Skip-gram on edges drawn in proportion to their weight, which is how LINE and PTE train.

A walk that starts from a node drawn by degree crosses, at every step, an edge drawn by weight. So
the corpus is such walks, seen through a window of 1, and the walker and kernels serve as they are.
"""

from dataclasses import replace
from typing import Any

from scipy.sparse import csr_array

from hetvec.models.base import Compute
from hetvec.models.walks import training
from hetvec.models.walks.corpus import shared_out
from hetvec.models.walks.line import EdgeConfig
from hetvec.models.walks.skipgram import SkipGram, make_noise
from hetvec.models.walks.walker import Walks, uniform_walks

_LENGTH = 17
# A step gives a pair in each direction.
_SAMPLES_IN_A_WALK = 2 * (_LENGTH - 1)


def edge_walks(matrix: csr_array, samples: int, seed: int) -> Walks:
    """One walk from each start holds about `samples` of a symmetric matrix's entries in all.

    A node whose share is under one walk still gets one, so that it has a vector.
    """
    repeats = shared_out(matrix.sum(axis=1), samples // _SAMPLES_IN_A_WALK, seed)
    return uniform_walks(matrix, _LENGTH, seed, repeats)


def fit_edges(
    matrix: csr_array, groups: list[int], config: EdgeConfig, compute: Compute, order: int, dim: int
) -> tuple[SkipGram, dict[str, Any]]:
    """Train one table, at the first `order`, or two. Noise stays within `groups` of nodes."""
    samples = config.samples(matrix.shape[0], matrix.nnz)
    walks = edge_walks(matrix, samples, 2 * compute.seed + order)
    noise = make_noise(matrix.sum(axis=1).astype(float), groups)
    model = SkipGram.untrained(noise, dim, 1, config.negatives, config.learning_rate, walks.seed)
    if order == 1:
        model = replace(model, context=model.vectors)
    count = len(walks.starts) * config.epochs
    report = training.train(model, walks, count, compute)
    return model, {"samples": count * _SAMPLES_IN_A_WALK, **report}
