"""What a publish did, with counts that reconcile."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from hetvec.connectors.publishing.record import Kind

_ITEMS = {"vectors": "vectors", "classes": "predicted classes", "links": "predicted links"}


@dataclass
class Published:
    """`offered` rows are `written` or `skipped`, by reason. `removed` ones were there before.

    Of a dry run, the counts are what would happen. `indexes` are those that are online
    afterwards, or that an unpublish dropped.
    """

    name: str
    kind: Kind
    run: str | None
    dry_run: bool = False
    in_place: bool = False
    offered: int = 0
    written: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    removed: int = 0
    indexes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    def skip(self, reason: str, count: int) -> None:
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[phase] = self.seconds.get(phase, 0.0) + time.perf_counter() - start

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> str:
        def verb(would: str, did: str) -> str:
            return f"Would {would}" if self.dry_run else did

        items, lines = _ITEMS[self.kind], []
        if self.offered:
            how = ", in place" if self.in_place else ""
            lines.append(
                f"{verb('write', 'Wrote')} {self.written:,} of {self.offered:,} {items} "
                f"as {self.name!r}{how}."
            )
        lines += [f"{verb('skip', 'Skipped')} {n:,}: {why}." for why, n in self.skipped.items()]
        if self.removed or not self.offered:
            which = f"earlier {items}" if self.offered else f"{items} published as {self.name!r}"
            lines.append(f"{verb('remove', 'Removed')} {self.removed:,} {which}.")
        if self.indexes:
            what = verb("index with", "Indexed with") if self.offered else verb("drop", "Dropped")
            more = f" and {len(self.indexes) - 1} more" if self.indexes[1:] else ""
            lines.append(f"{what} {self.indexes[0]}{more}.")
        return "\n".join(lines)
