"""The `gpartKey` that an export gives a node which has no key.

Its form shows that gpart wrote it, and in which export, so no record of it is needed.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Integers
from gpart_neo4j.graph.entities import GENERATED_KEY
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.write.batch_writer import ROWS_PER_BATCH, BatchWriter
from gpart_neo4j.stores.request import NodeSelection

_KEY = f"n.{GENERATED_KEY}"
_ANY_PREFIX = "gpart-[0-9a-f]{16}-"


class GeneratedKeys:
    """The keys of one export. They are made up while it reads, and stored when it is complete."""

    def __init__(self, connection: Connection, writer: BatchWriter) -> None:
        self._connection, self._writer = connection, writer
        self._prefix = f"gpart-{uuid.uuid4().hex[:16]}-"
        self._ids: list[int] = []

    def __len__(self) -> int:
        return len(self._ids)

    def make(self, node_id: int) -> str:
        if not self._ids:
            self._writer.require_safe(_keyless(np.array([node_id])))
        self._ids.append(node_id)
        return f"{self._prefix}{node_id}"

    @contextmanager
    def stored(self) -> Iterator[None]:
        """Write the keys, and take them off again unless the block succeeds."""
        ids = np.array(self._ids, np.int64)
        try:
            counts = self._writer.write(
                "Adding keys",
                f"WITH n, $prefix + id(n) AS key WHERE coalesce({_KEY}, key) = key"
                f" SET {_KEY} = key",
                len(ids),
                {"n": _keyless(ids)},
                lambda batch: {"prefix": self._prefix},
            )
            if sum(count for (count,) in counts) < len(ids):
                raise GPartError("nodes were deleted or given keys during the export. Run again.")
            yield
        except BaseException:
            # The first failure is the one to report. Keys that stay serve the next export.
            with suppress(GPartError):
                _remove(self._connection, ids, self._prefix)
            raise


def remove_generated_keys(connection: Connection) -> int:
    """Take off every key that an export generated, and count them. A user's own stay."""
    if connection.value(f"MATCH (s:{cypher.SHARD_LABEL}) RETURN count(s)"):
        raise UsageError(
            f"this database is a shard, whose updates find their nodes by {GENERATED_KEY!r}. "
            "Remove the keys from its source."
        )
    ids = nodes.select(connection, Schema.read(connection), NodeSelection())
    return _remove(connection, ids, _ANY_PREFIX)


def _remove(connection: Connection, ids: Integers, prefix: str) -> int:
    """Remove the keys that have `prefix`. The value is checked, so a reused id does no harm."""
    query = (
        f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i AND {_KEY} =~ $form"
        f" REMOVE {_KEY} RETURN count(n)"
    )

    def remove(tx: Transaction, batch: Span) -> int:
        return int(rows(tx, query, ids=ids[batch.rows].tolist(), form=rf"{prefix}\d+")[0][0])

    batches = Span.covering(0, len(ids), ROWS_PER_BATCH)
    return sum(connection.in_chunks("Removing keys", remove, batches, write=True))


def _keyless(ids: Integers) -> KeyedNodes:
    return KeyedNodes(ids, KeyRules(), [], np.ones(len(ids), np.bool_))
