"""Commands around `hetvec.toml` and the flow."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hetvec.cli.options import GraphOption, JsonOption
from hetvec.cli.predictions import print_table
from hetvec.cli.vectors import DryRunOption, print_queries

ConfigArgument = Annotated[Path, typer.Argument(metavar="[CONFIG]", help="The config file.")]
_DEFAULT = Path("hetvec.toml")


def init(config: ConfigArgument = _DEFAULT, graph: GraphOption = None) -> None:
    """Write a commented hetvec.toml from the database's schema."""
    from hetvec.flows.schema.starter import init

    init(config, graph)
    print(f"Wrote {config}. Look it over, then start it with `hetvec run`.")


def run(
    config: ConfigArgument = _DEFAULT,
    force: Annotated[
        bool, typer.Option("--force", help="Publish even if the graph shrank or the score fell.")
    ] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Run the flow once: extract, train, judge and publish."""
    from hetvec.flows.orchestration.launch import run

    records = run(config, force=force, dry_run=dry_run)

    from hetvec.connectors.publishing.result import Published
    from hetvec.flows.config import read_config
    from hetvec.flows.reports import findings, outcome

    for record in records:
        print("\n".join([outcome(record), *findings(record)]))
        if "publish" in record.reports:
            print(Published(**record.reports["publish"]).summary())
    first = records[0]
    # The queries are written from the database's schema, and only the flow could read a secret.
    if first.command == "embed" and first.published and not read_config(config).secret:
        print_queries(first.name or "")


def serve(config: ConfigArgument = _DEFAULT) -> None:
    """Run the flow on the config's schedule, until stopped."""
    from hetvec.flows.orchestration.launch import serve

    serve(config)


def runs(as_json: JsonOption = False) -> None:
    """List the runs, newest first."""
    from hetvec.flows.reports import printable
    from hetvec.flows.store.runs import runs

    records = runs()
    if as_json:
        print(json.dumps([record.model_dump(mode="json") for record in records], indent=2))
        return
    rows = [["Run", "Status", "Command", "Method", "Name", "Score (baseline)", "Note"]]
    for record in records:
        scores = [f"{s.metric} {s.value:.3f} ({s.baseline:.3f})" for s in record.scores]
        note = record.message.partition("\n")[0] or "published" * bool(record.published)
        names = [record.id, record.status, record.command, record.method, record.name or ""]
        rows.append([*map(printable, [*names, "".join(scores[:1]), note])])
    if records:
        print_table(*rows)
    else:
        print("No runs yet. `hetvec embed metapath2vec` makes one.")
