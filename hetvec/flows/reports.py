"""Run records in words, for the terminal and for Prefect's UI."""

import re
from collections.abc import Mapping
from typing import Any

from hetvec.flows.store.record import RunRecord, Score

_CASES = {
    "all": "nodes",
    "unjoined": "test cases that nothing else joins",
    "no_giveaways": "test cases, without what gives a class away",
}


def outcome(record: RunRecord) -> str:
    """One line: which run, of what, and how it ended."""
    subject = ", ".join(filter(None, [record.method, record.name]))
    reason = record.message.partition("\n")[0]
    return printable(f"Run {record.id} ({subject}): {record.status}. {reason}".strip())


def findings(record: RunRecord) -> list[str]:
    """What the run read, made and scored, a sentence to a line, and the changes that it found."""
    changes = [
        f"  {kind}: {source} with {target}, {before:,} records before and {after:,} in the period"
        for kind, source, target, before, after in _changes(record).get("clearest", ())
    ]
    return list(map(printable, _sentences(record) + changes))


def printable(text: str) -> str:
    """A stored name must not be able to send commands to the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def _changes(record: RunRecord) -> dict[str, Any]:
    return record.reports.get("changes", {})


def _sentences(record: RunRecord) -> list[str]:
    lines, counts = [], record.counts
    if "nodes" in counts:
        nodes, edges = sum(counts["nodes"].values()), sum(counts["edges"].values())
        lines.append(f"Read {nodes:,} nodes and {edges:,} edges from {record.source}.")
        lines += [
            f"Left out: {count:,} {why}."
            for why, count in counts["dropped"].items()
            if not why.endswith("that hetvec wrote")  # Never part of the user's graph.
        ]
    if steps := record.reports.get("resumed"):
        kept = ", ".join(steps["steps"]) or "its checkpoint"
        lines.append(f"Resumed run {steps['from']}, and kept: {kept}.")
    if "placed" in counts:
        lines.append(f"Placed {counts['placed']:,} new or changed nodes.")
    elif "vectors" in counts:
        lines.append(f"Made {counts['vectors']:,} vectors.")
    for label, sizes in record.reports.get("fit", {}).get("merged", {}).items():
        lines.append(f"Merged {sizes['nodes']:,} {label} nodes into {sizes['into']:,}.")
    if missing := counts.get("without_vector"):
        lines.append(f"{missing:,} nodes have no vector, as the method could not reach them.")
    if record.command != "refresh":
        lines += [_scored(x) for x in record.scores if x.metric == record.scores[0].metric]
    stability = record.reports.get("stability", {})
    if (kept := stability.get("neighbours_kept")) is not None:
        lines.append(
            f"A node kept {kept:.1f} of its 10 nearest neighbours ({stability['start']} fit)."
        )
    return lines + notes(record)


def notes(record: RunRecord) -> list[str]:
    """What the run's steps had to say."""
    said = (each.get("note", "") for each in record.reports.values() if isinstance(each, dict))
    return list(dict.fromkeys(line for note in said for line in note.splitlines()))


def _scored(score: Score) -> str:
    return (
        f"{'Held-out ' * (score.subset != 'all')}{score.metric}: {score.value:.3f}, against "
        f"{score.baseline:.3f} for the {score.baseline_name} baseline "
        f"({score.count:,} {_CASES.get(score.subset, f'{score.subset} cases')})."
    )


def task_note(task: Mapping[str, Any]) -> str:
    """What a reader must know of `Trial.describe()` to judge the scores, a sentence to a line."""
    lines = []
    if task["dropped"]:
        lines.append(f"Left out for restating the target: {', '.join(task['dropped'])}.")
    if records := task.get("records"):
        lines.append(
            f"The relation is derived from records ({records['path']}), so "
            f"{records['held_out']:,} whole {records['label']} records were held out. "
            "If it is not, say --records none."
        )
    if task.get("still_joined") or (records and task["test"]):
        ways = ", ".join(f"{name} {count:,}" for name, count in task["still_joined_by"].items())
        lines.append(
            f"{task['still_joined']:,} of {task['test']:,} held-out pairs are still joined by "
            f"another relation{f' ({ways})' * bool(ways)}."
        )
    if (relation := task.get("classes_in")) and (task["absent_as"] or task["without_class"]):
        lines.append(
            f"{task['label']} nodes with no edge of {relation} are of class {task['absent_as']!r}."
            if task["absent_as"]
            else f"{task['without_class']:,} {task['label']} nodes have no edge of {relation}. "
            "Such a node's class is unknown: it gets a prediction, and is neither learned from nor "
            "scored. --absent-as NAME makes them a class."
        )
    if group := task.get("grouped_by"):
        lines.append(f"Graphs that share a {group} were kept on one side of the split.")
    if twins := task.get("tested_with_a_training_twin"):
        lines.append(
            f"{twins:,} of {task['test']:,} tested graphs have a copy among the training graphs, "
            "so the score may not hold for new shapes."
        )
    if strays := task.get("nodes_in_no_graph"):
        lines.append(f"{strays:,} nodes belong to no graph, and were not read.")
    if unseen := task.get("unseen"):
        lines.append(
            f"No method can get {unseen['nodes']:,} of the tested nodes right, since no training "
            f"node has their class, such as {unseen['such_as']!r}."
        )
    return "\n".join(lines)


def markdown_report(records: list[RunRecord]) -> str:
    sections = []
    for record in records:
        lines = [f"### {_plain(outcome(record))}", ""]
        lines += [f"- {_plain(line)}" for line in _sentences(record)]
        if "written" in record.counts:
            lines.append(f"- Published {record.counts['written']:,}.")
        if rows := _changes(record).get("clearest"):
            heading, *rows = (
                f"| {' | '.join(_plain(str(cell)) for cell in row)} |"
                for row in [_changes(record)["columns"], *rows]
            )
            lines += ["", heading, "|---|---|---|---|---|", *rows]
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
