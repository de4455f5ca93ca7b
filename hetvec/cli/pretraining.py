"""The command that stores a pre-trained encoder."""

from pathlib import Path
from typing import Annotated

import typer

from hetvec.cli.options import (
    DeviceOption,
    SeedOption,
    SetOption,
    WorkersOption,
    parse_settings,
)


def pretrain(
    objective: Annotated[str, typer.Argument(help="Such as gpt-gnn, dgi or gae.")],
    name: Annotated[str, typer.Option("--name", help="Store the encoder under this name.")],
    encoder: Annotated[
        str | None, typer.Option(help="The network. By default the objective's: hgt for gpt-gnn.")
    ] = None,
    pretrained: Annotated[
        str | None, typer.Option(metavar="NAME", help="Go on from this stored encoder.")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Use only what is earlier: a year or date.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Use only this venue's or topic's nodes; repeatable."),
    ] = None,
    outside: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Leave out this venue's or topic's nodes; repeatable."),
    ] = None,
    graph: Annotated[
        list[Path] | None,
        typer.Option(help="Read this folder or file instead of the database; repeatable."),
    ] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: WorkersOption = 1,
    settings: SetOption = None,
) -> None:
    """Train an encoder without labels, for `train --pretrained NAME` to fine-tune."""
    from hetvec.flows import pretraining

    stored = pretraining.pretrain(
        objective,
        [*graph] if graph else None,
        name=name,
        settings=parse_settings(settings),
        seed=seed,
        device=device,
        workers=workers,
        encoder=encoder,
        pretrained=pretrained,
        before=before,
        within=within or (),
        outside=outside or (),
    )
    print(f"{stored} Fine-tune it with `hetvec train --pretrained`.")
