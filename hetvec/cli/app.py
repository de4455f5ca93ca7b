"""The `hetvec` command. Commands import what they need when they run, to keep `--help` quick."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hetvec.cli import (
    building,
    communities,
    comparing,
    dashboard,
    database,
    demo,
    matching,
    pipelines,
    predictions,
    pretraining,
    records,
    tuning,
    vectors,
)
from hetvec.errors import HetvecError

TOPICS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, dashboard.ui],
    "Data": [database.inspect, database.load, database.extract],
    "Vectors": [
        vectors.embed,
        vectors.methods,
        vectors.similar,
        communities.cluster,
        communities.facets,
        matching.match,
    ],
    "Predictions": [
        predictions.train,
        predictions.explain,
        pretraining.pretrain,
        comparing.compare,
        tuning.tune,
        building.build,
        records.associate,
        records.changes,
    ],
    "Keeping it current": [
        pipelines.init,
        pipelines.run,
        pipelines.serve,
        pipelines.runs,
        vectors.refresh,
        vectors.rollback,
        vectors.unpublish,
    ],
}


class ByTopic(TyperGroup):
    """Typer groups commands only when it draws with rich, which would double `--help`'s time."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for topic in TOPICS:
            rows = [
                (name.ljust(max(map(len, self.commands))), command.get_short_help_str(200))
                for name, command in self.commands.items()
                if getattr(command, "rich_help_panel", None) == topic
            ]
            with formatter.section(topic):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=ByTopic,
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    # A rich traceback would print local variables, passwords among them.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for topic, commands in TOPICS.items():
    for command in commands:
        app.command(rich_help_panel=topic)(command)
app.add_typer(database.db, name="db", rich_help_panel="Data")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hetvec {version('hetvec')}")
        raise typer.Exit


@app.callback()
def hetvec(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Vectors and ranked, explained predictions for the graph you already have in Neo4j."""


def main() -> None:
    # Else the collector scans all that was imported, often and again at exit: up to half a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="hetvec")
    except HetvecError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
