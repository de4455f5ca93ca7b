"""Index and constraint changes that do not freeze a label.

Such a change waits for every open transaction on its label, makes new ones queue behind it, and
ignores its own timeout. So a second session watches it, and terminates it if it has to wait.
"""

import time
from collections.abc import Callable
from uuid import uuid4

from neo4j import Transaction

from hetvec.connectors.database.connection import Database, QueryError
from hetvec.connectors.publishing.patience import (
    LOCK_SECONDS,
    Blocked,
    meanwhile,
    persist,
    was_stopped,
)


def change_schema(
    database: Database,
    statement: str,
    label: str,
    confirm: Callable[[Transaction], bool] = lambda _: True,
) -> None:
    """Run a statement that is safe to repeat, and commit it if `confirm` then agrees."""

    def attempt() -> None:
        tag = uuid4().hex
        try:
            # The timeout frees the label if this process is paused before it commits.
            with (
                meanwhile(lambda: _end_if_blocked(database, tag), LOCK_SECONDS / 2),
                database.session() as session,
                session.begin_transaction({"hetvec": tag}, 5 * LOCK_SECONDS) as transaction,
            ):
                transaction.run(statement).consume()
                if not confirm(transaction):
                    transaction.rollback()
        except QueryError as error:
            if not was_stopped(error):
                raise
            # Let the queries that queued behind us through before we stand in their way again.
            time.sleep(LOCK_SECONDS / 2)
            raise Blocked(
                f"A long transaction is using {label} nodes, so their indexes cannot be changed. "
                "Try again when it has ended; SHOW TRANSACTIONS lists it."
            ) from error

    persist(attempt)


def _end_if_blocked(database: Database, tag: str) -> None:
    with database.session() as session:
        session.run(
            """
            SHOW TRANSACTIONS YIELD transactionId AS waiting, metaData, status
            WHERE metaData.hetvec = $tag AND status STARTS WITH 'Blocked'
            TERMINATE TRANSACTIONS waiting YIELD message RETURN message
            """,
            tag=tag,
        ).consume()
