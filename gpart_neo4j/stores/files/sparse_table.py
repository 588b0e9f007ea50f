"""Gathering a table from records that each have some of its columns, as in XML and JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime import memory
from gpart_neo4j.stores.files.sheets import Sheet

type ColumnMaker = Callable[[str, list[Any], Callable[[int], str]], pa.Array]
"""Makes an array from a column's name, the values that are present, and their places."""

_BYTES_PER_CELL = 32


class SparseTable:
    """The nodes or the relationships of one file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: list[int] = []
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)

    def add(self, record: Mapping[str, Any], line: int) -> None:
        row = len(self._lines)
        self._lines.append(line)
        for name, value in record.items():
            if value is not None:
                self._rows[name].append(row)
                self._values[name].append(value)

    def sheet(self, make_column: ColumnMaker, required: Iterable[str]) -> Sheet:
        """The table, which has the `required` columns even if no record does."""
        columns: dict[str, list[int]] = {name: [] for name in required} | self._rows
        # The sheet outlives the records, so it must not hold on to their values.
        lines, prefix = np.array(self._lines), f"{self._name}, line"
        if len(lines) * len(columns) * _BYTES_PER_CELL > memory.available():
            raise UsageError(
                f"{self._name} has {len(columns):,} properties in {len(lines):,} records, "
                "which is too large a table for this machine's memory."
            )

        def column(name: str, rows: list[int]) -> pa.Array:
            values = make_column(name, self._values[name], lambda i: f"{prefix} {lines[rows[i]]}")
            position = np.full(len(lines), -1)
            position[rows] = np.arange(len(rows))
            return values.take(pa.array(position, mask=position < 0))

        table = pa.table({name: column(name, rows) for name, rows in columns.items()})
        return Sheet(table, self._name, lambda row: f"{prefix} {lines[row]}")
