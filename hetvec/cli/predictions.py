"""Commands that learn a task, and explain a score."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from hetvec.cli.options import (
    DeviceOption,
    GraphOption,
    JsonOption,
    OutOption,
    SeedOption,
    SetOption,
    WorkersOption,
    parse_settings,
)
from hetvec.cli.task_options import takes_task
from hetvec.cli.vectors import DryRunOption


@takes_task
def train(
    method: Annotated[str | None, typer.Argument(help="By default the best for the task.")] = None,
    *,
    task: dict[str, Any],
    graph: GraphOption = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many partners to keep for a node.")] = 10,
    out: OutOption = None,
    write: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Publish as predicted_NAME, or PREDICTED_NAME links."),
    ] = None,
    dry_run: DryRunOption = False,
    settings: SetOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: WorkersOption = 1,
) -> None:
    """Predict classes or rank links: score on held-out data, then refit on everything."""
    from hetvec.flows.predictions.training import train

    result = train(
        method,
        graph,
        top_k=top_k,
        out=out,
        write=write,
        dry_run=dry_run,
        settings=parse_settings(settings),
        seed=seed,
        device=device,
        workers=workers,
        **task,
    )
    record = result.record
    print(result)
    if tested := [score for score in record.scores if score.subset == "test"]:
        baseline = f"{tested[0].baseline_name} baseline"
        print_table(
            ["", *(score.metric for score in tested)],
            [record.method, *(f"{score.value:.3f}" for score in tested)],
            [baseline, *(f"{score.baseline:.3f}" for score in tested)],
        )
    made = f"{len(result.predictions):,} predictions from a refit on everything"
    if out:
        print(f"Wrote {made} to {out}.")
    elif not write:
        print(f"The run holds {made}. --out writes them to a file, and --write to the database.")
    if result.published:
        print(result.published.summary())


def explain(
    start: Annotated[str, typer.Argument(metavar="A", help="A name, an id, or Label:id.")],
    end: Annotated[str, typer.Argument(metavar="B", help="Another node.")],
    graph: GraphOption = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many paths to list.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """List the real paths behind a score between two nodes. Hubs count for less."""
    from hetvec.flows.predictions.explaining import explain

    found = explain(start, end, graph, top_k=top_k)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    ends = " and ".join(f"{name} ({label}:{key})" for label, key, name in (found.start, found.end))
    if not found.paths:
        print(f"No path of up to three steps joins {ends}.")
        return
    total = sum(weight for _, weight in found.metapaths.values())
    count = sum(count for count, _ in found.metapaths.values())
    print(f"Found {count:,} paths between {ends}.\n")
    print_table(
        ["share", "paths", "kind of path"],
        *(
            [f"{weight / total:.0%}", f"{count:,}", kind]
            for kind, (count, weight) in list(found.metapaths.items())[:top_k]
        ),
    )
    print()
    print_table(["weight", "path"], *([f"{path.weight:.3g}", str(path)] for path in found.paths))
    print("\nEach step is a recorded edge. A path suggests a link, and does not prove one.")


def print_table(*rows: list[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
