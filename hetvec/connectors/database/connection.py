"""The one connection type that every connector takes."""

from __future__ import annotations

import logging
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

from hetvec.connectors.database.credentials import Credentials, find_credentials, read_credentials
from hetvec.errors import DatabaseError, InputError, SettingsError

if TYPE_CHECKING:
    import py2neo

# Without a handler, Python would print the driver's own account of errors that we explain.
logging.getLogger("neo4j").addHandler(logging.NullHandler())

_RETRY_SECONDS = 30

Connection: TypeAlias = "Database | neo4j.Driver | py2neo.Graph | Credentials | str | Path | None"


class QueryError(DatabaseError):
    """The server refused a query. `code` is its status code, such as `Neo.ClientError...`."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class TooBigError(QueryError):
    """A transaction does not fit the server's heap. A smaller batch may."""


class Database:
    """One database on a server. Safe to share between threads; get one from `connect`."""

    def __init__(
        self, driver: neo4j.Driver, name: str | None, address: str, owns_driver: bool = False
    ) -> None:
        self.driver = driver
        self.name = name
        self.address = address
        self._owns_driver = owns_driver

    def read(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run a query in a transaction that refuses writes, retrying passing failures."""
        return self._run(neo4j.READ_ACCESS, query, parameters)

    def write(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run a query in a write transaction, retrying passing failures such as deadlocks."""
        return self._run(neo4j.WRITE_ACCESS, query, parameters)

    @contextmanager
    def session(self, **options: Any) -> Iterator[neo4j.Session]:
        """A driver session that sees earlier writes. Driver errors leave it as `DatabaseError`."""
        try:
            with self.driver.session(
                database=self.name,
                bookmark_manager=self.driver.execute_query_bookmark_manager,
                notifications_min_severity="OFF",
                **options,
            ) as session:
                yield session
        except (Neo4jError, DriverError, OSError) as error:
            raise self._explain(error) from error

    def takes_vectors(self) -> bool:
        """Whether a parameter may be a `neo4j.vector.Vector`, as it may from Bolt 6."""
        with self.session(default_access_mode=neo4j.READ_ACCESS) as session:
            return session.run("RETURN 1").consume().server.protocol_version >= (6, 0)

    def close(self) -> None:
        """Close the driver, unless it is the caller's."""
        if self._owns_driver:
            self.driver.close()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Database({self.name!r} at {self.address})"

    def _run(self, mode: str, query: str, parameters: dict[str, Any]) -> list[neo4j.Record]:
        # Not the driver's own retry, which would repeat a batch that is too big for the heap.
        waited, delay = 0.0, 0.05
        while True:
            with self.session(default_access_mode=mode, fetch_size=-1) as session:
                try:
                    # One round trip, where a transaction takes three.
                    if mode == neo4j.READ_ACCESS:
                        return list(session.run(query, parameters))
                    with session.begin_transaction() as work:
                        return list(work.run(query, parameters))
                except (Neo4jError, DriverError) as error:
                    if not error.is_retryable() or _too_big(error) or waited > _RETRY_SECONDS:
                        raise
            time.sleep(delay * random.uniform(0.5, 1.5))
            waited, delay = waited + delay, min(2 * delay, 2)

    def _explain(self, error: Exception) -> DatabaseError:
        if not isinstance(error, Neo4jError):
            reason = str(error).strip().partition("\n")[0].rstrip(".:")
            return DatabaseError(
                f"Cannot reach Neo4j at {self.address}: {reason}.\nCheck that the server is "
                "running and that NEO4J_URI is right, or unset it to use the managed server."
            )
        code = error.code or ""
        if isinstance(error, AuthError) or code.endswith("AuthenticationRateLimit"):
            return DatabaseError(
                f"Neo4j at {self.address} refused the username or password (authentication "
                "failed). Check NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        if code.endswith("DatabaseNotFound"):
            return DatabaseError(
                f"Neo4j at {self.address} has no database {self.name!r}. Check NEO4J_DATABASE."
            )
        refusal = TooBigError if _too_big(error) else QueryError
        return refusal(f"Neo4j refused a query: {error.message}", code)


def connect(
    source: Connection = None, database: str | None = None, *, create: bool = True
) -> Database:
    """Connect, and check that the database answers. Use the result in a `with` block.

    `source` may be a `neo4j.Driver` or `Database`, which stay open afterwards, a `py2neo.Graph`,
    `Credentials` or the path of a credentials file. By default it is `NEO4J_URI` and its
    companions (environment, `.env` or Aura's file), or else the managed server, started if need be.
    Unless `create`, a managed server that has never run is refused, since it could only be empty.
    """
    if isinstance(source, Database):
        return Database(source.driver, database or source.name, source.address)
    if isinstance(source, neo4j.Driver):
        opened = Database(source, database, "the address of your driver")
    else:
        credentials = _credentials_of(source, create)
        name = database or credentials.database
        opened = Database(_driver(credentials), name, credentials.uri, owns_driver=True)
    try:
        # Not a retried transaction: a server that is down should be reported at once.
        with opened.session(default_access_mode=neo4j.READ_ACCESS) as session:
            opened.name = session.run("RETURN 1").consume().database
    except BaseException:
        opened.close()
        raise
    return opened


def managed_credentials(create: bool = True) -> Credentials:
    """The managed server's login, once it runs."""
    from hetvec.connectors.server.managed import ManagedServer

    server = ManagedServer()
    if not create and server.status().uri is None:
        raise InputError(
            "No database is set, and the managed one is empty. Set NEO4J_URI and NEO4J_PASSWORD, "
            "or fill the managed one with `hetvec load` or `hetvec demo`."
        )
    return server.credentials()


def _credentials_of(source: Any, create: bool) -> Credentials:
    if source is None:
        return find_credentials() or managed_credentials(create)
    if isinstance(source, Credentials):
        return source
    if isinstance(source, str | os.PathLike):
        if "://" in str(source):
            raise SettingsError(
                "To connect to an address, pass Credentials(uri, username, password)."
            )
        return read_credentials(Path(source))
    if type(source).__module__.startswith("py2neo."):
        # py2neo knows no element ids, so hetvec borrows its login and uses the official driver.
        profile = source.service.profile
        uri = f"{profile.scheme}://{profile.address}"
        return Credentials(uri, profile.user, profile.password, source.name)
    raise SettingsError(
        f"Cannot connect through a {type(source).__name__}. Pass a neo4j.Driver, a py2neo.Graph, "
        "Credentials or the path of a credentials file."
    )


def _driver(credentials: Credentials) -> neo4j.Driver:
    login = (credentials.username, credentials.password) if credentials.password else None
    # The driver would also take http://, the Browser's address, and speak a much slower protocol.
    if credentials.uri.startswith(("bolt", "neo4j")):
        with suppress(ConfigurationError, ValueError):
            return neo4j.GraphDatabase.driver(
                credentials.uri, auth=login, telemetry_disabled=True, connection_timeout=10
            )
    raise SettingsError(
        f"NEO4J_URI is {credentials.uri!r}, which is not a Bolt address such as "
        "bolt://localhost:7687 or neo4j+s://abcd1234.databases.neo4j.io."
    )


def _too_big(error: Exception) -> bool:
    code = getattr(error, "code", None) or ""
    return "OutOfMemory" in code or "MemoryLimit" in code
