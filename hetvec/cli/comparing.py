"""The command that compares methods on one task."""

import json
from collections import defaultdict
from typing import Annotated, Any

import typer

from hetvec.cli.options import (
    DeviceOption,
    FitsAtOnceOption,
    GraphOption,
    JsonOption,
    OutOption,
    SeedOption,
    SetOption,
    parse_settings,
)
from hetvec.cli.predictions import print_table
from hetvec.cli.task_options import takes_task

Rows = list[dict[str, Any]]


@takes_task
def compare(
    methods: Annotated[
        list[str] | None, typer.Argument(help="By default the task's own, and a few quick ones.")
    ] = None,
    *,
    task: dict[str, Any],
    graph: GraphOption = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many seeds, from --seed on: 3, or 5 with noise.")
    ] = None,
    noise: Annotated[
        bool, typer.Option("--noise", help="Also score with edges and features perturbed.")
    ] = False,
    noise_rates: Annotated[
        list[float] | None,
        typer.Option("--noise-rate", metavar="SHARE", help="Not 0.05, 0.1, 0.25, 0.5; repeatable."),
    ] = None,
    settings: SetOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: FitsAtOnceOption = 1,
) -> None:
    """Score methods on the same splits: mean, spread and time over several seeds."""
    from hetvec.flows.model_selection.comparing import compare

    rows = compare(
        methods or (),
        graph,
        **task,
        seeds=seeds,
        noise=noise_rates or noise,
        settings=parse_settings(settings),
        out=out,
        seed=seed,
        device=device,
        workers=workers,
    ).to_pylist()
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    clean = [row for row in rows if row["mean"] is not None and not row.get("noise")]
    _print_scores(clean)
    print(f"Mean and standard deviation over {clean[0]['seeds']} seeds, on held-out data.")
    if noisy := [row for row in rows if row.get("noise")]:
        _print_noise(clean, noisy)
    for method, note in {row["method"]: row["note"] for row in rows if row["note"]}.items():
        print(f"{method}: {note}")


def _print_scores(rows: Rows) -> None:
    metrics = list(dict.fromkeys(row["metric"] for row in rows))
    cells = {(row["method"], row["metric"]): _cell(row) for row in rows}
    times = {row["method"]: f"{row['seconds']:.1f}" if row["seconds"] else "" for row in rows}
    print_table(
        ["method", *metrics, "seconds"],
        *([name, *(cells.get((name, x), "") for x in metrics), times[name]] for name in times),
    )


def _print_noise(clean: Rows, noisy: Rows) -> None:
    metric = clean[0]["metric"]
    start = {row["method"]: _cell(row) for row in clean if row["metric"] == metric}
    lines = defaultdict(list)
    for row in noisy:
        if row["metric"] == metric:
            lines[row["method"], row["noise"], row["mode"]].append(_cell(row))
    rates = dict.fromkeys(row["rate"] for row in noisy)
    print()
    print_table(
        [metric, "noise", "mode", "none", *(f"{100 * rate:g}%" for rate in rates)],
        *([*names, start[names[0]], *cells] for names, cells in lines.items()),
    )
    print(
        "poisoning: trained and tested with the noise. evasion: trained without it and tested "
        "with it, for methods that can read a graph that they were not trained on."
    )


def _cell(row: dict[str, Any]) -> str:
    return f"{row['mean']:.3f} +-{row['spread']:.3f}"
