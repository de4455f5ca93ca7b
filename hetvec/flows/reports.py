"""Run records in words, for the terminal and for Prefect's UI."""

import re

from hetvec.flows.store.record import RunRecord


def outcome(record: RunRecord) -> str:
    """One line: which run, of what, and how it ended."""
    subject = ", ".join(filter(None, [record.method, record.name]))
    reason = record.message.partition("\n")[0]
    return f"Run {record.id} ({subject}): {record.status}. {reason}".strip()


def findings(record: RunRecord) -> list[str]:
    """What the run read, made and scored, a sentence to a line."""
    lines, counts = [], record.counts
    if "nodes" in counts:
        nodes, edges = sum(counts["nodes"].values()), sum(counts["edges"].values())
        lines.append(f"Read {nodes:,} nodes and {edges:,} edges from {record.source}.")
        lines += [f"Dropped {count:,}: {why}." for why, count in counts["dropped"].items()]
    if steps := record.reports.get("resumed"):
        kept = ", ".join(steps["steps"]) or "its checkpoint"
        lines.append(f"Resumed run {steps['from']}, and kept: {kept}.")
    if "placed" in counts:
        lines.append(f"Placed {counts['placed']:,} new or changed nodes.")
    elif "vectors" in counts:
        lines.append(f"Made {counts['vectors']:,} vectors.")
    if missing := counts.get("without_vector"):
        lines.append(f"{missing:,} nodes have no vector, as the method could not reach them.")
    if record.command != "refresh":
        lines += [
            f"Held-out {score.metric}: {score.value:.3f}, against {score.baseline:.3f} for the "
            f"{score.baseline_name} baseline ({score.count:,} {score.subset} cases)."
            for score in record.scores
            if score.metric == record.scores[0].metric
        ]
    stability = record.reports.get("stability", {})
    if (kept := stability.get("neighbours_kept")) is not None:
        lines.append(
            f"A node kept {kept:.1f} of its 10 nearest neighbours ({stability['start']} fit)."
        )
    return lines + [
        report["note"]
        for report in record.reports.values()
        if isinstance(report, dict) and "note" in report
    ]


def markdown_report(records: list[RunRecord]) -> str:
    sections = []
    for record in records:
        lines = [f"### {_plain(outcome(record))}", ""]
        lines += [f"- {_plain(line)}" for line in findings(record)]
        if "written" in record.counts:
            lines.append(f"- Published {record.counts['written']:,}.")
        lines += ["", "| Step | Seconds | Device |", "|---|---|---|"]
        lines += [
            f"| {step} | {seconds:.1f} | {_plain(record.devices.get(step, ''))} |"
            for step, seconds in record.timings.items()
        ]
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _plain(text: str) -> str:
    """Labels and names are the user's text, and stay text."""
    return re.sub(r"([\\`*_\[\]<>&|~#!])", r"\\\1", " ".join(text.split()))
