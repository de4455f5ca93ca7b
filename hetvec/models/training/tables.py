"""A label's inputs where training reads them: dense on a device, or sparse in main memory."""

from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from hetvec.models.gnn.products import Sparse

Rows = Tensor | Sparse


def dense_rows(
    table: Tensor, rows: np.ndarray, width: int, device: str, blind: tuple[int, np.ndarray] | None
) -> Tensor:
    """The first `width` columns of `rows`. `blind` zeroes the marked rows from a column on."""
    part = table[:, :width].index_select(0, torch.from_numpy(rows).to(table.device)).to(device)
    if blind is not None:
        part[:, blind[0] :] *= torch.from_numpy(~blind[1][:, None]).to(device)
    return part


class SparseTable:
    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix
        # On the full graph every step reads the same rows, and their transpose is costly.
        self._recent = lru_cache(2)(
            lambda rows, width, device: Sparse.of(
                matrix[np.frombuffer(rows, np.int64)][:, :width], device
            )
        )

    def rows(
        self, rows: np.ndarray, width: int, device: str, blind: tuple[int, np.ndarray] | None
    ) -> Sparse:
        """As `dense_rows`."""
        if blind is None:
            return self._recent(rows.astype(np.int64).tobytes(), width, device)
        part = self.matrix[rows][:, :width]
        part.data[(part.indices >= blind[0]) & np.repeat(blind[1], np.diff(part.indptr))] = 0
        return Sparse.of(part, device)
