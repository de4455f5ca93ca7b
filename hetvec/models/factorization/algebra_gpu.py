"""`Algebra` in torch, whose sparse products are cuSPARSE's on a GPU."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy.sparse import csr_array

from hetvec.models.factorization.algebra import Algebra, JobT, Matrix, ResultT, Table


class TorchAlgebra(Algebra):
    xp = torch
    block_entries = 2**24

    def __init__(self, device: str) -> None:
        self._device = device

    def alone(self) -> Algebra:
        return self

    def each(self, work: Callable[[JobT], ResultT], jobs: Sequence[JobT]) -> Iterator[ResultT]:
        return map(work, jobs)

    def zeros(self, rows: int, columns: int) -> Table:
        return torch.zeros(rows, columns, dtype=torch.float32, device=self._device)

    def put(self, array: np.ndarray) -> Table:
        return torch.from_numpy(super().put(array)).to(self._device)

    def put_sparse(self, matrix: csr_array) -> Matrix:
        # torch assumes that each row's columns are in order.
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        ends, columns = (
            torch.from_numpy(x).to(self._device) for x in (matrix.indptr, matrix.indices)
        )
        with warnings.catch_warnings(action="ignore"):  # that its CSR tensors are in beta
            return torch.sparse_csr_tensor(ends, columns, self.put(matrix.data), size=matrix.shape)

    def get(self, table: Table) -> np.ndarray:
        return table.cpu().numpy()

    def multiply_add(
        self,
        out: Table,
        matrix: Matrix,
        table: Table,
        scale: float = 1,
        keep: float = 0,
        extra: Table = None,
        share: float = 0,
    ) -> None:
        out.mul_(keep).add_(matrix @ table, alpha=scale)
        if extra is not None:
            out.add_(extra, alpha=share)
