"""The `ui` command."""

from pathlib import Path
from typing import Annotated

import typer


def ui(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or else a free port.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The dashboard has no login.")
    ] = "127.0.0.1",
    config: Annotated[
        Path | None, typer.Option(help="Where roles are set; by default ./hetvec.toml.")
    ] = None,
) -> None:
    """Serve the dashboard. /?label=LABEL&id=ID opens a node."""
    from hetvec.ui.server import serve_dashboard

    serve_dashboard(port=port, host=host, config=config)
