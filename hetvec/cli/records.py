"""Commands that ask what goes together in records, and what has changed."""

from typing import Annotated

import typer

from hetvec.cli.options import GraphOption, OutOption, SeedOption
from hetvec.cli.predictions import print_table

SourceArgument = Annotated[str, typer.Argument(help="The label of each pair's first node.")]
TargetArgument = Annotated[str, typer.Argument(help="The label of its second; it may be the same.")]
ThroughOption = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The records; by default found in the schema.")
]
ViaOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE", help="Of several relationship types, follow this; repeatable."),
]
MinCountOption = Annotated[int, typer.Option(min=1, help="The fewest records behind a pair.")]


def associate(
    source: SourceArgument,
    target: TargetArgument,
    through: ThroughOption = None,
    via: ViaOption = None,
    graph: GraphOption = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many targets to keep for a source.")] = 10,
    min_count: MinCountOption = 1,
    order: Annotated[str, typer.Option(help="learned, count or ratio.")] = "learned",
    node: Annotated[
        str | None, typer.Option("--for", metavar="NODE", help="Only this source: a name or an id.")
    ] = None,
    out: OutOption = None,
    seed: SeedOption = 0,
    device: Annotated[str, typer.Option(help="As elsewhere; counting needs no GPU.")] = "auto",
) -> None:
    """For each SOURCE node, rank the TARGET nodes that records join it to."""
    from hetvec.flows.records.associating import associate
    from hetvec.flows.reports import findings, outcome, printable

    result = associate(
        source,
        target,
        graph,
        through=through,
        via=via or (),
        top_k=top_k,
        min_count=min_count,
        order=order,
        node=node,
        out=out,
        seed=seed,
    )
    print("\n".join([outcome(result.record), *findings(result.record), ""]))
    if rows := result.strongest.to_pylist():
        print("Best first:" if node else "The pairs whose ratio is surest to be high:")
        print_table(
            [source, target, "count", "expected", "ratio (95% interval)"],
            *(
                [
                    *(printable(row[f"{end}_name"])[:45] for end in ("source", "target")),
                    f"{row['count']:,}",
                    f"{row['expected']:,.2f}",
                    "{ratio:.1f} ({ratio_low:.1f} to {ratio_high:.1f})".format(**row),
                ]
                for row in rows
            ),
        )
    count = f"{len(result.pairs):,} pairs"
    print(
        f"\nWrote {count} to {out}." if out else f"\nRanked {count}. --out writes them to a file."
    )


def changes(
    source: SourceArgument,
    target: TargetArgument,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="The period's start; by default it has the latest fifth."
        ),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Its end; by default the newest record's.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, help="Its length, in place of --since.")
    ] = None,
    time_property: Annotated[
        str | None, typer.Option(metavar="NAME", help="What dates a record; by default proposed.")
    ] = None,
    through: ThroughOption = None,
    via: ViaOption = None,
    graph: GraphOption = None,
    min_count: MinCountOption = 2,
    out: OutOption = None,
) -> None:
    """List the pairs that are new, risen or vanished in a period, against the records before it."""
    from hetvec.flows.records.changing import changes
    from hetvec.flows.reports import findings, outcome

    result = changes(
        source,
        target,
        graph,
        since=since,
        until=until,
        days=days,
        time_property=time_property,
        through=through,
        via=via or (),
        min_count=min_count,
        out=out,
    )
    print("\n".join([outcome(result.record), *findings(result.record)]))
    count = f"{len(result.pairs):,} pairs"
    print(f"Wrote {count} to {out}." if out else f"--out writes all {count} to a file.")
