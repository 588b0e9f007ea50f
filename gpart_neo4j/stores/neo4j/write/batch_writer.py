"""The batch writer, through which every change to users' nodes goes.

A batch finds its nodes by id. Before it commits, it checks that no id has been reused, and that no
newer run has taken over. Where ids cannot be trusted, it matches each node's key too.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from neo4j import Record
from neo4j.exceptions import DriverError, Neo4jError

from gpart_neo4j.errors import DatabaseError, UnreachableError
from gpart_neo4j.graph import Column, columns
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes, key_expressions

ROWS_PER_BATCH = 20_000
VALUES_PER_BATCH = 200_000
_ROWS_MEASURED = 200
CONFLICT = "$rowCount / 0"
"""Cypher that fails its batch. Plain Cypher has no other way to raise an error."""
_DIVIDED_BY_ZERO = "Neo.ClientError.Statement.ArithmeticError"


class _RepeatBatchError(DriverError):
    """Makes the driver roll a batch back and retry it, with the further checks that it needs."""

    def is_retryable(self) -> bool:
        return True


class BatchWriter:
    """Runs a Cypher clause on nodes in batches, and makes sure that it reaches the right nodes.

    `guard` must have been open since before the ids were read. `require_claim` runs last in each
    transaction, and raises if the run may no longer write.
    """

    def __init__(
        self,
        connection: Connection,
        guard: Guard,
        clustered: bool,
        require_claim: Callable[[Transaction], None],
    ) -> None:
        self._connection, self._guard = connection, guard
        self._clustered, self._require_claim = clustered, require_claim

    @property
    def trusts_ids(self) -> bool:
        """Whether, as far as is known, no id has been reused."""
        return not (self._clustered or self._guard.is_lost)

    def require_safe(self, nodes: KeyedNodes) -> None:
        """Refuse nodes that a write could mistake for others. Call it early, to fail early."""
        if nodes.all_have_keys:
            return
        if self._clustered:
            raise DatabaseError(_without_keys("on a cluster, node ids can change hands"))
        if not self._guard.holds():
            lost = "the server ended the transaction that kept node ids stable"
            raise UnreachableError(_without_keys(lost))

    def write(
        self,
        description: str,
        clause: str,
        count: int,
        nodes: Mapping[str, KeyedNodes],
        parameters: Callable[[slice], Mapping[str, Any]] = lambda batch: {},
        *,
        returns: str = "count(*)",
        on_conflict: tuple[str, str] | None = None,
        threads: int = 1,
        batch_size: int | None = None,
        check: Callable[[Transaction, slice], None] = lambda tx, batch: None,
    ) -> list[Record]:
        """Run `clause` for each of `count` rows, and return each batch's aggregates.

        In `clause`, `i` is the row's position in its batch, and each name in `nodes` is that row's
        node. A row with a node that is gone is skipped. `parameters` gives a batch's own lists.
        `check` runs first in each batch's transaction, and raises to stop the write.

        Once `clause` has evaluated `CONFLICT`, `on_conflict` replaces it and `returns`. `$isRepeat`
        says that the batch may have been committed before, though no answer came.
        """
        current, was_committing = (clause, returns), np.zeros(count, np.bool_)

        def write_batch(tx: Transaction, batch: Span) -> Record:
            nonlocal current
            check(tx, batch.rows)
            trusts_ids = self.trusts_ids
            if not trusts_ids:
                for keyed in nodes.values():
                    self.require_safe(keyed)
            match, values = _match(nodes, batch, with_keys=not trusts_ids)
            values |= {"isRepeat": bool(was_committing[batch.rows].any()), **parameters(batch.rows)}
            tried = current
            try:
                (found,) = rows(tx, f"{match} {' RETURN '.join(tried)}", **values)
            except Neo4jError as error:
                if not on_conflict or tried is on_conflict or error.code != _DIVIDED_BY_ZERO:
                    raise
                current = on_conflict
                raise _RepeatBatchError from error
            # Asked after the match and before the commit, this proves that the match was right.
            if nodes and trusts_ids and not self._guard.holds():
                raise _RepeatBatchError
            self._require_claim(tx)
            was_committing[batch.rows] = True
            return found

        batches = Span.evenly(count, batch_size or ROWS_PER_BATCH, threads)
        return self._connection.in_chunks(description, write_batch, batches, threads, write=True)


def _match(
    nodes: Mapping[str, KeyedNodes], batch: Span, with_keys: bool
) -> tuple[str, dict[str, Any]]:
    """Cypher and parameters that give each row `i` of a batch, with its nodes."""
    values: dict[str, Any] = {"rowCount": batch.stop - batch.start}
    if len(nodes) == 1 and not with_keys:
        ((name, keyed),) = nodes.items()
        if (np.diff(ids := keyed.ids[batch.rows]) == 1).all():
            # One seek, whose rows the planner knows to be distinct, saves a third of the time.
            return (
                f"MATCH ({name}) WHERE id({name}) IN range($firstId, $firstId + $rowCount - 1)"
                f" WITH {name}, id({name}) - $firstId AS i"
            ), values | {"firstId": int(ids[0])}
    query = "UNWIND range(0, $rowCount - 1) AS i"
    for name, keyed in nodes.items():
        query += f" MATCH ({name}) WHERE id({name}) = ${name}Ids[i]"
        values[f"{name}Ids"] = keyed.ids[batch.rows].tolist()
        checks = key_expressions(keyed.keys, name, keyed.as_text) if with_keys else []
        for number, key in enumerate(checks):
            query += f" AND {key} = ${name}Key{number}[i]"
            values[f"{name}Key{number}"] = keyed.values[number][batch.rows].tolist()
    return query, values


def rows_per_batch(sent: Iterable[Column]) -> int:
    """How many rows of these columns a batch takes, where each item of a list counts as a value."""
    width = 1
    for column in sent:
        if column.dtype == object:
            given = column[columns.present(column)]
            sample = given[:: len(given) // _ROWS_MEASURED + 1]
            width += max((len(columns.items(value)) for value in sample), default=0)
    return max(1, min(ROWS_PER_BATCH, VALUES_PER_BATCH // width))


def _without_keys(reason: str) -> str:
    return (
        f"{reason}, and not every node has a unique key to check instead. "
        "Add a uniqueness constraint, or name a `key_property`."
    )
