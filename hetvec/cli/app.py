"""The `hetvec` command. Commands import what they need when they run, to keep `--help` quick."""

import atexit
import gc
import sys

import typer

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

app = typer.Typer(
    help="Vectors and ranked, explained predictions for the graph you already have in Neo4j.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback would print local variables, passwords among them.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.add_typer(database.db, name="db")
app.command()(database.load)
app.command()(database.inspect)
app.command()(database.extract)
app.command()(vectors.methods)
app.command()(vectors.embed)
app.command()(pretraining.pretrain)
app.command()(predictions.train)
app.command()(building.build)
app.command()(comparing.compare)
app.command()(tuning.tune)
app.command()(records.associate)
app.command()(records.changes)
app.command()(predictions.explain)
app.command()(vectors.similar)
app.command()(communities.cluster)
app.command()(communities.facets)
app.command()(matching.match)
app.command()(pipelines.init)
app.command()(pipelines.run)
app.command()(pipelines.serve)
app.command()(pipelines.runs)
app.command()(vectors.refresh)
app.command()(vectors.rollback)
app.command()(vectors.unpublish)
app.command()(dashboard.ui)


def main() -> None:
    # Else the collector scans all that was imported, often and again at exit: up to half a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="hetvec")
    except HetvecError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
