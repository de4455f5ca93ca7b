"""Options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from hetvec.errors import SettingsError

GraphOption = Annotated[
    Path | None, typer.Option("--graph", help="Read this folder or file instead of the database.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seeds every random choice.")]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda or cuda:N.")]
WorkersOption = Annotated[
    int, typer.Option("--workers", min=1, help="Above 1, train the network with Ray.")
]
FitsAtOnceOption = Annotated[
    int, typer.Option("--workers", min=1, help="Above 1, run that many fits at once with Ray.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method; repeat for more."),
]
OutOption = Annotated[Path | None, typer.Option("--out", help="Write a .parquet or .csv file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Read `--set key=value` options, where a value is TOML or else a bare string."""
    settings = {}
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set takes key=value, such as dim=64, not {assignment!r}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[key.strip()] = value
    return settings
