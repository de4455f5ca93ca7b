"""The dashboard's web server, which talks to no other host."""

import signal
import socket
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from hetvec.connectors.database.connection import Connection
from hetvec.errors import SettingsError
from hetvec.ui.app import draw
from hetvec.ui.data.source import Source

_STREAMLIT: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.enableAgentApi": False,
    # The welcome message asks an outside host for this machine's public address.
    "logger.hideWelcomeMessage": True,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    # A full collection after each page would stop every other visitor's thread.
    "runner.postScriptGC": False,
    "theme.light.primaryColor": "#4756c9",
    "theme.dark.primaryColor": "#98a4ff",
}
_OWN_HOST_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def serve_dashboard(
    connection: Connection = None,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    config: Path | None = None,
) -> None:
    """Serve the dashboard from this process until SIGTERM or Ctrl-C.

    A database that is down gets a page that says so, and is tried again. Without `port` it
    takes 8501, or else any free port. `config` defaults to ./hetvec.toml where there is one.
    """
    source = Source(connection, config)
    address, port = _free_address(host, port)
    options = {**_STREAMLIT, "server.address": address, "server.port": port}
    if ip_address(address).is_loopback:
        options["server.allowedHosts"] = ["localhost", address, host]
    source.warm_up()
    print(f"The dashboard is at http://{host}:{port}  (Ctrl-C stops it)", flush=True)
    # The server raises the signal again once it has stopped, and the caller may have tidying to do.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        st.App(partial(draw, source), middleware=[Middleware(_SameOrigin)]).run(config=options)
    signal.signal(signal.SIGTERM, before)


def _free_address(host: str, port: int | None) -> tuple[str, int]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in (8501, 0) if port is None else (port,):
        try:
            with socket.create_server((host, candidate), family=family) as probe:
                return probe.getsockname()[:2]
        except OSError as error:
            refusal = f"The dashboard cannot listen: {error.strerror}."
    raise SettingsError(f"{refusal} Choose another --port or --host.")


class _SameOrigin:
    """Forbids the page to load from other hosts, and other hosts' pages to connect.

    Streamlit refuses such a connection too, but only after asking an outside service for this
    machine's public address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _OWN_HOST_ONLY
            await send(message)

        if scope["type"] == "websocket":
            headers = Headers(scope=scope)
            if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
                return await WebSocketClose(code=1008)(scope, receive, send)
        await self._app(scope, receive, send_with_policy)
