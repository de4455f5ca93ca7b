"""Writing values onto the nodes that they belong to: what vectors and classes share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetvec.connectors.database.batches import EACH_ROW
from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.locate import Located, locate
from hetvec.connectors.publishing.batches import BATCH_ROWS, write_batches
from hetvec.connectors.publishing.lease import Lease
from hetvec.connectors.publishing.marks import Marks
from hetvec.connectors.publishing.removal import count_published
from hetvec.connectors.publishing.result import Published
from hetvec.errors import PublishError
from hetvec.graph.graph import Nodes

CHANGED = "the node was deleted or changed meanwhile"


@dataclass(frozen=True, eq=False)
class Targets:
    """Nodes that are in the database: their `rows` in `located`, and in the caller's tables."""

    located: Located
    rows: np.ndarray
    origin: np.ndarray

    @property
    def label(self) -> str:
        return self.located.label

    def __len__(self) -> int:
        return len(self.rows)

    def match(self) -> str:
        return f"{EACH_ROW} {self.located.match('n', 'i')}"

    def parameters(self, batch: slice) -> dict[str, Any]:
        rows = self.rows[batch]
        return {"count": len(rows), **self.located.parameters("n", rows)}


def find_targets(
    database: Database, label: str, nodes: Nodes, rows: np.ndarray, result: Published
) -> Targets:
    """Find these rows of `nodes`, and count in `result` those that cannot be found."""
    located = locate(database, label, nodes if len(rows) == len(nodes) else nodes.take(rows))
    result.skip("the node is not in the database", located.missing)
    result.skip("several nodes have the key", located.ambiguous)
    return Targets(located, located.rows, rows[located.rows])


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
    targets: Targets,
    assignments: str,
    values: Callable[[np.ndarray], dict[str, Any]],
    result: Published,
    largest: int = BATCH_ROWS,
) -> None:
    """Run `assignments` on each node `n`, with `i` its place in the lists that `values` gives."""
    written = write_batches(
        lease,
        f"Writing {targets.label} {marks.kind}",
        f"""
        {targets.match()} {marks.lock()}
        WITH n, i WHERE NOT {marks.foreign()}
        {assignments} {marks.stamp()} RETURN count(*)
        """,
        len(targets),
        lambda batch: targets.parameters(batch) | values(targets.origin[batch]),
        largest,
    )
    result.written += written
    result.skip(CHANGED, len(targets) - written)


def count_left_out(database: Database, marks: Marks, everything: Sequence[Targets]) -> int:
    """How many nodes hold published values and are not among the targets."""
    kept = sum(
        database.read(
            f"{targets.match()} WITH n WHERE {marks.mark} IS NOT NULL RETURN count(n)",
            **targets.parameters(slice(start, start + BATCH_ROWS)),
        )[0][0]
        for targets in everything
        for start in range(0, len(targets), BATCH_ROWS)
    )
    return count_published(database, marks.name, marks.kind) - kept
