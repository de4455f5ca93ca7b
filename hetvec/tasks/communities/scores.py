"""Modularity and NMI, of communities that may overlap.

A *membership* is a sparse [nodes, communities] matrix whose rows add up to 1.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array


class Modularity:
    """Newman's modularity among the `members` of a symmetric matrix, an array of its indices.

    Other nodes relay: two members that have weights a and b to one whose weights to all members
    add up to d are joined by a * b / d. So papers can be scored although only authors join them.
    """

    def __init__(self, matrix: csr_array, members: np.ndarray) -> None:
        others = np.ones(matrix.shape[0], bool)
        others[members] = False
        self._direct = matrix[members][:, members] if others.any() else matrix
        relays = matrix[np.flatnonzero(others)][:, members].astype(np.float64)
        totals = relays.sum(axis=1)
        self._relays = diags_array(np.where(totals > 0, totals, 1) ** -0.5) @ relays
        # A relay also leads from each member back to itself, which says nothing of communities.
        self._returns = self._relays.power(2).sum(axis=0)
        self._degrees = self._direct.sum(axis=1) + relays.sum(axis=0) - self._returns
        self._volume = float(self._degrees.sum())

    @property
    def has_edges(self) -> bool:
        return self._volume > 1e-6

    def __call__(self, membership: csr_array) -> float:
        inside = (self._direct @ membership).multiply(membership).sum(dtype=np.float64)
        inside += (self._relays @ membership).power(2).sum()
        inside -= self._returns @ membership.power(2).sum(axis=1)
        expected = np.square(self._degrees @ membership / self._volume).sum()
        return float(inside / self._volume - expected)


def nmi(membership: csr_array, classes: csr_array) -> float:
    """Mutual information over the mean of both entropies. `classes` is 0/1, with no empty row.

    A node with several classes counts in equal parts for each.
    """
    joint = membership.T @ (diags_array(1 / classes.sum(axis=1)) @ classes)
    joint = csr_array(joint, dtype=np.float64)
    apart = _entropy(joint.sum(axis=0)) + _entropy(joint.sum(axis=1))
    return max(2 * (apart - _entropy(joint.data)) / apart, 0.0) if apart else 0.0


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
