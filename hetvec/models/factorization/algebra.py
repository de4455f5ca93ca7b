"""The operations on tall tables that every factorisation is written in, and where they run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from hetvec.models import sparse
from hetvec.models.base import Compute
from hetvec.models.device import resolve_device
from hetvec.models.parallel import in_parallel

# A dense float32 table and a sparse matrix, where an `Algebra` keeps them.
Table = Any
Matrix = Any
JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")

# With fewer multiply-adds than this, two cores are done before CUDA would have started.
_WORTH_A_GPU = 10**11
# Squares of anything shorter vanish in float32.
SHORTEST = 1e-18


class Algebra:
    """numpy tables on the CPU. Small square matrices are float64 numpy arrays on any device.

    Work is cut into the same pieces for any number of threads, so that number changes no byte.
    """

    xp: Any = np
    block_entries = 2**18

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads

    def alone(self) -> "Algebra":
        """The same, for use inside one job of `each`."""
        return Algebra(threads=1)

    def each(self, work: Callable[[JobT], ResultT], jobs: Sequence[JobT]) -> Iterator[ResultT]:
        if len(jobs) == 1 or self._threads == 1:
            return map(work, jobs)
        return in_parallel(work, jobs, self._threads)

    def zeros(self, rows: int, columns: int) -> Table:
        return sparse.zeros(rows, columns)

    def put(self, array: np.ndarray) -> Table:
        """The array as a table, which may share its memory."""
        return np.ascontiguousarray(array, np.float32)

    def put_sparse(self, matrix: csr_array) -> Matrix:
        return matrix.astype(np.float32, copy=False)

    def get(self, table: Table) -> np.ndarray:
        return table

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
        """Set `out` to `scale * matrix @ table + keep * out + share * extra`."""
        sparse.multiply_add(out, matrix, table, scale, keep, extra, share, self._threads)

    def gram(self, left: Table, right: Table) -> np.ndarray:
        """`left.T @ right`."""
        total = np.zeros((left.shape[1], right.shape[1]))
        for part in self._over_rows(lambda rows: left[rows].T @ right[rows], left):
            total += self.get(part)
        return total

    def transform(self, table: Table, small: np.ndarray) -> Table:
        """`table @ small`, in the table's own memory if the two are equally wide."""
        same = table.shape[1] == small.shape[1]
        out, factor = table if same else self.zeros(len(table), small.shape[1]), self.put(small)

        def work(rows: slice) -> None:
            out[rows] = table[rows] @ factor

        list(self._over_rows(work, table))
        return out

    def normalise(self, table: Table) -> Table:
        """Scale each row to length 1, in place. One too short to measure becomes zero."""

        def work(rows: slice) -> None:
            block = table[rows]
            lengths = self.xp.sqrt(self.xp.einsum("ij,ij->i", block, block))
            block *= ((lengths > SHORTEST) / self.xp.clip(lengths, SHORTEST, None))[:, None]

        list(self._over_rows(work, table))
        return table

    def _over_rows(self, work: Callable[[slice], ResultT], table: Table) -> Iterable[ResultT]:
        return self.each(work, blocks(len(table), max(self.block_entries // table.shape[1], 512)))


CPU = Algebra()


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def on_device(
    compute: Compute, multiply_adds: float, job: Callable[[Algebra], ResultT]
) -> tuple[ResultT, str]:
    """Run a job of about that size where it gains most. Return its result, and where it ran."""
    stay = compute.device == "auto" and (compute.deterministic or multiply_adds < _WORTH_A_GPU)
    device, where = resolve_device("cpu" if stay else compute.device), "cpu"
    # `Algebra` shares out the work itself, and BLAS's idle threads would spin on the same cores.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if device.is_cuda:
            import torch

            from hetvec.models.factorization.algebra_gpu import TorchAlgebra

            card = f"{device.name} ({torch.cuda.get_device_name(device.name)}, sparse torch)"
            try:
                return job(TorchAlgebra(device.name)), card
            except torch.OutOfMemoryError:
                where = f"cpu, since {card} ran out of memory"
        return job(CPU), where


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
