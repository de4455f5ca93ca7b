"""Small graphs as vectors without training: the Weisfeiler-Lehman subtree kernel.

Shervashidze et al., JMLR 2011. Unlike the paper, counts are damped by a logarithm and compared by
Tanimoto's coefficient, and the kernel is approximated on a sample of graphs (Nystrom), so that time
is linear in the edges.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, hstack

from hetvec.graph.features.conventions import why_no_input
from hetvec.graph.graph import Columns, Graph
from hetvec.graph.subtrees import colours
from hetvec.models.sets.members import discrete, reading_kinds
from hetvec.models.sets.problem import GraphProblem
from hetvec.models.training.settings import FeatureSettings

_HOPS = (1, 3)
_LANDMARKS = 1024


def subtree_views(
    graph: Graph, problem: GraphProblem, settings: FeatureSettings
) -> Iterator[tuple[str, np.ndarray]]:
    """Dense tables, by name, whose rows' products say how many patterns two graphs share."""
    members, owners = problem.graphs.members(graph)
    settings, count = reading_kinds(settings, members), len(graph.nodes[problem.label])

    def telling(label: str, columns: Columns) -> Columns:
        def is_input(name: str) -> bool:
            spellings = {name, f"{label}.{name}"}
            usual = label not in members.nodes or not why_no_input(members, label, name)
            wanted = usual or not spellings.isdisjoint(settings.include)
            return wanted and spellings.isdisjoint(settings.exclude)

        return discrete({name: column for name, column in columns.items() if is_input(name)})

    counts = []
    for hops, colour in enumerate(colours(members, max(_HOPS), telling)):
        patterns, pattern = np.unique(colour, return_inverse=True)
        ones = np.ones(len(colour), np.float32)
        counts.append(csr_array((ones, (owners, pattern)), (count, len(patterns))).log1p())
        if hops in _HOPS:
            yield f"subtrees of depth {hops}", _nystrom(hstack(counts, "csr"), problem.train)


def _nystrom(x: csr_array, train: np.ndarray) -> np.ndarray:
    landmarks = np.random.default_rng(0).permutation(train)[:_LANDMARKS]
    squares = x.power(2).sum(axis=1)
    kernel = (x @ x[landmarks].T).toarray()
    kernel /= np.maximum(squares[:, None] + squares[landmarks] - kernel, 1e-9)
    spread, axes = np.linalg.eigh(kernel[landmarks])
    return kernel @ (axes * np.maximum(spread, 1e-3) ** -0.5)
