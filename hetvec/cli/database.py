"""`hetvec db`, `load`, `inspect` and `extract`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hetvec.cli.options import GraphOption, JsonOption
from hetvec.errors import SettingsError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from hetvec.connectors.database.selection import Selection
    from hetvec.connectors.server.managed import ManagedServer, ServerStatus

db = typer.Typer(help="Run a Neo4j server here, without Docker or Java.", no_args_is_help=True)

Names = list[str] | None
LabelOption = Annotated[Names, typer.Option("--label", help="Only this label; repeat for more.")]
TypeOption = Annotated[
    Names, typer.Option("--type", help="Only this relationship type; repeat for more.")
]
PropertyOption = Annotated[
    Names, typer.Option("--property", help="Only this property (name or Label.name); repeat.")
]
WhereOption = Annotated[
    Names,
    typer.Option(
        "--where", metavar="NAME=CONDITION", help="Filter a label or type: 'Paper=n.year > 2015'."
    ),
]
QueryOption = Annotated[
    Names,
    typer.Option(
        "--query",
        metavar="TYPE=CYPHER",
        help="Define a type by a query that returns source and target, or node.",
    ),
]


@db.command()
def start(as_json: JsonOption = False) -> None:
    """Start the managed server, downloading it the first time."""
    _show(_server().start(), as_json)


@db.command()
def stop(as_json: JsonOption = False) -> None:
    """Stop the managed server. Its data stays."""
    _show(_server().stop(), as_json)


@db.command()
def status(as_json: JsonOption = False) -> None:
    """Say whether the managed server runs. The JSON has its password."""
    _show(_server().status(), as_json)


def load(
    source: Annotated[str, typer.Argument(help="A folder or file, or a data set such as demo.")],
) -> None:
    """Load a graph into Neo4j. Loading it again changes nothing."""
    from hetvec.connectors.database.load import load

    loaded = load(source)
    print(
        f"Loaded {loaded.nodes:,} nodes ({loaded.nodes_created:,} new) and "
        f"{loaded.relationships:,} relationships ({loaded.relationships_created:,} new)."
    )
    _show_dropped(loaded.dropped)


def inspect(graph: GraphOption = None, as_json: JsonOption = False) -> None:
    """Report the schema, with proposed keys, features, time, roles and metapaths."""
    from hetvec.flows.schema.inspection import inspect

    report = inspect(graph)
    print(report.model_dump_json(indent=2) if as_json else report.summary())


def extract(
    out: Annotated[Path, typer.Option("--out", help="The graph folder to write.")],
    labels: LabelOption = None,
    types: TypeOption = None,
    properties: PropertyOption = None,
    where: WhereOption = None,
    queries: QueryOption = None,
) -> None:
    """Copy the database to a graph folder. Options override [select] in ./hetvec.toml."""
    from hetvec.connectors.database.extract import extract
    from hetvec.graph.folder import check_destination, write_graph

    selection = _selection(
        labels=labels,
        types=types,
        properties=properties,
        where=_by_name("--where", where),
        queries=_by_name("--query", queries),
    )
    check_destination(out)
    graph = extract(select=selection)
    write_graph(graph, out)
    print(f"Wrote {graph.num_nodes:,} nodes and {graph.num_edges:,} relationships to {out}.")
    _show_dropped(graph.dropped)


def _server() -> "ManagedServer":
    from hetvec.connectors.server.managed import ManagedServer

    return ManagedServer()


def _show(server: "ServerStatus", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(server), indent=2))
    elif server.running:
        print(f"Neo4j {server.release} is running at {server.uri}.")
        print(f"The user is {server.username}; `hetvec db status --json` shows the password.")
    else:
        print("The managed Neo4j is stopped. `hetvec db start` starts it.")


def _show_dropped(dropped: "Mapping[str, int]") -> None:
    for reason, count in dropped.items():
        print(f"Left out: {count:,} {reason}.")


def _selection(**options: object) -> "Selection":
    from hetvec.connectors.database.selection import Selection
    from hetvec.flows.config import local_config

    given = {name: value for name, value in options.items() if value}
    return Selection(**{**local_config().select.model_dump(), **given})


def _by_name(option: str, assignments: Names) -> dict[str, str]:
    named = {}
    for assignment in assignments or []:
        name, _, cypher = assignment.partition("=")
        if not cypher.strip() or name in named:
            raise SettingsError(f"{option} takes NAME=CYPHER, once a name, not {assignment!r}.")
        named[name] = cypher
    return named
