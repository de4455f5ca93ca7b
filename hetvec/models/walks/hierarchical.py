"""Skip-gram with hierarchical softmax, on the CPU.

p(c | u) is the product, over the forks j on the Huffman path to c, of sig(+-z_u . y_j). The walks
are cut into blocks at a random offset. All of a block's positions are centres, and its middle half
are their contexts. A pair has its window's expected weight over the chance of being met so, which
keeps the objective word2vec's. The contexts' paths merge into one small tree, and a tile's rows
are that tree's forks, each once however many paths share it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from hetvec.models.kernels import kernel
from hetvec.models.lanes import WIDTH, aligned_zeros, load, splat, store, total
from hetvec.models.walks import tiles
from hetvec.models.walks.corpus import END, Corpus
from hetvec.models.walks.huffman import Tree, huffman_tree
from hetvec.models.walks.skipgram import SkipGram
from hetvec.models.walks.tiles import GROUP, Tile

# A fork near the root takes all of a tile's pairs in one step, and would overshoot at the full
# rate. This is the most that its rate times their weight may be.
_FORK_STEP = 0.25
_WATCHED_WALKS = 128


@dataclass(frozen=True, eq=False)
class HierarchicalSkipGram(SkipGram):
    """`context` has a row for each fork, and these learn at the full rate whatever the `pace`."""

    nodes_have_context: ClassVar[bool] = False

    @property
    def needs_cpu(self) -> bool:
        return True

    @cached_property
    def tree(self) -> Tree:
        return huffman_tree(self.noise.visits)

    @property
    def block(self) -> int:
        """The fewest whole tiles that hold a pair at the window's distance."""
        return (self.window // (WIDTH * 3 // 4) + 1) * WIDTH

    def log_chances(self, centres: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """log p(target | centre), pair by pair."""
        indptr = self.tree.indptr
        slots = indptr[targets, None] + np.arange(self.tree.depth)
        pair, level = np.nonzero(slots < indptr[targets + 1, None])
        fork, side = np.divmod(self.tree.turns[slots[pair, level]], 2)
        scores = np.einsum("ij,ij->i", self.vectors[centres[pair]], self.context[fork])
        return -np.bincount(pair, np.logaddexp(0, (1 - 2 * side) * scores), len(targets))

    def train_job(self, walks: Corpus, job: range, rate: float, watched: bool) -> np.ndarray:
        nodes = walks.make(job.start, len(job)).ravel()
        if watched:
            centres, targets = nodes.reshape(len(job), -1)[:_WATCHED_WALKS, :2].T
            chances = self.log_chances(centres[targets != END], targets[targets != END])
            self.losses.append(round(-float(chances.sum()) / max(len(chances), 1), 4))
        offset = np.random.default_rng([walks.seed, job.start]).integers(self.block)
        self.train_blocks(nodes, walks.length, int(offset), rate)
        return nodes

    def train_blocks(self, nodes: np.ndarray, length: int, offset: int, rate: float) -> None:
        """Train on int32 walks laid end to end, whose first block lacks `offset` positions."""
        real, walk = tiles.real_positions(nodes, length)
        together = (3 / 4 - np.arange(1, self.window + 1) / self.block).clip(max=1 / 2)
        tile = tiles.empty_tile(self.block // 2 * self.tree.depth, self.vectors.shape[1])
        _train(
            nodes[real],
            walk,
            tiles.by_offset(self.pair_weights() / together, self.block + WIDTH),
            np.repeat(np.array([1, 0], np.float32), WIDTH),
            self.block,
            offset,
            self.tree,
            self.vectors,
            self.context,
            rate,
            self.pace,
            tile,
            aligned_zeros(len(tile.rows), WIDTH),
            np.zeros(2 * len(tile.rows), np.int32),
        )


@kernel
def _train(
    nodes: np.ndarray,
    walk: np.ndarray,
    nearness: np.ndarray,
    ones_then_zeros: np.ndarray,
    block: int,
    offset: int,
    tree: Tree,
    vectors: np.ndarray,
    context: np.ndarray,
    rate: float,
    pace: np.ndarray,
    tile: Tile,
    rightwards: np.ndarray,
    next_row: np.ndarray,
) -> None:
    """`rightwards` is the part of a row's weights whose paths turn to side 1 there.

    `next_row[2 * row + side]` is the row of the fork that follows, or 0 while there is none.
    """
    stride = vectors.shape[1]
    for cut in range(-offset, len(nodes), block):
        first, last = max(cut, 0), min(cut + block, len(nodes))
        for start in range(first, last, WIDTH):
            centres = nodes[start : min(start + WIDTH, last)]
            in_block = load(ones_then_zeros, WIDTH - len(centres))
            count = 0
            for at in range(max(cut + block // 4, 0), min(cut + block * 3 // 4, last)):
                pairs = tiles.pairs_with(at, start, walk, nearness) * in_block
                link = -1
                for slot in range(tree.indptr[nodes[at]], tree.indptr[nodes[at] + 1]):
                    row, side = 0 if link < 0 else next_row[link], tree.turns[slot] & 1
                    if row == 0 and (link >= 0 or count == 0):
                        row, count = count, count + 1
                        if link >= 0:
                            next_row[link] = row
                        next_row[2 * row] = next_row[2 * row + 1] = 0
                        tile.rows[row] = tree.turns[slot] >> 1
                        store(tile.weights, row * WIDTH, splat(0))
                        store(rightwards, row * WIDTH, splat(0))
                    tiles.add(tile.weights, row, 0, 1, pairs)
                    tiles.add(rightwards, row, 0, side, pairs)
                    link = 2 * row + side
            tiles.gather(tile, centres, count, vectors, context)

            centre_masses = splat(0)
            for k in range(0, count, GROUP):
                scores = tiles.product(tile.contexts, k, tile.centres_by_column, 0, stride)
                for i in range(GROUP):
                    weight = load(tile.weights, (k + i) * WIDTH)
                    error = load(rightwards, (k + i) * WIDTH) - tiles.sigmoid(scores[i]) * weight
                    error = error * splat(k + i < count)
                    store(tile.weights, (k + i) * WIDTH, error)
                    centre_masses = centre_masses + np.maximum(error, splat(0) - error)
                    tile.row_rates[k + i] = min(rate, _FORK_STEP / (total(weight) + 1e-9))
            store(tile.masses, 0, centre_masses)
            tiles.limit_rates(tile.centre_rates, centres, tile.masses, rate, pace)
            for d in range(0, stride, WIDTH):
                for c in range(0, len(centres), GROUP):
                    tiles.move_centres(tile, centres, c, d, count, vectors)
            tiles.move_rows(tile, count, context)
