"""`hetvec build`."""

from pathlib import Path
from typing import Annotated

import typer

from hetvec.cli.options import GraphOption, OutOption, SeedOption, SetOption, parse_settings
from hetvec.cli.vectors import DryRunOption


def build(
    classify: Annotated[
        str, typer.Option(metavar="LABEL.PROPERTY", help="The classes that make nodes alike.")
    ],
    method: Annotated[
        str, typer.Argument(help="One that `hetvec methods` calls a builder.")
    ] = "grale",
    graph: GraphOption = None,
    split: Annotated[
        str, typer.Option(metavar="KIND", help="random, time, or a property of train, val, test.")
    ] = "auto",
    out: OutOption = None,
    folder: Annotated[
        Path | None, typer.Option(help="Write the graph, with the new edges, as a graph folder.")
    ] = None,
    write: Annotated[
        str | None, typer.Option(metavar="NAME", help="Publish as PREDICTED_NAME links.")
    ] = None,
    dry_run: DryRunOption = False,
    settings: SetOption = None,
    seed: SeedOption = 0,
) -> None:
    """Learn from known classes which nodes are alike, and join them by edges."""
    from hetvec.flows.predictions.building import build
    from hetvec.flows.reports import findings, outcome

    result = build(
        method,
        graph,
        classify=classify,
        split=split,
        settings=parse_settings(settings),
        out=out,
        folder=folder,
        write=write,
        dry_run=dry_run,
        seed=seed,
    )
    print("\n".join([outcome(result.record), *findings(result.record)]))
    made = f"{len(result.edges):,} edges from a refit on every class"
    if folder:
        print(f"Wrote {folder}, with the edges that were scored and their split.")
    if out:
        print(f"Wrote {made} to {out}.")
    elif not (write or folder):
        print(f"The run holds {made}. --out, --folder and --write put them to use.")
    if result.published:
        print(result.published.summary())
