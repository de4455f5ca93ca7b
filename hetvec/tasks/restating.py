"""Find the properties and relations that merely say the target again, and remove them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.steps import Step
from hetvec.models.ranking import pair_matrix

# A restatement is another name for the classes. Something with many more values than there are
# classes, such as authors who each keep to one field, is evidence.
_VALUES_PER_CLASS = 3
_ROWS_PER_VALUE = 3
_ERRORS_LEFT = 0.1


def value_matrix(column: pa.Array) -> tuple[csr_array, pa.Array]:
    """A column of values, or of lists of them, as 0/1 rows x sorted distinct values."""
    rows, values = np.arange(len(column)), column
    if is_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        rows, values = np.repeat(rows, lengths), column.flatten()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    present = pc.invert(pc.is_null(values, nan_is_null=True))
    values = values.filter(present)
    distinct = values.unique().sort() if len(values) else pa.array([], pa.string())
    codes = pc.index_in(values, distinct).to_numpy() if len(values) else np.zeros(0, int)
    pairs = np.column_stack([rows[present.to_numpy(zero_copy_only=False)], codes])
    return pair_matrix(pairs, (len(column), len(distinct))), distinct


def is_categorical(column: pa.Array) -> bool:
    """Whether `value_matrix` suits the column: it is neither a vector nor a nested record."""
    if not is_list(column.type):
        return not pa.types.is_nested(column.type)
    inner = column.type.value_type
    return not (pa.types.is_nested(inner) or pa.types.is_floating(inner))


def restating_classes(graph: Graph, label: str, targets: csr_array) -> list[str | Relation]:
    """A label's properties and relations from which the 0/1 rows x classes can be read off."""
    known = np.flatnonzero(np.diff(targets.indptr))
    truth = targets[known]
    found = (
        holder if isinstance(holder, str) else holder.relation
        for holder, values in descriptions(graph, label)
        if _gives(values[known], truth)
    )
    return list(dict.fromkeys(found))


def restating_edge_properties(
    graph: Graph, label: str, targets: csr_array
) -> list[tuple[Relation, str]]:
    """As `restating_classes`, for the properties of the label's edges, which some networks read."""
    known, found = np.flatnonzero(np.diff(targets.indptr)), []
    for relation, edges in graph.edges.items():
        ends = zip(relation[::2], (edges.source, edges.target), strict=True)
        for rows, (name, column) in product(
            (x for end, x in ends if end == label), edges.properties.items()
        ):
            # A glance spares sorting millions of weights.
            most = _VALUES_PER_CLASS * targets.shape[1]
            if is_categorical(column) and len(value_matrix(column[:10_000])[1]) <= most:
                values = value_matrix(column)[0].tocoo()
                own = pair_matrix(
                    np.column_stack([rows[values.row], values.col]),
                    (targets.shape[0], values.shape[1]),
                )
                if _gives(own[known], targets[known]):
                    found.append((relation, name))
    return list(dict.fromkeys(found))


def without_edge_properties(graph: Graph, hidden: Iterable[tuple[Relation, str]]) -> Graph:
    for relation, name in hidden:
        edges = graph.edges[relation]
        columns = {key: column for key, column in edges.properties.items() if key != name}
        graph = graph.with_edges(relation, replace(edges, properties=columns))
    return graph


def descriptions(graph: Graph, label: str) -> Iterator[tuple[str | Step, csr_array]]:
    """A label's properties as 0/1 rows x values, and its steps as rows x neighbours."""
    for name, column in graph.nodes[label].properties.items():
        if is_categorical(column):
            yield name, value_matrix(column)[0]
    for relation in graph.edges:
        if relation.source == label:
            yield Step(relation, True), graph.matrix(relation)
        if relation.target == label:
            yield Step(relation, False), graph.matrix(relation).T.tocsr()


def _gives(values: csr_array, truth: csr_array) -> bool:
    """Test the rows that have a value, and then all rows, since having none can tell too."""
    values = values[:, np.flatnonzero(values.sum(axis=0))]
    if not 0 < values.shape[1] <= _VALUES_PER_CLASS * np.count_nonzero(truth.sum(axis=0)):
        return False
    has_value = np.diff(values.indptr) > 0
    if _translates(values[has_value], truth[has_value]):
        return True
    return _translates(hstack([values, csr_array(~has_value[:, None])], format="csr"), truth)


def _translates(values: csr_array, truth: csr_array) -> bool:
    """Whether reading each value as one class removes nearly all of a constant guess's errors."""
    rows, width = values.shape
    if rows < _ROWS_PER_VALUE * np.count_nonzero(values.sum(axis=0)):
        return False
    sizes = truth.sum(axis=0).astype(np.float64)
    together = csr_array(values.T @ truth, dtype=np.float64)
    # Of two classes that always come with a value, the rarer is the one that it names.
    together.data -= sizes[together.indices] / (rows + 1)
    meaning = np.column_stack([np.arange(width), together.argmax(axis=1)])
    read = (values @ pair_matrix(meaning, (width, truth.shape[1]))).sign()
    errors = np.count_nonzero(abs(read - truth).sum(axis=1))
    alone = truth[np.diff(truth.indptr) == 1]
    return errors < _ERRORS_LEFT * (rows - alone.sum(axis=0).max())


def restating_links(graph: Graph, relation: Relation) -> list[Relation]:
    """The other relations, in either direction, that mostly join pairs which this one joins."""
    joined = graph.matrix(relation)
    if relation.source == relation.target:
        joined = (joined + joined.T).sign()
    found = []
    for other in graph.edges:
        if other != relation and {other.source, other.target} == {relation.source, relation.target}:
            pairs = graph.matrix(other)
            shared = joined.multiply(pairs if other.source == relation.source else pairs.T).sum()
            if 2 * shared > pairs.nnz:
                found.append(other)
    return found


def without(graph: Graph, label: str, hidden: Iterable[str | Relation]) -> Graph:
    """Remove relations, and properties of one label."""
    gone = set(hidden)
    nodes = graph.nodes[label]
    columns = {name: column for name, column in nodes.properties.items() if name not in gone}
    return replace(
        graph,
        nodes={**graph.nodes, label: replace(nodes, properties=columns)},
        edges={relation: edges for relation, edges in graph.edges.items() if relation not in gone},
    )
