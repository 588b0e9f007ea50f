"""Running Cypher that the user wrote: read-only, and without filling the server's heap."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from neo4j.exceptions import ClientError
from neo4j.graph import Path

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, columns
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, first_line, rows

_MAX_COLLECTED = 1_000_000
_STREAM_BATCH = 100_000


def require_allowed(connection: Connection, key: str) -> None:
    """Refuse to run the Cypher in a configuration key, if a worker was not started for that."""
    if not connection.allows_queries:
        raise UsageError(
            f"this run needs a `{key}`, its own or that of an earlier result. A worker "
            "runs one only if it was started with --allow-cypher."
        )


class UserQuery:
    """A user's query from the configuration key `key`. `returns` names its columns of nodes.

    Errors call it by `name`, which is by default the key.
    """

    def __init__(
        self,
        connection: Connection,
        key: str,
        text: str,
        returns: Sequence[str] = (),
        name: str = "",
    ) -> None:
        self._connection = connection
        self._key = key
        self._name = name or f"`{key}`"
        self._text = text
        self._returns = returns

    def pull(self, optional: str | None = None) -> list[Column]:
        """A column of ids per returned node, then the `optional` column if the query has it."""
        return self._run(lambda tx, returned: self._pull(tx, returned, optional))

    def paths(
        self, type_codes: Mapping[str, int]
    ) -> list[tuple[list[int], list[int], list[int]]] | None:
        """The paths that the query returns in its one column, or None if it returns anything else.

        Each is the ids of its nodes, the codes of its relationships' types or -1, and the ids of
        the nodes that those start at.
        """

        def pull(tx: Transaction, returned: Sequence[str]) -> list[Any] | None:
            if len(returned) != 1:
                return None
            result = tx.run(self._text)
            first = next((value for (value,) in result if value is not None), None)
            result.consume()
            if not isinstance(first, Path):
                return None
            path = cypher.quote(returned[0])
            body = f"{cypher.subquery(self._text)} WITH {path} WHERE {path} IS NOT NULL"
            query = (
                f"{body} RETURN [n IN nodes({path}) | id(n)],"
                f" [r IN relationships({path}) | coalesce($gpartCodes[type(r)], -1)],"
                f" [r IN relationships({path}) | id(startNode(r))] LIMIT {_MAX_COLLECTED + 1}"
            )
            found = [*map(tuple, tx.run(query, gpartCodes=type_codes))]
            if len(found) > _MAX_COLLECTED:
                raise UsageError(
                    f"{self._name} returns over {_MAX_COLLECTED:,} paths. Sample them."
                )
            return found

        return self._run(pull)

    def _run[T](self, work: Callable[[Transaction, Sequence[str]], T]) -> T:
        """Check with `EXPLAIN` that the query only reads, then call `work` with its columns."""
        require_allowed(self._connection, self._key)

        def vetted(tx: Transaction) -> T:
            try:
                plan = tx.run(f"EXPLAIN {self._text}")
                returned = plan.keys()
                if plan.consume().query_type != "r":
                    raise UsageError(f"{self._name} must only read.")
                return work(tx, returned)
            except ClientError as error:
                if ".Statement." not in str(error.code):
                    raise
                raise UsageError(f"{self._name} failed: {first_line(error)}") from error

        with progress.stage("Running the query"):
            return self._connection.transact(vetted)

    def _pull(self, tx: Transaction, returned: Sequence[str], optional: str | None) -> list[Column]:
        if not set(self._returns) <= set(returned):
            raise UsageError(
                f"{self._name} must return nodes named {' and '.join(self._returns)}, "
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
        (collected,) = rows(tx, f"{body} LIMIT {_MAX_COLLECTED} RETURN {lists}")
        if len(collected[0]) < _MAX_COLLECTED:
            return [columns.from_values(values) for values in collected]
        # A query cannot be cut into chunks without running it once for each, so stream it.
        stream = iter(tx.run(f"{body} RETURN {', '.join(names)}"))
        pieces: list[list[Any]] = []
        while batch := list(islice(stream, _STREAM_BATCH)):
            pieces.append([columns.from_values(values) for values in zip(*batch, strict=True)])
        return [columns.concatenate(column) for column in zip(*pieces, strict=True)]
