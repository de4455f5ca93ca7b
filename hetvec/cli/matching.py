"""The command that searches one graph for the counterparts of another's nodes."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hetvec.cli.options import (
    DeviceOption,
    GraphOption,
    JsonOption,
    OutOption,
    SeedOption,
    SetOption,
    parse_settings,
)

_SHOWN = 20


def match(
    other: Annotated[Path, typer.Argument(help="The graph to search: a folder or file.")],
    graph: GraphOption = None,
    node: Annotated[
        str | None, typer.Option(help="Match this node only: a name, an id, or Label:id.")
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="LABEL", help="The label to search.")] = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many matches for each node.")] = 10,
    pretrained: Annotated[
        str | None, typer.Option(help="A stored gcc encoder. By default, train on both graphs.")
    ] = None,
    out: OutOption = None,
    as_json: JsonOption = False,
    settings: SetOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """For each node, find those of another graph that play the most similar role."""
    from hetvec.flows.records.matching import match

    table = match(
        graph,
        other,
        node=node,
        to=to,
        top_k=top_k,
        pretrained=pretrained,
        settings=parse_settings(settings),
        out=out,
        seed=seed,
        device=device,
    )
    if as_json:
        print(json.dumps(table.to_pylist(), indent=2))
        return
    shown = table[: top_k if node else _SHOWN]
    for row in shown.to_pylist():
        print("{score:6.3f}  {source_label}:{source}  {target_label}:{target}".format_map(row))
    if out:
        print(f"Wrote {len(table):,} matches to {out}.")
    elif len(shown) < len(table):
        print(f"... and {len(table) - len(shown):,} more. --out writes them all.")
