"""The `demo` command."""

from typing import Annotated

import typer


def demo(
    no_ui: Annotated[bool, typer.Option("--no-ui", help="Stop before the dashboard.")] = False,
) -> None:
    """Start the managed Neo4j, load a medical graph, run the whole flow and open the dashboard."""
    from hetvec.connectors.database.connection import managed_credentials
    from hetvec.connectors.datasets.demo import credit
    from hetvec.flows.pipelines.demo import demo
    from hetvec.flows.reports import outcome

    print(
        f"{credit()}\n\nThe first start takes a minute or two; later ones reuse its results.",
        flush=True,
    )
    records, answers = demo()
    print("", *map(outcome, records), sep="\n")
    for label, cypher, rows in answers:
        print(f"\n{label}s most related to type 2 diabetes:\n")
        for row in rows:
            print(f"  {row['cosine']:.2f}  {row['name']}")
        print(f"\n{cypher}")
    print(
        "\nRelated means near in the graph: it is no cause, and no treatment.\n"
        "Neo4j keeps running. `hetvec db status` shows its login, and `hetvec db stop` stops it.\n"
    )
    if not no_ui:
        from hetvec.ui.server import serve_dashboard

        serve_dashboard(managed_credentials())
