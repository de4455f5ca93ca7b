"""Commands that read more out of a stored run: its communities, and a node's several vectors."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hetvec.cli.options import JsonOption, OutOption, SeedOption
from hetvec.cli.vectors import DryRunOption

RunOption = Annotated[str | None, typer.Option(help="Use this run; by default the newest.")]
PublishedOption = Annotated[
    str | None, typer.Option("--property", help="Use the vectors published under this name.")
]


def cluster(
    run: RunOption = None,
    name: PublishedOption = None,
    communities: Annotated[
        int | None, typer.Option("--communities", "-k", help="How many; by default it is chosen.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="Cluster this label alone.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="Label.property", help="Known classes to score with.")
    ] = None,
    out: OutOption = None,
    write: Annotated[
        str | None, typer.Option(metavar="PROPERTY", help="Publish them under this name.")
    ] = None,
    dry_run: DryRunOption = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Find communities in a run's vectors, and score them."""
    from hetvec.flows.communities.clustering import cluster
    from hetvec.flows.reports import outcome, printable

    result = cluster(
        run,
        name=name,
        communities=communities,
        label=label,
        against=against,
        out=out,
        write=write,
        dry_run=dry_run,
        seed=seed,
    )
    record = result.record
    if as_json:
        print(json.dumps(record.model_dump(mode="json"), indent=2))
        return
    counts, report = record.counts, record.reports["cluster"]
    print(outcome(record))
    chosen = f", chosen by {report['chosen_by']}," if "chosen_by" in report else ""
    print(
        f"Found {counts['communities']:,} communities{chosen} among the {counts['clustered']:,} "
        f"nodes that have a vector in run {record.config['run']}."
    )
    if report["overlapping"]:
        print(f"{counts['in_several']:,} nodes are in more than one.")
    for score in record.scores:
        what = "Modularity" if score.metric != "nmi" else f"NMI with {printable(report['against'])}"
        print(f"{what}: {score.value:.3f}, against {score.baseline:.3f} with the nodes shuffled.")
    if out:
        print(f"Wrote {out}.")
    if result.published:
        print(result.published.summary())


def facets(
    out: Annotated[Path, typer.Option(help="Write a .parquet or .csv file.")],
    run: RunOption = None,
    name: PublishedOption = None,
) -> None:
    """Write each node's several vectors: splitter's personas, or multiplex's layers."""
    from hetvec.flows.communities.facets import facets

    print(f"Wrote {len(facets(run, name=name, out=out)):,} vectors to {out}.")
