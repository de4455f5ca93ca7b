"""Writing values onto the nodes that they belong to: what vectors and classes share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hetvec.connectors.database.batches import EACH_ROW
from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.locate import Located, locate_all
from hetvec.connectors.database.parameters import Column
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import open_scanner
from hetvec.connectors.publishing.batches import BATCH_ROWS, Rows, read_batches, write_batches
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.marks import Marks
from hetvec.connectors.publishing.removal import count_published
from hetvec.connectors.publishing.result import Published
from hetvec.errors import PublishError
from hetvec.graph.graph import Nodes

CHANGED = "the node was deleted or changed meanwhile"


@dataclass(frozen=True, eq=False)
class Targets:
    """A type's nodes that are in the database: their `rows` in `located`, and in the caller's."""

    label: str
    located: Located
    rows: np.ndarray
    origin: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def match(self) -> str:
        return f"{EACH_ROW} {self.located.match('n', 'i')}"

    def parameters(self, batch: slice) -> dict[str, Any]:
        rows = self.rows[batch]
        return {"count": len(rows), **self.located.parameters("n", rows)}


def find_targets(
    database: Database, wanted: Mapping[str, tuple[Nodes, np.ndarray]], result: Published
) -> list[Targets]:
    """Find the given rows of each label's nodes, and count in `result` those that are not there."""
    types = {
        label: nodes if len(rows) == len(nodes) else nodes.take(rows)
        for label, (nodes, rows) in wanted.items()
    }
    found = [
        Targets(label, located, located.rows, wanted[label][1][located.rows])
        for label, located in zip(types, locate_all(open_scanner(database), types), strict=True)
    ]
    for targets in found:
        result.skip("the node is not in the database", targets.located.missing)
        result.skip("several nodes have the key", targets.located.ambiguous)
    refuse_nothing(sum(map(len, found)), result)
    return [targets for targets in found if len(targets)]


def refuse_nothing(count: int, result: Published) -> None:
    """Going on would only wipe what is live."""
    if not count:
        reasons = "; ".join(f"{n:,} because {why}" for why, n in result.skipped.items())
        raise PublishError(
            f"None of the {result.offered:,} {result.kind} can be published"
            f"{': ' if reasons else ''}{reasons}. Nothing was written. Check that this is the "
            "database that the graph came from, or `hetvec load` the graph first."
        )


def write_values(
    lease: Lease,
    marks: Marks,
    everything: Sequence[Targets],
    columns: Callable[[str, np.ndarray], list[list[Any]]],
    result: Published,
    largest: int = BATCH_ROWS,
) -> None:
    """`columns` gives, for a label and some of its rows, a list for each of `marks.values`."""
    values = {name: f"$column{at}[i]" for at, name in enumerate(marks.values)}
    if marks.kind == "vectors":
        # SET would store 64-bit floats.
        setters = [
            f"CALL db.create.setNodeVectorProperty(n, $names[{at}], {value}) WITH n, i"
            for at, value in enumerate(values.values())
        ]
    else:
        setters = [f"SET n.{quote(name)} = {value}" for name, value in values.items()]
    statement = f"""
        {marks.lock()} WITH n, i WHERE NOT {marks.foreign()}
        {" ".join(setters)} {marks.stamp(list(values.values()))} RETURN count(*)
        """

    def parameters(targets: Targets, batch: slice) -> dict[str, Any]:
        lists = enumerate(columns(targets.label, targets.origin[batch]))
        named = {f"column{at}": Column(column) for at, column in lists}
        return {"names": marks.values, **named, **targets.parameters(batch)}

    work = [Rows(t.match() + statement, len(t), partial(parameters, t)) for t in everything]
    result.written = write_batches(lease, f"Writing {marks.kind}", work, largest)
    result.skip(CHANGED, sum(map(len, everything)) - result.written)


def count_left_out(database: Database, marks: Marks, everything: Sequence[Targets]) -> int:
    """How many nodes hold published values and are not among the targets."""
    marked = f" WITH n WHERE {marks.mark} IS NOT NULL RETURN count(n)"
    work = [Rows(t.match() + marked, len(t), t.parameters) for t in everything]
    return count_published(database, marks.name, marks.kind) - read_batches(database, work)
