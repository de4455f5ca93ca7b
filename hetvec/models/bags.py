"""Bags of words, categories or neighbours, as the rows of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from hetvec.models.sparse import scaled


def unit_bags(bags: csr_array, weights: np.ndarray | None = None) -> csr_array:
    """Each row at length 1, after its columns are multiplied by `weights`. Empty rows stay so."""
    bags = scaled(bags, np.ones(bags.shape[0]), weights)
    lengths = np.sqrt(bags.power(2).sum(axis=1))
    return scaled(bags, 1 / np.where(lengths > 0, lengths, 1))
