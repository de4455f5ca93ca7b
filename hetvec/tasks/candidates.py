"""Which partners compete for a query, and picking the best of them."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hetvec.errors import InputError, unknown
from hetvec.graph.graph import Graph
from hetvec.models.base import Fit, LinkProblem
from hetvec.models.ranking import (
    Pool,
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


def best_partners(
    fit: Fit, excluded: csr_array, top_k: int, given: csr_array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best (query, partner) pairs and their scores, by query and then best first."""
    size, width = excluded.shape
    queries = np.arange(size) if given is None else np.flatnonzero(np.diff(given.indptr))
    top_k = min(top_k, width)
    pairs, values = [], []
    with progress("Ranking", len(queries)) as advance:
        for rows in blocks(queries, width):
            costs = -np.asarray(fit.predict(rows), np.float32)
            costs[excluded[rows].nonzero()] = np.inf
            if given is not None:
                costs[given[rows].toarray() == 0] = np.inf
            best = np.argpartition(costs, top_k - 1, axis=1)[:, :top_k]
            costs = np.take_along_axis(costs, best, axis=1)
            order = np.lexsort((best, costs), axis=1)
            best, costs = (np.take_along_axis(each, order, axis=1) for each in (best, costs))
            kept = np.isfinite(costs)
            pairs.append(np.column_stack([np.repeat(rows, kept.sum(axis=1)), best[kept]]))
            values.append(-costs[kept])
            advance(len(rows))
    return np.concatenate(pairs), np.concatenate(values)
