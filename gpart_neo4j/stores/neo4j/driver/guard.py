"""The guard transaction, which stops Neo4j from reusing node ids during a run.

Neo4j hands a deleted node's id to a new node within a second, but not while a transaction that
began before the delete is still open. So a run holds an idle one from before its first read until
after its last write.
"""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from gpart_neo4j.errors import UnreachableError
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows


class Guard:
    """An idle, open transaction. While it lasts, no deleted node's id is reused."""

    def __init__(self, tx: neo4j.Transaction) -> None:
        self._tx = tx
        self._lock = threading.Lock()
        self.is_lost = False
        """Whether it is known to have ended."""
        self.started: int = rows(tx, "RETURN timestamp()")[0][0]
        """When the run began, in milliseconds by the server's clock."""

    def holds(self) -> bool:
        """Whether the transaction is still open. It can end silently, so this asks the server."""
        with self._lock:
            if not self.is_lost:
                try:
                    rows(self._tx, "RETURN 1")
                except (Neo4jError, DriverError):
                    self.is_lost = True
            return not self.is_lost

    def close(self) -> None:
        with self._lock, suppress(Neo4jError, DriverError):
            self.is_lost = True
            self._tx.close()

    def require_holding(self) -> None:
        """Raise if the transaction has ended, since ids read so far may have been reused."""
        if not self.holds():
            raise UnreachableError(
                "the server ended the run's transaction during the read. Run again."
            )


@contextmanager
def guarded(connection: Connection) -> Iterator[Guard]:
    """Hold a guard transaction open for the length of the block."""
    with connection.session() as session:
        # A timeout of 0 overrides the server's own.
        tx = session.begin_transaction(metadata={"app": "gpart", "role": "guard"}, timeout=0)
        with closing(Guard(tx)) as guard:
            yield guard
