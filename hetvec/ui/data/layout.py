"""A flat map of vectors that keeps neighbours together."""

import numpy as np

_NEIGHBOURS = 10
_STEPS = 150
_PUSHES = 8
_CELLS = 5


def flatten(vectors: np.ndarray, seed: int = 0) -> np.ndarray:
    """Place unit vectors [n, dim] on a plane, as [n, 2]. Meant for a few thousand.

    From the first two principal components, each point is pulled towards its nearest neighbours
    and pushed from random others, with the forces of LargeVis (Tang et al. 2016). Unlike the
    paper, the neighbours are exact and unweighted, and all points move at once.
    """
    count = len(vectors)
    centred = vectors - vectors.mean(axis=0)
    start = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2 % vectors.shape[1]]]
    rng = np.random.default_rng(seed)
    # The jitter parts nodes with equal vectors, which no force could.
    start = 4 * start / (start.std() + 1e-9) + rng.normal(0, 0.01, start.shape)
    points = (start[:, 0] + 1j * start[:, 1]).astype(np.complex64)
    if count > _NEIGHBOURS:
        near = np.argpartition(-vectors @ vectors.T, _NEIGHBOURS)[:, : _NEIGHBOURS + 1]
        near = np.ascontiguousarray(near)
        for rate in np.linspace(0.5, 0.01, _STEPS, dtype=np.float32):
            towards = points[near] - points[:, None]
            pull = towards / (1 + np.abs(towards) ** 2)
            pulled = np.zeros_like(points)
            np.add.at(pulled, near.ravel(), pull.ravel())
            away = points[:, None] - points[rng.integers(count, size=(count, _PUSHES))]
            apart = np.abs(away) ** 2
            push = 3 * away / ((0.1 + apart) * (1 + apart))
            points += rate * (0.5 * (pull.sum(axis=1) - pulled) + push.sum(axis=1))
    return np.column_stack([points.real, points.imag])


def landmarks(points: np.ndarray, prominence: np.ndarray) -> np.ndarray:
    """The place of the most prominent point in each cell of a grid over the map."""
    cells = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-3) * _CELLS
    order = np.argsort(-prominence, stable=True)
    return order[np.sort(np.unique(cells[order].astype(int), axis=0, return_index=True)[1])]
