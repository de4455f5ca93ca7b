"""Cut a wide block of inputs to its principal axes."""

import numpy as np

from hetvec.graph.features.columns import Matrix
from hetvec.graph.graph import Nodes

_ROWS_FOR_AXES = 50_000


def sample(nodes: Nodes, rng: np.random.Generator, most: int = _ROWS_FOR_AXES) -> Nodes:
    return nodes.take(np.sort(rng.permutation(len(nodes))[:most]))


def principal_axes(block: Matrix, most: int, rng: np.random.Generator) -> np.ndarray:
    """A map that centres a block and, if it is wider than `most`, keeps its main directions."""
    if block.shape[1] <= most:
        axes = np.eye(block.shape[1], dtype=np.float32)
    else:
        from sklearn.utils.extmath import randomized_svd

        seed = int(rng.integers(2**31))
        axes = randomized_svd(block, min(most, block.shape[0]), n_iter=3, random_state=seed)[2].T
    return np.vstack([axes, -block.mean(axis=0) @ axes]).astype(np.float32)


def projected(block: Matrix, axes: np.ndarray | None) -> Matrix:
    return block if axes is None else block @ axes[:-1] + axes[-1]
