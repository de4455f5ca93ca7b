"""Skip-gram with negative sampling over a corpus of walks, on the CPU or a GPU.

For a centre u and each context node c within the window, it raises
log sig(z_u . y_c) + negatives * E[log sig(-z_u . y_j)], with noise j drawn by frequency^0.75.
Word2vec samples a window size for each centre, and fresh noise for each pair. Here a pair has its
window's expected weight, each position draws one noise node, and neighbouring centres share those
draws. The objective is the same, and the work becomes small matrix products.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hetvec.models.kernels import kernel
from hetvec.models.lanes import aligned_zeros
from hetvec.models.parallel import in_parallel
from hetvec.models.walks.choices import Choices, choose, fraction, make_choices, random_bits
from hetvec.models.walks.corpus import END, Corpus
from hetvec.models.walks.skipgram_cpu import train_walks

# A job of this many positions takes a few milliseconds, and its walks stay in the cache.
_JOB_POSITIONS = 2**14
_JOB_ROWS = 4096
_LOSSES = 50
# A GPU tile of 64 positions holds a window on either side, and still some centres.
WIDEST_GPU_WINDOW = 28


class Noise(NamedTuple):
    """A context node's noise comes from list `kinds[node]` of `choices`."""

    choices: Choices
    kinds: np.ndarray
    visits: np.ndarray


@dataclass(frozen=True, eq=False)
class SkipGram:
    """Two float32 tables and how to train them. Columns past `dim` are padding, and stay zero.

    They may be one and the same array. `pace` scales the rate per node, and `context_pace` for the
    whole context table. `nearness` weighs pairs 1 to `window` steps apart, in place of a straight
    fall. Training marks the nodes that it saw in `reached`, and adds to `losses`.
    """

    nodes_have_context: ClassVar[bool] = True

    vectors: np.ndarray
    context: np.ndarray
    reached: np.ndarray
    noise: Noise
    dim: int
    window: int
    negatives: int
    rate: float
    pace: np.ndarray
    context_pace: float = 1.0
    nearness: np.ndarray | None = None
    losses: list[float] = field(default_factory=list)

    @classmethod
    def untrained(
        cls, noise: Noise, dim: int, window: int, negatives: int, rate: float, seed: int
    ) -> SkipGram:
        """Small random vectors, and contexts of zero."""
        nodes = len(noise.kinds)
        vectors, context = aligned_zeros(nodes, dim), aligned_zeros(nodes, dim)
        over_rows(range(nodes), randomise, vectors, dim, seed)
        reached, pace = np.zeros(nodes, bool), np.ones(nodes, np.float32)
        return cls(vectors, context, reached, noise, dim, window, negatives, rate, pace)

    @property
    def needs_cpu(self) -> bool:
        return self.nearness is not None or self.context_pace != 1

    def pair_weights(self) -> np.ndarray:
        """The weight of a pair that is 1 to `window` steps apart."""
        falling = np.arange(self.window, 0, -1) / self.window
        return falling if self.nearness is None else self.nearness

    def sample(self, walks: Corpus, job: range) -> tuple[np.ndarray, np.ndarray]:
        """The job's walks end to end, and a noise node for each position."""
        nodes = walks.make(job.start, len(job)).ravel()
        noise = np.full_like(nodes, END)
        first = job.start * walks.length
        _draw_noise(self.noise.choices, self.noise.kinds, nodes, walks.seed // 2, first, noise)
        return nodes, noise

    def note_loss(self, true: np.ndarray, false: np.ndarray) -> None:
        """Note the loss of some true pairs' scores, and of as many against noise."""
        loss = np.logaddexp(0, -true) + self.negatives * np.logaddexp(0, false)
        self.losses.append(round(float(loss.mean()), 4))

    def train(self, walks: Corpus, part: range, count: int, threads: int | None) -> Iterator[int]:
        """Train on `part` of `count` walks on the CPU, yielding how many each job did.

        The rate falls linearly, to zero at `count`.
        """

        def work(job: range) -> int:
            rate = self.rate * (1 - job.start / count)
            nodes = self.train_job(walks, job, rate, is_watched(job, count))
            self.reached[nodes[nodes != END]] = True
            return len(job)

        return in_parallel(work, pieces(part, job_size(_JOB_POSITIONS, walks, count)), threads)

    def train_job(self, walks: Corpus, job: range, rate: float, watched: bool) -> np.ndarray:
        """Train on some walks, and return their nodes. If `watched`, first note their loss."""
        nodes, noise = self.sample(walks, job)
        if watched:
            pairs = (first_pairs(nodes, others, walks.length) for others in (nodes, noise))
            self.note_loss(*((self.vectors[u] * self.context[v]).sum(1) for u, v in pairs))
        train_walks(
            nodes,
            noise,
            walks.length,
            self.vectors,
            self.context,
            self.noise.kinds,
            (rate, rate * self.context_pace),
            self.pace,
            self.pair_weights(),
            self.negatives,
        )
        return nodes


def job_size(positions: int, walks: Corpus, count: int) -> int:
    """Walks in a job: few in a small corpus, or its rate would fall in a few coarse steps."""
    return max(1, min(positions // walks.length, count // 64))


def is_watched(job: range, count: int) -> bool:
    """Whether this is one of the fifty jobs of a fit whose loss is noted."""
    return job.start * _LOSSES // count != job.stop * _LOSSES // count


def first_pairs(nodes: Any, others: Any, length: int) -> tuple[Any, Any]:
    """Some walks' first nodes, and `others` at their second places. For numpy or torch."""
    return nodes[: 1024 * length : length], others[1 : 1024 * length : length]


@kernel
def _draw_noise(
    choices: Choices, kinds: np.ndarray, nodes: np.ndarray, seed: int, first: int, noise: np.ndarray
) -> None:
    for at in range(len(nodes)):
        if nodes[at] != END:
            noise[at] = choose(choices, kinds[nodes[at]], random_bits(seed, first + at))


@kernel
def randomise(table: np.ndarray, dim: int, seed: int, start: int, stop: int) -> None:
    """Fill some rows as word2vec does, uniformly within 1 / dim of zero."""
    for row in range(start, stop):
        for d in range(dim):
            table[row, d] = (2 * fraction(random_bits(seed, ~(row * dim + d))) - 1) / dim


def over_rows(rows: range, kernel: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Call `kernel(*arguments, start, stop)` for blocks of the rows, in parallel."""
    if len(rows) <= _JOB_ROWS:
        return [kernel(*arguments, rows.start, rows.stop)]
    jobs = pieces(rows, _JOB_ROWS)
    return list(in_parallel(lambda job: kernel(*arguments, job.start, job.stop), jobs))


def pieces(whole: range, size: int) -> Iterator[range]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


def sample_noise(walks: Corpus, sizes: list[int]) -> Noise:
    """Noise within each run of `sizes` nodes, by how often a sample of the walks visits them."""
    # About 30 visits a node in a large graph, which is exact enough under the power of 0.75.
    count = max(min(len(walks.starts), sum(sizes)) * 30, 2**20) // walks.length + 1
    # The last place takes the visits to `END`.
    visits = np.zeros(sum(sizes) + 1, np.int64)
    jobs = pieces(range(count), 4 * _JOB_POSITIONS // walks.length + 1)
    for batch in in_parallel(lambda job: walks.make(job.start, len(job)), jobs):
        np.add.at(visits, batch.ravel(), 1)
    visits[walks.starts] += 1
    return make_noise(visits[:END], sizes)


def make_noise(visits: np.ndarray, sizes: list[int]) -> Noise:
    """Noise within each run of `sizes` nodes, for a corpus that visits them in these ratios."""
    seen = np.flatnonzero(visits)
    indptr = np.searchsorted(seen, np.cumsum([0, *sizes]))
    kinds = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return Noise(make_choices(indptr, seen, visits[seen] ** 0.75), kinds, visits)
