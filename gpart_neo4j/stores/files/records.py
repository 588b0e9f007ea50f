"""Gathering a table from records that each have some of its columns, as in XML and JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime import memory
from gpart_neo4j.stores.files.delimited.cells import as_keys
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.typed_header import END, ID, START, TYPE, free_key_name

type ColumnMaker = Callable[[str, list[Any], Callable[[int], str]], pa.Array]
"""Makes an array from a column's name, the values that are present, and their places."""

_BYTES_PER_CELL = 32


class Records:
    """The nodes or the relationships of one file."""

    def __init__(self, name: str, unit: str = "line") -> None:
        self._name, self._unit = name, unit
        self._places: list[int] = []
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)

    def add(self, record: Mapping[str, Any], place: int) -> None:
        row = len(self._places)
        self._places.append(place)
        for name, value in record.items():
            if value is not None:
                self._rows[name].append(row)
                self._values[name].append(value)

    def sheet(self, make_column: ColumnMaker, required: Iterable[str]) -> Sheet:
        """The table, which has the `required` columns even if no record does."""
        columns: dict[str, list[int]] = {name: [] for name in required} | self._rows
        # The sheet outlives the records, so it must not hold on to their values.
        places, prefix = np.array(self._places), f"{self._name}, {self._unit}"
        if len(places) * len(columns) * _BYTES_PER_CELL > memory.available():
            raise UsageError(
                f"{self._name} has {len(columns):,} properties in {len(places):,} records, "
                "which is too large a table for this machine's memory."
            )

        def column(name: str, rows: list[int]) -> pa.Array:
            values = make_column(name, self._values[name], lambda i: f"{prefix} {places[rows[i]]}")
            position = np.full(len(places), -1)
            position[rows] = np.arange(len(rows))
            return values.take(pa.array(position, mask=position < 0))

        table = pa.table({name: column(name, rows) for name, rows in columns.items()})
        return Sheet(table, self._name, lambda row: f"{prefix} {places[row]}")


def joined_by_keys(nodes: Sheet, edges: Sheet) -> tuple[list[NodeSheet], list[EdgeSheet]]:
    """The graph of two sheets that name their structure as `neo4j-admin` does, with `:ID`."""
    key = free_key_name(nodes.table.column_names)
    nodes = nodes.with_column(ID, as_keys(nodes.table[ID]))
    nodes = replace(nodes, table=nodes.table.rename_columns({ID: key}))
    for end in (START, END):
        edges = edges.with_column(end, as_keys(edges.table[end]))
    typed_by = TYPE if TYPE in edges.table.column_names else None
    return [NodeSheet(nodes, key)], [EdgeSheet(edges, START, END, typed_by)]
