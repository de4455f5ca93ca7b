"""Find the properties and relations that merely say the target again, and remove them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Graph, Relation
from hetvec.models.paths.steps import Step
from hetvec.models.ranking import pair_matrix
from hetvec.tasks.records.joins import step_ends, step_matrix, steps_from

# A restatement is another name for the classes. Something with many more values than there are
# classes, such as authors who each keep to one field, is evidence.
_VALUES_PER_CLASS = 3
# Only a value that comes again shows what it means. With one value a row, as a foreign key has,
# a fixed number of repeats is enough.
_REPEATS_PER_VALUE, _ENOUGH_REPEATS = 2, 20
_ERRORS_LEFT = 0.1
_MOST_PAIRS_PER_ROW = 10_000


class Property(NamedTuple):
    """A property of a label's nodes or of a relation's edges."""

    owner: str | Relation
    name: str

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}"


Restatement = Property | Relation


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


def restatements(graph: Graph, label: str, targets: csr_array) -> list[Restatement]:
    """What of a label and of its edges the 0/1 rows x classes can be read off."""
    known = np.flatnonzero(np.diff(targets.indptr))
    truth = targets[known]

    def telling(offered: Iterable[tuple[Any, csr_array]]) -> list[Any]:
        return [holder for holder, values in offered if _gives(values[known], truth)]

    found: list[Restatement] = [
        Property(label, holder) if isinstance(holder, str) else holder.relation
        for holder in telling(descriptions(graph, label))
    ]
    most = _VALUES_PER_CLASS * targets.shape[1]
    return list(dict.fromkeys(found + telling(_edge_values(without(graph, found), label, most))))


def _edge_values(graph: Graph, label: str, most: int) -> Iterator[tuple[Property, csr_array]]:
    """The properties of a label's edges, which some networks read, as 0/1 rows x values."""
    for step in steps_from(graph, label):
        for name, column in graph.edges[step.relation].properties.items():
            # A glance spares sorting millions of weights.
            if is_categorical(column) and len(value_matrix(column[:10_000])[1]) <= most:
                values = value_matrix(column)[0].tocoo()
                pairs = np.column_stack([step_ends(graph, step)[0][values.row], values.col])
                shape = len(graph.nodes[label]), values.shape[1]
                yield Property(step.relation, name), pair_matrix(pairs, shape)


def descriptions(graph: Graph, label: str) -> Iterator[tuple[str | Step, csr_array]]:
    """A label's properties as 0/1 rows x values, and its steps as rows x neighbours."""
    for name, column in graph.nodes[label].properties.items():
        if is_categorical(column):
            yield name, value_matrix(column)[0]
    for step in steps_from(graph, label):
        yield step, step_matrix(graph, step)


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
    distinct = np.count_nonzero(values.sum(axis=0))
    repeats = rows - distinct
    is_key = values.nnz == rows and repeats >= _ENOUGH_REPEATS
    if repeats < _REPEATS_PER_VALUE * distinct and not is_key:
        return False
    sizes = truth.sum(axis=0).astype(np.float64)
    modest = np.diff(values.indptr) * np.diff(truth.indptr).astype(int) <= _MOST_PAIRS_PER_ROW
    together = csr_array(values[modest].T @ truth[modest], dtype=np.float64)
    # Of two classes that always come with a value, the rarer is the one that it names.
    together.data -= sizes[together.indices] / (rows + 1)
    meaning = np.column_stack([np.arange(width), together.argmax(axis=1)])
    read = (values @ pair_matrix(meaning, (width, truth.shape[1]))).sign()
    errors = np.count_nonzero(abs(read - truth).sum(axis=1))
    alone = truth[np.diff(truth.indptr) == 1]
    return errors < _ERRORS_LEFT * min(rows - alone.sum(axis=0).max(), 1.5 * repeats)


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


def without(graph: Graph, hidden: Iterable[Restatement]) -> Graph:
    """Remove relations and properties."""
    gone = set(hidden)

    def stripped(owner: str | Relation, own: Any) -> Any:
        columns = {name: x for name, x in own.properties.items() if (owner, name) not in gone}
        return replace(own, properties=columns)

    return replace(
        graph,
        nodes={label: stripped(label, own) for label, own in graph.nodes.items()},
        edges={each: stripped(each, own) for each, own in graph.edges.items() if each not in gone},
    )
