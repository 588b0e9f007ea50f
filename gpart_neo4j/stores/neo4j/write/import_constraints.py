"""Refusing an import that would break one of the database's uniqueness constraints."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Uniqueness
from gpart_neo4j.stores.neo4j.write.batch_writer import ROWS_PER_BATCH
from gpart_neo4j.stores.neo4j.write.import_rows import comparable, maps


@dataclass(frozen=True)
class ConstrainedRows:
    """The rows of nodes or edges that an import would write under one constraint."""

    constraint: Uniqueness
    table: pa.Table
    is_written: Mask
    ids: Integers
    """What each row updates, or -1."""
    where: Callable[[int], str]

    def require_distinct(self) -> None:
        """Refuse two rows with the same values."""
        written, names = np.flatnonzero(self.is_written), self.constraint.properties
        first: dict[Hashable, int] = {}
        for row, cells in zip(written.tolist(), self._cells(written), strict=True):
            if len(cells) == len(names):
                earlier = first.setdefault(comparable([*cells.values()]), row)
                if earlier != row:
                    raise self._refusal(row, [*cells.values()], self.where(earlier))

    def require_unused(self, connection: Connection) -> None:
        """Refuse a row with the values of a stored node or relationship other than its own."""
        written, (entity, label, names) = np.flatnonzero(self.is_written), self.constraint
        pattern = "({})" if entity == "NODE" else "()-[{}]->()"
        wanted = ", ".join(f"{cypher.quote(name)}: v[{k}]" for k, name in enumerate(names))
        other = pattern.format(f"n:{cypher.quote(label)} {{{wanted}}}")

        def check(tx: Transaction, batch: Span) -> None:
            own = written[batch.rows]
            for position, values in rows(
                tx,
                "UNWIND range(0, size($ids) - 1) AS i"
                f" OPTIONAL MATCH {pattern.format('own')} WHERE id(own) = $ids[i]"
                " WITH i, [k IN $names | coalesce($cells[i][k], own[k])] AS v"
                f" MATCH {other} WHERE id(n) <> $ids[i] RETURN i, v LIMIT 1",
                ids=self.ids[own].tolist(),
                cells=self._cells(own),
                names=names,
            ):
                raise self._refusal(int(own[position]), values, f"a stored {entity.lower()}")

        batches = Span.covering(0, len(written), ROWS_PER_BATCH)
        connection.in_chunks("Checking constraints", check, batches)

    def _cells(self, own: Integers) -> list[dict[str, Any]]:
        names = [name for name in self.constraint.properties if name in self.table.column_names]
        return maps(self.table.select(names), own) if len(own) else []

    def _refusal(self, row: int, values: list[Any], other: str) -> UsageError:
        _, label, names = self.constraint
        held = " and ".join(f"{n!r} is {describe(v)}" for n, v in zip(names, values, strict=True))
        return UsageError(
            f"{self.where(row)}: {held}, as in {other}, which the database's uniqueness constraint "
            f"on {label!r} forbids. Drop the constraint, or import under another name."
        )
