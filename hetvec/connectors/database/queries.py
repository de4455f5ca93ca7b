"""Node and relationship types that a user defines by a Cypher query."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import neo4j
import numpy as np

from hetvec.connectors.database.addresses import joined
from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import Scanner
from hetvec.connectors.database.values import Values, by_column
from hetvec.errors import SettingsError

_ENDS, _NODE = ("source", "target"), ("node",)


@dataclass(frozen=True)
class TypeQuery:
    """A read-only query. Its columns `nodes` hold nodes, and the `others` become properties."""

    name: str
    cypher: str
    nodes: tuple[str, ...]
    others: tuple[str, ...]

    @classmethod
    def checked(cls, database: Database, name: str, cypher: str) -> TypeQuery:
        """Plan the query, without running it."""
        cypher = cypher.strip().removesuffix(";")
        with (
            users_cypher(f"The query for {name}"),
            database.session(default_access_mode=neo4j.READ_ACCESS) as session,
        ):
            plan = session.run(f"EXPLAIN {cypher}")
            returned, effect = plan.keys(), plan.consume().query_type
        if effect != "r":
            raise SettingsError(f"The query for {name} would write. Only reading is allowed here.")
        for nodes in (_ENDS, _NODE):
            if set(nodes) <= set(returned):
                return cls(name, cypher, nodes, tuple(x for x in returned if x not in nodes))
        raise SettingsError(
            f"The query for {name} returns {', '.join(returned)}. For relationships it must return "
            "two nodes named source and target, as in RETURN a AS source, b AS target. For nodes, "
            "RETURN a AS node."
        )

    @property
    def gives_nodes(self) -> bool:
        return self.nodes == _NODE

    def run(self, scanner: Scanner) -> tuple[list[np.ndarray], dict[str, Values], int]:
        """The addresses in each of `nodes`, the other columns, and how many rows lacked a node."""
        # labels() refuses a relationship, whose id would pass for some node's.
        listed = [
            f"CASE WHEN labels({node}) IS NOT NULL THEN {scanner.function}({node}) END"
            for node in self.nodes
        ]
        listed += map(quote, self.others)
        count, empty = len(self.nodes), 0
        addresses: list[list[np.ndarray]] = [[] for _ in self.nodes]
        pieces = []
        with users_cypher(f"The query for {self.name}"):
            for records in scanner.stream(f"CALL {{\n{self.cypher}\n}} RETURN {', '.join(listed)}"):
                whole = [record for record in records if None not in (record[0], record[count - 1])]
                empty += len(records) - len(whole)
                columns = [[record[at] for record in whole] for at in range(len(listed))]
                for found, column in zip(addresses, columns, strict=False):
                    found.append(scanner.addresses(column))
                pieces.append([Values.of(column) for column in columns[count:]])
        values = dict(zip(self.others, by_column(pieces, len(self.others)), strict=True))
        return [joined(found) for found in addresses], values, empty


@contextmanager
def users_cypher(subject: str) -> Iterator[None]:
    """Report the server's refusal of a user's Cypher as a mistake in their settings."""
    try:
        yield
    except QueryError as error:
        reason = str(error).partition("\n")[0]
        raise SettingsError(f"{subject} does not run. {reason}") from error
