"""Commands that make, query and withdraw vectors."""

import json
from inspect import cleandoc
from shutil import get_terminal_size
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    from hetvec.flows.vectors.embed import Embedded

DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Say what would change in the database, and stop.")
]
PropertyArgument = Annotated[
    str | None,
    typer.Argument(metavar="[PROPERTY]", help="The published name, if there are several."),
]
# What to type for each kind of method.
_COMMANDS = {
    "embedder": "embed",
    "objective": "pretrain",
    "classifier": "train --classify",
    "ranker": "train --link",
    "builder": "build",
}


def methods(
    name: Annotated[str | None, typer.Argument(help="Show this one's settings.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the methods, or one's settings and defaults."""
    from hetvec.models import registry

    if name is not None:
        registry.lookup(name)
    found = [method for method in registry.methods() if name in (None, method["name"])]
    if as_json:
        print(json.dumps(found, indent=2))
    elif name is None:
        _print_methods(found)
    else:
        print(f"{name} ({', '.join(found[0]['kinds'])})\n")
        print(f"{cleandoc(registry.lookup(name).__doc__ or '')}\n")
        settings = found[0]["settings"].items()
        _print_pairs({_assignment(key, x["default"]): x["description"] for key, x in settings})


def _print_methods(found: list[dict[str, Any]]) -> None:
    by_use: dict[str, dict[str, str]] = {}
    for method in found:
        commands = ", ".join(_COMMANDS[kind] for kind in method["kinds"] if kind in _COMMANDS)
        use = commands.replace("train --classify, train --link", "train")
        by_use.setdefault(use, {})[method["name"]] = method["summary"]
    for use, summaries in sorted(by_use.items()):
        print(f"For {use}")
        _print_pairs(summaries)
        print()
    print("Try `hetvec embed prone` first: it takes seconds. `train` picks a method if you name")
    print("none, and also takes any for embed. `hetvec methods NAME` gives one's settings.")


def _print_pairs(texts: dict[str, str]) -> None:
    width = max(get_terminal_size((120, 0)).columns, 60)
    for name, text in texts.items():
        print(fill(f"  {name:<26} {text or ''}", width, subsequent_indent=" " * 29))


def _assignment(name: str, default: object) -> str:
    return name if default is None else f"{name}={json.dumps(default)}"


def embed(
    method: Annotated[
        str, typer.Argument(help="One that `hetvec methods` lists for embed.")
    ] = "metapath2vec",
    graph: GraphOption = None,
    out: OutOption = None,
    write: Annotated[
        str | None, typer.Option(metavar="PROPERTY", help="Publish the vectors under this name.")
    ] = None,
    dry_run: DryRunOption = False,
    settings: SetOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Give every node a vector, without labels."""
    from hetvec.flows.vectors.embed import embed

    result = embed(
        method,
        graph,
        settings=parse_settings(settings),
        out=out,
        write=write,
        dry_run=dry_run,
        seed=seed,
        device=device,
    )
    _report(result)
    if out:
        print(f"Wrote {out}.")
    if write and not dry_run:
        print_queries(write)


def refresh(
    name: PropertyArgument = None,
    graph: GraphOption = None,
    dry_run: DryRunOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Give new and changed nodes vectors in the live space, without retraining."""
    from hetvec.flows.vectors.refresh import refresh

    _report(refresh(name, graph, dry_run=dry_run, device=device))


def rollback(name: PropertyArgument = None, dry_run: DryRunOption = False) -> None:
    """Publish the run before the live one; after a broken publish, the last complete one."""
    from hetvec.flows.publishing import rollback

    published = rollback(name, dry_run=dry_run)
    print(published.summary())
    print(f"Run {published.run} {'would be' if dry_run else 'is'} live again.")


def unpublish(name: PropertyArgument = None, dry_run: DryRunOption = False) -> None:
    """Remove what hetvec wrote to the database under a name, or under every name."""
    from hetvec.flows.publishing import unpublish

    removed = unpublish(name, dry_run=dry_run)
    print("\n".join(each.summary() for each in removed) or "Nothing is published.")


def similar(
    node: Annotated[str, typer.Argument(help="A name, an id, or Label:id.")],
    to: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label to search; by default its own.")
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many nodes to list.")] = 10,
    name: Annotated[
        str | None, typer.Option("--property", help="Use the vectors published under this name.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="Use this run; by default the newest.")] = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the nodes nearest to a node."""
    from hetvec.flows.vectors.similar import similar

    table = similar(node, to, top_k=top_k, name=name, run=run)
    if out:
        from hetvec.connectors.files.output import write_table

        write_table(table, out)
    if as_json:
        print(json.dumps(table.to_pylist(), indent=2))
        return
    for row in table.to_pylist():
        shown = "" if row["name"] == row["id"] else row["name"]
        print(f"{row['cosine']:6.3f}  {row['label']}:{row['id']}  {shown}".rstrip())


def print_queries(name: str) -> None:
    from hetvec.connectors.database.connection import connect
    from hetvec.connectors.publishing.snippets import example_queries

    with connect() as database:
        for query in example_queries(database, name):
            print(f"\n{query}")


def _report(result: "Embedded") -> None:
    from hetvec.flows.reports import findings, outcome

    print("\n".join([outcome(result.record), *findings(result.record)]))
    if result.published:
        print(result.published.summary())
