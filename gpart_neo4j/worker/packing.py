"""A stream's rows as chunks of packed columns, which `Chunk.java` unpacks.

A chunk has its columns' numbers end to end, as little-endian bytes, and a layout in JSON that says
where each column starts. A column of anything but numbers holds positions in its list of `values`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Column, columns
from gpart_neo4j.graph.outputs import EXPLANATION

_ROWS_PER_CHUNK = 250_000
_VALUES_PER_CHUNK = 500_000
_EXPLAINED_ROWS_PER_CHUNK = 5_000


class Chunk(NamedTuple):
    offset: int
    """The number of its first row."""
    layout: dict[str, Any]
    content: bytes


def chunks(table: Mapping[str, Column]) -> Iterator[Chunk]:
    size = _EXPLAINED_ROWS_PER_CHUNK if EXPLANATION in table else _ROWS_PER_CHUNK
    # A row may have a probability for each of thousands of classes.
    width = sum(len(columns.items(own[0])) for own in table.values() if len(own))
    size = max(1, min(size, _VALUES_PER_CHUNK // max(1, width)))
    count = len(next(iter(table.values())))
    for start in range(0, count, size):
        described, content = {}, bytearray()
        for name, column in table.items():
            numbers, about = _as_numbers(column[start : start + size])
            kind = f"{numbers.dtype.kind}{numbers.itemsize}"
            described[name] = {"type": kind, "start": len(content), **about}
            content += numbers.astype(f"<{kind}").tobytes()
        layout = {"rowCount": min(size, count - start), "columns": described}
        yield Chunk(start, layout, bytes(content))


def _as_numbers(column: Column) -> tuple[NDArray[Any], dict[str, Any]]:
    """The numbers that stand for a column, and what else it takes to read them."""
    if column.dtype.kind == "f":
        return column, {}
    if column.dtype.kind == "i":
        return _narrowed(column), {}
    cells = column.tolist()
    if all(map(_is_vector, cells)) and len({*map(len, cells)}) == 1:
        return np.array(cells), {"width": len(cells[0])}
    # With its type, since true equals 1. Lists and maps are seldom repeated.
    keys = [(type(v), v) if isinstance(v, str | int | None) else i for i, v in enumerate(cells)]
    distinct = dict(zip(keys, columns.as_list(column), strict=True))
    position = {key: i for i, key in enumerate(distinct)}
    return _narrowed(np.array([position[key] for key in keys])), {"values": [*distinct.values()]}


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return bool(cell.dtype.kind == "f")
    return isinstance(cell, list) and {*map(type, cell)} == {float}


def _narrowed(integers: NDArray[Any]) -> NDArray[Any]:
    """In the smallest signed type that holds them."""
    return integers.astype(np.min_scalar_type(min(int(integers.min()), ~int(integers.max()), -1)))
