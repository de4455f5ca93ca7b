"""`changes`: the pairs that are new, have risen or have vanished in a period's records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.selection import Selection
from hetvec.connectors.files.output import check_output, write_table
from hetvec.errors import InputError, unknown
from hetvec.flows.records.merging import merge_for
from hetvec.flows.records.pairing import Pairing
from hetvec.flows.records.record_specs import ChangeSpec
from hetvec.flows.schema.inspection import propose_time
from hetvec.flows.source import GraphSource, read_source
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.graph.graph import Columns, Graph
from hetvec.models.registry import validated
from hetvec.tasks.dates import DAY, Dates, first_iso_date
from hetvec.tasks.records.changes import KINDS, Changes, find_changes

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection

CHANGES = "changes"
_LATEST_SHARE = 0.2
_REPORTED = 10


@dataclass(frozen=True, eq=False)
class Changed:
    """A run's record, whose report names the period and the clearest changes, and all of them."""

    record: RunRecord
    pairs: pa.Table


@dataclass(frozen=True, eq=False)
class Comparison:
    """The records from `since` to `until`, against all the earlier ones."""

    pairing: Pairing
    since: str
    until: str
    remarks: list[str]
    found: Changes

    def places(self, kind: str) -> np.ndarray:
        return np.flatnonzero(self.found.kind == KINDS.index(kind))

    def of_node(self, row: int) -> Comparison:
        """The changes of one source."""
        pairing, found = self.pairing, self.found
        [row] = pairing.counted_as(pairing.join.source, np.array([row]))
        own = (found.source == row) | (pairing.mirrored & (found.target == row))
        return replace(self, found=Changes(*(column[own] for column in found)))

    def table(self) -> pa.Table:
        found, ends = self.found, (self.found.source, self.found.target)
        counts = {"before": found.before, "after": found.after, "expected": found.expected}
        change = {"change": pa.array(KINDS).take(found.kind)}
        return pa.table(
            change | self.pairing.columns(*ends) | counts | self.pairing.merged_columns(*ends)
        )


def changes(
    source: str,
    target: str,
    graph: GraphSource = None,
    *,
    out: str | Path | None = None,
    merge: Mapping[str, str] | None = None,
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Changed:
    """Compare the pairs of a period's records with those of all earlier records.

    `options` are the other fields of `ChangeSpec`: `since`, `until`, `days`, `time_property`,
    `through`, `via` and `min_count`. The period is by default the latest fifth of the records.
    """
    spec = validated(ChangeSpec, {"source": source, "target": target, **options}, "option")
    config = {"spec": spec.model_dump(mode="json"), "merge": merge_for(graph, merge)}
    if out is not None:
        check_output(out)
    with pruned_run("changes", method="changes", config=config, name=str(spec)) as run:
        with run.step("extract"):
            found, origin = read_source(graph, connection, select)
            run.describe_graph(found, origin)
        table = record_changes(run, found)
        if out is not None:
            write_table(table, out)
    return Changed(run.record, table)


def record_changes(run: Run, graph: Graph) -> pa.Table:
    """Store the changes that the run's config asks for, and report the clearest of each kind."""
    config = run.record.config
    spec = ChangeSpec.model_validate(config["spec"])
    with run.step("compare"):
        result = compare_periods(Pairing.of(graph, spec, config["merge"]), spec)
        found, table = result.found, result.table()
        run.save_table(table, CHANGES)
    shown = np.concatenate([result.places(kind)[:_REPORTED] for kind in KINDS])
    names = result.pairing.named(found.source[shown], found.target[shown])
    rows = table.take(shown).select(["change", "before", "after"]).to_pylist()
    report = {
        "columns": ["Change", spec.source, spec.target, "Before", f"From {result.since}"],
        "clearest": [
            [x["change"], *ends, x["before"], x["after"]]
            for x, ends in zip(rows, names, strict=True)
        ],
        "note": "\n".join(result.remarks),
    }
    run.update(counts={kind: len(result.places(kind)) for kind in KINDS}, reports={CHANGES: report})
    return table


def compare_periods(pairing: Pairing, spec: ChangeSpec) -> Comparison:
    records, (dates, start, end) = pairing.records, period_of(pairing, spec)
    before, after = dates.values < start, (start <= dates.values) & (dates.values <= end)
    earlier, later = records.only(before).total, records.only(after).total
    since, until = dates.text(start), dates.text(end)
    remarks = pairing.remarks(spec)
    remarks.append(
        f"By {dates.name}, {later:,} records date from {since} to {until}, and {earlier:,} from "
        f"before. Later or undated, and so left out: {records.total - earlier - later:,}."
    )
    if not (earlier and later):
        # With nothing on one side, every pair would seem new or vanished.
        before = after = np.zeros_like(after)
        span = " to ".join(dates.text(bound(dates.values)) for bound in (np.nanmin, np.nanmax))
        remarks.append(f"That leaves nothing to compare. {dates.name} runs from {span}.")
    found = find_changes(records, before, after, spec.min_count, pairing.mirrored)
    counts = np.bincount(found.kind, minlength=len(KINDS))
    tally = ", ".join(f"{count:,} {kind}" for count, kind in zip(counts, KINDS, strict=True))
    remarks.append(f"Pairs: {tally}. That is a change in what was recorded, and shows no cause.")
    return Comparison(pairing, since, until, remarks, found)


def period_of(pairing: Pairing, spec: ChangeSpec) -> tuple[Dates, float, float]:
    """The records' dates, and the period's first and last."""
    dates = record_dates(pairing.graph, pairing.join.through, spec.time_property)
    dated = dates.values[pairing.records.used & ~np.isnan(dates.values)]
    if not len(dated):
        raise InputError(f"No record has a {dates.name}. Name another with --time-property.")
    return dates, *_period(dates, dated, spec)


def proposed_date(columns: Columns) -> str | None:
    return propose_time(columns) or first_iso_date(columns)


def record_dates(graph: Graph, label: str, name: str | None) -> Dates:
    """The property of that name, or else the one that `inspect` proposes."""
    columns = graph.nodes[label].properties
    name = name or proposed_date(columns)
    if name is None:
        raise InputError(
            f"No property of {label} is clearly a date. Name one with --time-property. "
            f"It has: {', '.join(columns) or 'none'}."
        )
    if name not in columns:
        raise InputError(unknown(f"{label} property", name, columns))
    return Dates.of(f"{label}.{name}", columns[name])


def _period(dates: Dates, dated: np.ndarray, spec: ChangeSpec) -> tuple[float, float]:
    end = dated.max() if spec.until is None else dates.end_of(spec.until)
    if spec.since is not None:
        start = dates.start_of(spec.since)
        if spec.until is not None and start > end:
            raise InputError(
                f"The period ends before it starts. Swap {spec.since} and {spec.until}."
            )
        return start, max(start, end)
    if spec.days is not None:
        if not dates.calendar:
            raise InputError(f"{dates.name} holds numbers, which have no days. Give since instead.")
        return (end // DAY + 1 - spec.days) * DAY, end
    dated = np.sort(dated[dated <= end])
    later = dated[dated > dated.min(initial=np.inf)]
    start = later[max(0, len(later) - 1 - int(_LATEST_SHARE * len(dated)))] if len(later) else end
    return start, end
