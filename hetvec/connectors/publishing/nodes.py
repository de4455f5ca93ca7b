"""Writing values onto the nodes that they belong to: what vectors and classes share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hetvec.connectors.database.addresses import joined
from hetvec.connectors.database.batches import EACH_ROW
from hetvec.connectors.database.locate import Located, locate_all
from hetvec.connectors.database.parameters import Column
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import Scanner
from hetvec.connectors.publishing.batches import BATCH_ROWS, Rows, write_batches
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.marks import Marks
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


def find_targets(
    scanner: Scanner, wanted: Mapping[str, tuple[Nodes, np.ndarray]], result: Published
) -> list[Targets]:
    """Find the given rows of each label's nodes, and count in `result` those that are not there."""
    types = {
        label: nodes if len(rows) == len(nodes) else nodes.take(rows)
        for label, (nodes, rows) in wanted.items()
    }
    found = [
        Targets(label, located, located.rows, wanted[label][1][located.rows])
        for label, located in zip(types, locate_all(scanner, types), strict=True)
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
    if marks.kind == "vectors":
        # SET would store 64-bit floats.
        setters = [
            f"CALL db.create.setNodeVectorProperty(n, $batch.names[{at}], $batch.column{at}[i])"
            for at in range(marks.count)
        ]
    else:
        setters = [f"SET n.{quote(x)} = $batch.column{at}[i]" for at, x in enumerate(marks.values)]
    action = f"""
        {marks.lock()} WITH n, i WHERE NOT {marks.foreign()}
        {" WITH n, i ".join([*setters, marks.stamp()])} RETURN count(*)
        """

    def parameters(targets: Targets, batch: slice) -> dict[str, Any]:
        rows, lists = targets.rows[batch], columns(targets.label, targets.origin[batch])
        values = {f"column{at}": Column(column) for at, column in enumerate(lists)}
        nodes = targets.located.parameters("n", rows)
        return {"count": len(rows), "names": marks.values, **values, **nodes}

    work = [
        Rows(f"{EACH_ROW} {each.located.match('n')} {action}", len(each), partial(parameters, each))
        for each in everything
    ]
    result.written = write_batches(lease, f"Writing {marks.kind}", work, largest)
    result.skip(CHANGED, sum(map(len, everything)) - result.written)


def count_left_out(addresses: np.ndarray, everything: Sequence[Targets]) -> int:
    """How many of these nodes are not among the targets."""
    return int(
        np.isin(addresses, joined([x.located.addresses for x in everything]), invert=True).sum()
    )
