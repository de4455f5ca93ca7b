"""Telling the values that hetvec wrote from a user's, node by node.

Beside its values a node gets the mark `<name>_hetvec`: the token of the publish that wrote them,
then a digest of each. A value without a matching digest is the user's, even if they set it after
hetvec had published under that name, and is neither overwritten nor removed.
"""

from collections.abc import Collection
from dataclasses import dataclass

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.keys import UNLABELLED, database_label, node_pattern
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.schema import property_names
from hetvec.connectors.publishing.record import Kind, context_property
from hetvec.errors import PublishError

_SUFFIX = "_hetvec"
# The mark on a predicted relationship.
LINK_MARK = "{predicted_by: 'hetvec'}"


@dataclass(frozen=True)
class Marks:
    """Cypher about the node `n`, for the values of one publication.

    `count` is how many of `values` are meant: 1 for vectors that have no context.
    """

    name: str
    kind: Kind
    count: int = 2

    @property
    def values(self) -> tuple[str, ...]:
        second = context_property(self.name) if self.kind == "vectors" else f"{self.name}_score"
        return (self.name, second)[: self.count]

    @property
    def properties(self) -> tuple[str, ...]:
        return (*self.values, self.name + _SUFFIX)

    @property
    def mark(self) -> str:
        return f"n.{quote(self.name + _SUFFIX)}"

    def ours(self, value: str) -> str:
        place = 1 + self.values.index(value)
        return f"coalesce({self._digest(f'n.{quote(value)}')} = ([] + {self.mark})[{place}], false)"

    def foreign(self, *values: str) -> str:
        """Whether any of these values, or else of all, is the user's."""
        tests = (
            f"(n.{quote(v)} IS NOT NULL AND NOT {self.ours(v)})" for v in values or self.values
        )
        return f"({' OR '.join(tests)})"

    def stale(self, variable: str) -> str:
        """Whether a node was marked by a publish other than `$token`'s."""
        return f"head([] + {variable}.{quote(self.properties[-1])}) <> {self._token()}"

    def lock(self) -> str:
        """Lock the node, so that what is read from it next still holds when it is written."""
        return f"SET {self.mark} = {self.mark}"

    def stamp(self) -> str:
        """Mark the node as holding its present values, whose names are `$batch.names`."""
        # By parameter, or the plan may reuse what it read before the values were written.
        digests = [self._digest(f"n[$batch.names[{at}]]") for at in range(self.count)]
        return f"SET {self.mark} = [{', '.join([self._token(), *digests])}]"

    def _token(self) -> str:
        # A stored list holds one type.
        return "toFloat($token)" if self.kind == "vectors" else "toString($token)"

    def _digest(self, expression: str) -> str:
        items = f"[] + {expression}"
        if self.kind == "vectors":
            return f"toFloatOrNull(head({items}))"
        return f"reduce(text = '', item IN {items} | text + toStringOrNull(item) + ' ')"


def nodes_of(label: str) -> str:
    """The start of a MATCH of a graph label's nodes as `n`, to be followed by a condition."""
    unlabelled = "" if database_label(label) else " labels(n) = [] AND"
    return f"MATCH {node_pattern('n', label)} WHERE{unlabelled}"


def check_name(name: str) -> None:
    if not name.strip() or not name.isprintable() or len(name) > 200 or name.endswith(_SUFFIX):
        raise PublishError(
            f"Cannot publish as {name!r}. Choose a name of up to 200 printable characters that "
            f"does not end in {_SUFFIX}."
        )


def refuse_foreign_values(database: Database, marks: Marks, labels: Collection[str]) -> None:
    # A name that the database has never seen needs no scan.
    if not labels or set(marks.values).isdisjoint(property_names(database)):
        return
    first, last = marks.values[0], marks.values[-1]
    for label, is_first, count in database.read(
        f"""
        MATCH {node_pattern("n", *labels)} WHERE {marks.foreign()}
        UNWIND CASE labels(n) WHEN [] THEN [$unlabelled] ELSE labels(n) END AS label
        RETURN label, {marks.foreign(first)}, count(n) ORDER BY label
        """,
        unlabelled=UNLABELLED,
    ):
        if label in labels:
            raise PublishError(
                f"{count:,} {label} nodes have a property {first if is_first else last!r} that "
                "hetvec did not write for this name. Nothing was written. Choose another name "
                "with --write."
            )
