"""A table's rows as the maps that Cypher sets as properties."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import Integers, columns
from gpart_neo4j.stores.neo4j.write.batch_writer import ROWS_PER_BATCH

_BYTES_PER_BATCH = 2_000_000


@dataclass(frozen=True)
class RowProperties:
    """The `creation.Properties` that give `variable` the values of some of a table's rows."""

    variable: str
    table: pa.Table
    rows: Integers

    @property
    def clause(self) -> str:
        return f"SET {self.variable} = $rows[i]" if self.table.num_columns else ""

    def parameters(self, batch: slice) -> dict[str, Any]:
        return {"rows": maps(self.table, self.rows[batch])} if self.clause else {}


def maps(table: pa.Table, rows: Integers) -> list[dict[str, Any]]:
    """The values of ascending `rows`, without the blank ones."""
    found: list[dict[str, Any]] = [{} for _ in rows]
    # Taking rows from the whole of a column would join its pieces for every batch.
    span = table[rows[0] : rows[-1] + 1]
    for name, column in zip(span.column_names, span.columns, strict=True):
        filled = np.flatnonzero(column.is_valid().to_numpy()[rows - rows[0]])
        values = column.take(rows[filled] - rows[0]).to_pylist()
        for position, value in zip(filled.tolist(), values, strict=True):
            found[position][name] = value
    return found


def comparable(value: Any) -> Hashable:
    """`columns.identity` for what `temporal.as_text` gives too, and with NaN equal to itself."""
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if isinstance(value, Hashable):
        return columns.identity(value) if value == value else None
    return repr(value)


def batch_size(*tables: pa.Table, max_rows: int = ROWS_PER_BATCH) -> int:
    """How many rows to send at once, judging by the table whose rows are widest."""
    width = max((own.nbytes / len(own) for own in tables if len(own)), default=0)
    return int(np.clip(_BYTES_PER_BATCH / max(1, width), 1, max_rows))
