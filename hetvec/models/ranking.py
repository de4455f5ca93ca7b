"""The arithmetic of ranking a relation's partners, shared by training loops and evaluation.

A *query* is a row at the relation's `query_end`, and a *partner* a row at its other end.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from hetvec.graph.graph import Graph
from hetvec.models.base import Fit, LinkProblem

Predict = Callable[[np.ndarray], np.ndarray]
Pool = Callable[[int, int], np.ndarray]

_SCORES_PER_BLOCK = 1 << 22
# For more scores than this, it is quicker to sort their rivals than to count them for each.
_FEW_TO_COUNT = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class ShortlistFit(Fit):
    """A ranker that scores a few likely partners of each query, so that it need not score all.

    `shortlist(rows, size)` gives at least `size` new partners [rows, slots] where a query has that
    many left, with -1 in empty slots, and their scores. `score_given(rows, partners)` scores
    partners [rows, slots] of the caller's choosing on the same scale.
    """

    shortlist: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
    score_given: Callable[[np.ndarray, np.ndarray], np.ndarray]


def end_labels(problem: LinkProblem) -> tuple[str, str]:
    """The label of the queries, and that of their partners."""
    source, _, target = problem.relation
    return (source, target) if problem.query_end == "source" else (target, source)


def query_first(problem: LinkProblem, pairs: np.ndarray) -> np.ndarray:
    """Turn [pairs, 2] of (source, target) into (query, partner), or back."""
    return pairs if problem.query_end == "source" else pairs[:, ::-1]


def pair_matrix(pairs: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """[pairs, 2] as a 0/1 float32 matrix."""
    matrix = csr_array((np.ones(len(pairs), np.float32), (pairs[:, 0], pairs[:, 1])), shape=shape)
    matrix.data[:] = 1
    return matrix


def training_pairs(graph: Graph, problem: LinkProblem) -> np.ndarray:
    """The graph's edges of the ranked relation, as (query, partner)."""
    edges = graph.edges[problem.relation]
    return query_first(problem, np.column_stack([edges.source, edges.target]))


def known_pairs(graph: Graph, problem: LinkProblem) -> np.ndarray:
    """The training edges and then the validation edges, as (query, partner)."""
    validation = query_first(problem, problem.validation)
    return np.concatenate([training_pairs(graph, problem), validation])


def partner_matrix(graph: Graph, problem: LinkProblem, pairs: np.ndarray) -> csr_array:
    """(query, partner) pairs as queries x partners. Within one label, they count both ways."""
    queries, partners = end_labels(problem)
    if queries == partners:
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
    return pair_matrix(pairs, (len(graph.nodes[queries]), len(graph.nodes[partners])))


def ruled_out(graph: Graph, problem: LinkProblem) -> csr_array:
    """What is no candidate, as queries x partners: known partners, and the query itself."""
    pairs = known_pairs(graph, problem)
    queries, partners = end_labels(problem)
    if queries == partners:
        rows = np.arange(len(graph.nodes[queries]), dtype=np.int32)
        pairs = np.concatenate([pairs, np.column_stack([rows, rows])])
    return partner_matrix(graph, problem, pairs)


def row_of(matrix: csr_array, row: int) -> np.ndarray:
    """The columns that a row holds."""
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def blocks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Cut rows so that no block's dense scores, `width` a row, take much memory."""
    step = max(1, _SCORES_PER_BLOCK // max(width, 1))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def middle_ranks(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Each score's rank among the rivals: 1 is best, a tie takes its middle rank, NaN is last."""
    scores, rivals = np.fmax(scores, -np.inf), np.fmax(rivals, -np.inf)
    if len(scores) <= _FEW_TO_COUNT:
        below = np.array([np.count_nonzero([rivals < x, rivals <= x]) for x in scores])
    else:
        rivals.sort()
        below = np.searchsorted(rivals, scores, "left") + np.searchsorted(rivals, scores, "right")
    return 1 + len(rivals) - below / 2


def is_gain(differences: np.ndarray) -> bool:
    """Whether the mean of paired differences is more than one standard error above zero."""
    return bool(differences.mean() > differences.std() / np.sqrt(len(differences)))


def filtered_ranks(
    predict: Predict, pairs: np.ndarray, excluded: csr_array, pool: Pool | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rank each (query, partner) pair among the query's rivals, and count those rivals.

    Rivals are all partners, or `pool(query, partner)`, less what `excluded` holds for the query,
    which must include the pairs themselves.
    """
    ranks, counts = np.zeros(len(pairs)), np.zeros(len(pairs), np.int64)
    order = np.argsort(pairs[:, 0], kind="stable")
    queries, starts = np.unique(pairs[order, 0], return_index=True)
    members = (order[start:stop] for start, stop in pairwise([*starts, len(order)]))
    for block in blocks(queries, excluded.shape[1]):
        for query, scores in zip(block, predict(block), strict=True):
            is_rival = np.ones(len(scores), bool)
            is_rival[row_of(excluded, query)] = False
            own = next(members)
            for group in own[:, None] if pool else [own]:
                offered = pool(query, pairs[group[0], 1]) if pool else slice(None)
                rivals = scores[offered][is_rival[offered]]
                ranks[group] = middle_ranks(scores[pairs[group, 1]], rivals)
                counts[group] = len(rivals)
    return ranks, counts


def validation_mrr(
    graph: Graph, problem: LinkProblem, max_queries: int = 1000
) -> Callable[[Predict], float]:
    """The function that gives a predictor's filtered MRR on the validation edges.

    It always scores the same queries, so that its values can be compared between epochs.
    """
    excluded = ruled_out(graph, problem)
    pairs = query_first(problem, problem.validation)
    queries = np.random.default_rng(0).permutation(np.unique(pairs[:, 0]))[:max_queries]
    pairs = pairs[np.isin(pairs[:, 0], queries)]
    return lambda predict: float(np.mean(1 / filtered_ranks(predict, pairs, excluded)[0]))
