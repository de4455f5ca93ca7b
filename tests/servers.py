"""Real Neo4j servers for tests. Each starts on first use and stops with the session."""

import pytest

from hetvec.connectors.database.connection import connect
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.server.jars import CURRENT, LTS
from hetvec.connectors.server.managed import ManagedServer

# Short runs never repay the optimising compiler, and jars with pinned sums need no verifying.
QUICK_JAVA = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """A function from a release to its `ManagedServer`, which keeps its port across restarts."""
    made = {}

    def server(release):
        if release not in made:
            folder = tmp_path_factory.mktemp("neo4j")
            made[release] = ManagedServer(folder, release, "512m", QUICK_JAVA)
        return made[release]

    yield server
    for each in made.values():
        each.stop()


@pytest.fixture
def server(servers):
    """The server behind `database`. Restart it with `stop()` and `start()`."""
    return servers(CURRENT)


@pytest.fixture
def database(server, monkeypatch):
    """An empty database of the current release, which the NEO4J_* variables also name."""
    yield from _empty_database(server, monkeypatch)


@pytest.fixture(params=[CURRENT, LTS])
def each_server(request, servers):
    """The server behind `each_database`."""
    return servers(request.param)


@pytest.fixture
def each_database(each_server, monkeypatch):
    """As `database`, once for each supported release."""
    yield from _empty_database(each_server, monkeypatch)


def open_server(server):
    return connect(server.credentials())


def empty(database):
    for (name,) in database.read("SHOW CONSTRAINTS YIELD name"):
        database.write(f"DROP CONSTRAINT {quote(name)}")
    for (name,) in database.read(
        "SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name"
    ):
        database.write(f"DROP INDEX {quote(name)}")
    for pattern in ("()-[x]->()", "(x)"):
        while database.write(f"MATCH {pattern} WITH x LIMIT 50000 DELETE x RETURN count(*)")[0][0]:
            pass


def contents(database):
    """Every node, relationship, index and constraint, as text that compares NaN equal to NaN."""
    queries = [
        "MATCH (x) RETURN elementId(x), labels(x), properties(x)",
        "MATCH (a)-[x]->(b) RETURN [elementId(a), elementId(x), elementId(b)], [type(x)], x {.*}",
        "SHOW INDEXES YIELD name, labelsOrTypes RETURN name, coalesce(labelsOrTypes, []), {}",
    ]
    return sorted(
        repr((identity, sorted(names), sorted(properties.items())))
        for query in queries
        for identity, names, properties in database.read(query)
    )


def _empty_database(server, monkeypatch):
    with open_server(server) as database:
        empty(database)
        status = server.status()
        monkeypatch.setenv("NEO4J_URI", status.uri)
        monkeypatch.setenv("NEO4J_USERNAME", status.username)
        monkeypatch.setenv("NEO4J_PASSWORD", status.password)
        yield database
