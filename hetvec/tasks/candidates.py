"""Which partners compete for a query, and picking the best of them."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Graph
from hetvec.models.base import Fit, LinkProblem
from hetvec.models.ranking import (
    Pool,
    Predict,
    ShortlistFit,
    blocks,
    end_labels,
    pair_matrix,
    query_first,
    row_of,
)
from hetvec.progress import progress
from hetvec.tasks.restating import is_categorical, value_matrix


def given_candidates(graph: Graph, problem: LinkProblem, table: pa.Table) -> csr_array:
    """A table of `source` and `target` ids, as 0/1 queries x partners."""
    if not len(table) or {"source", "target"} - set(table.column_names):
        raise InputError(
            f"Candidates need rows of source and target ids, but the table has {len(table)} rows "
            f"of: {', '.join(table.column_names)}."
        )
    ends = []
    for end in ("source", "target"):
        label = getattr(problem.relation, end)
        ids = table[end].combine_chunks().cast(pa.string())
        rows = graph.nodes[label].rows_of(ids)
        if len(missing := np.flatnonzero(rows < 0)):
            raise InputError(
                f"{len(missing):,} candidates have a {end} that is no {label}, such as "
                f"{ids[missing[0]].as_py()!r}. Give the ids of {problem.relation}, in that order."
            )
        ends.append(rows)
    queries, partners = (len(graph.nodes[label]) for label in end_labels(problem))
    return pair_matrix(query_first(problem, np.column_stack(ends)), (queries, partners))


def pair_columns(
    graph: Graph, labels: tuple[str, str], source: np.ndarray, target: np.ndarray
) -> dict[str, pa.Array]:
    """Pairs of rows as the labels and ids that every table of links starts with."""
    columns = {}
    for end, label, rows in zip(("source", "target"), labels, (source, target), strict=True):
        columns[f"{end}_label"] = pa.repeat(label, len(rows))
        columns[end] = graph.nodes[label].ids.take(rows)
    return columns


def listed(given: csr_array) -> Pool:
    """A query's rivals are the candidates given for it."""
    return lambda query, _: row_of(given, query)


def namesakes(graph: Graph, label: str, name: str) -> Pool:
    """A partner's rivals are the nodes that share a value of this property with it."""
    columns = graph.nodes[label].properties
    usable = [each for each, column in columns.items() if is_categorical(column)]
    if name not in usable:
        raise InputError(unknown(f"{label} property for namesakes", name, usable))
    values = value_matrix(columns[name])[0]
    holders = values.T.tocsr()
    return lambda _, partner: np.unique(holders[row_of(values, partner)].indices)


def pooled(fit: Fit, pairs: np.ndarray, pool: Pool | None, width: int) -> Predict:
    """A `predict` that has full scores for these (query, partner) pairs and their pools."""
    if pool is None or not isinstance(fit, ShortlistFit) or not len(pairs):
        return fit.predict
    pools = [np.append(pool(query, partner), partner) for query, partner in pairs]
    queries = np.repeat(pairs[:, 0], list(map(len, pools)))
    offered = pair_matrix(
        np.column_stack([queries, np.concatenate(pools)]), (queries.max() + 1, width)
    )

    def predict(rows: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), width + 1), np.float32)
        partners = _padded(offered[rows])
        np.put_along_axis(scores, partners, fit.score_given(rows, partners), axis=1)
        return scores[:, :-1]

    return predict


def best_partners(
    fit: Fit, excluded: csr_array, top_k: int, given: csr_array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best (query, partner) pairs and their scores, by query and then best first."""
    size, width = excluded.shape
    queries = np.arange(size)
    if given is not None:
        given = csr_array(given > excluded)
        queries = np.flatnonzero(np.diff(given.indptr))
    if isinstance(fit, ShortlistFit):
        width = max(512, 2 * min(top_k, width)) if given is None else np.diff(given.indptr).max()
    pairs, values = [np.zeros((0, 2), np.int64)], [np.zeros(0, np.float32)]
    with progress("Ranking", len(queries)) as advance:
        for rows in blocks(queries, width):
            partners, scores = _offers(fit, rows, excluded, top_k, given)
            costs = np.where(partners < 0, np.inf, -scores)
            best = np.argpartition(costs, min(top_k, costs.shape[1]) - 1, axis=1)[:, :top_k]
            partners, costs = (np.take_along_axis(each, best, axis=1) for each in (partners, costs))
            order = np.lexsort((partners, costs), axis=1)
            partners, costs = (
                np.take_along_axis(each, order, axis=1) for each in (partners, costs)
            )
            kept = np.isfinite(costs)
            pairs.append(np.column_stack([np.repeat(rows, kept.sum(axis=1)), partners[kept]]))
            values.append(-costs[kept])
            advance(len(rows))
    return np.concatenate(pairs), np.concatenate(values, dtype=np.float32)


def _offers(
    fit: Fit, rows: np.ndarray, excluded: csr_array, top_k: int, given: csr_array | None
) -> tuple[np.ndarray, np.ndarray]:
    """The partners [rows, slots] that may be ranked, with -1 in empty slots, and their scores."""
    if given is not None:
        partners = _padded(given[rows])
        if isinstance(fit, ShortlistFit):
            return partners, fit.score_given(rows, partners)
        return partners, np.take_along_axis(fit.predict(rows), partners, axis=1)
    if isinstance(fit, ShortlistFit):
        return fit.shortlist(rows, top_k)
    partners = np.tile(np.arange(excluded.shape[1], dtype=np.int32), (len(rows), 1))
    partners[excluded[rows].nonzero()] = -1
    return partners, fit.predict(rows)


def _padded(matrix: csr_array) -> np.ndarray:
    """Each row's columns, filled up with -1."""
    sizes = np.diff(matrix.indptr)
    table = np.full((len(sizes), sizes.max()), -1, np.int32)
    table[np.arange(table.shape[1]) < sizes[:, None]] = matrix.indices
    return table
