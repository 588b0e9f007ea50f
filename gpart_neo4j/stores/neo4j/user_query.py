"""Running Cypher that the user wrote: read-only, and without filling the server's heap."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from neo4j.exceptions import ClientError

from gpart_neo4j import columns, progress
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column
from gpart_neo4j.stores.neo4j import cypher
from gpart_neo4j.stores.neo4j.connection import Connection, Transaction, first_line, rows

_MOST_COLLECTED = 1_000_000
_STREAM_BATCH = 100_000


class UserQuery:
    """The query that the configuration's `key` holds, which must return nodes as `returns`."""

    def __init__(self, connection: Connection, key: str, text: str, returns: Sequence[str]) -> None:
        self._connection = connection
        self._key = key
        self._text = text
        self._returns = returns

    def pull(self, optional: str | None = None) -> list[Column]:
        """A column of ids per returned node, then the `optional` column if the query has it."""
        if not self._connection.allows_queries:
            raise UsageError(
                f"this run needs a `{self._key}`, its own or that of an earlier result. A worker "
                "runs one only if it was started with --allow-cypher."
            )
        with progress.stage("Running the query"):
            return self._connection.transact(lambda tx: self._explained(tx, optional))

    def _explained(self, tx: Transaction, optional: str | None) -> list[Column]:
        try:
            return self._pull(tx, optional)
        except ClientError as error:
            if ".Statement." not in str(error.code):
                raise
            raise UsageError(f"`{self._key}` failed: {first_line(error)}") from error

    def _pull(self, tx: Transaction, optional: str | None) -> list[Column]:
        plan = tx.run(f"EXPLAIN {self._text}")
        returned = plan.keys()
        if plan.consume().query_type != "r":
            raise UsageError(f"`{self._key}` must only read.")
        if not set(self._returns) <= set(returned):
            raise UsageError(
                f"`{self._key}` must return nodes named {' and '.join(self._returns)}, "
                f"but returns {', '.join(returned)}."
            )
        expressions = [f"id({name})" for name in self._returns]
        if optional in returned:
            expressions.append(f"coalesce({optional}, 1)")
        names = [f"column{i}" for i in range(len(expressions))]
        body = (
            f"{cypher.subquery(self._text)} WITH * WHERE "
            + " AND ".join(f"{name} IS NOT NULL" for name in self._returns)
            # labels() fails on a relationship, whose id would be taken for a node's.
            + "".join(f" AND size(labels({name})) >= 0" for name in self._returns)
            + f" WITH {', '.join(map('{} AS {}'.format, expressions, names))}"
        )
        lists = ", ".join(f"collect({name})" for name in names)
        (collected,) = rows(tx, f"{body} LIMIT {_MOST_COLLECTED} RETURN {lists}")
        if len(collected[0]) < _MOST_COLLECTED:
            return [columns.from_values(values) for values in collected]
        # A query cannot be cut into chunks without running it once for each, so stream it.
        stream = iter(tx.run(f"{body} RETURN {', '.join(names)}"))
        pieces: list[list[Any]] = []
        while batch := list(islice(stream, _STREAM_BATCH)):
            pieces.append([columns.from_values(values) for values in zip(*batch, strict=True)])
        return [columns.concatenate(column) for column in zip(*pieces, strict=True)]
