"""Random vectors that belong to nodes, not to rows.

A node keeps its vector when others come, go or change places. So a fit of a graph that changed a
little starts where the last one did, and ends near it.
"""

import numpy as np

from hetvec.graph.graph import Graph
from hetvec.graph.hashing import all_node_keys, mix
from hetvec.models.factorization.algebra import CPU, blocks
from hetvec.models.kernels import kernel
from hetvec.models.sparse import zeros
from hetvec.models.walks.choices import fraction, random_bits


def node_seeds(graph: Graph, seed: int = 0) -> np.ndarray:
    """A uint64 for each node, from its label, its id and `seed`."""
    return mix(all_node_keys(graph) ^ mix(np.array([seed % 2**64], np.uint64)))


def random_table(seeds: np.ndarray, width: int) -> np.ndarray:
    """A float32 row for each seed, uniform between -1 and 1."""
    table = zeros(len(seeds), width)
    list(CPU.each(lambda rows: _fill(seeds[rows], table[rows]), blocks(len(seeds), 2**14)))
    return table


@kernel
def _fill(seeds: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            table[row, column] = 2 * fraction(random_bits(seeds[row], column)) - 1
