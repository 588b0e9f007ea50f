"""Putting tables with different columns one below the other, with no value converted."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all tables. A column that has several types among them becomes a union."""
    if len(tables) == 1:
        return tables[0]
    *starts, size = accumulate(map(len, tables), initial=0)
    pieces = defaultdict[str, dict[int, pa.ChunkedArray]](dict)
    for start, table in zip(starts, tables, strict=True):
        for name, values in zip(table.column_names, table.columns, strict=True):
            pieces[name] |= {start: values} if values.null_count < len(values) else {}
    if not pieces:
        return blank_table(size)
    return pa.table({name: _column(own, size) for name, own in pieces.items()})


def blank_table(size: int) -> pa.Table:
    """A table with no columns, which keeps its number of rows only if it once had one."""
    return pa.table({"": pa.nulls(size)}).drop_columns("")


def by_type(values: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """A column for each type of a union, with no value in the other rows, or else the column."""
    if not pa.types.is_union(values.type):
        return [values]
    union = values.combine_chunks()
    rows = (
        pc.if_else(pc.equal(union.type_codes, own), union.offsets, None)
        for own in union.type.type_codes
    )
    return [pa.chunked_array([union.field(number).take(own)]) for number, own in enumerate(rows)]


def _column(pieces: dict[int, pa.ChunkedArray], size: int) -> pa.ChunkedArray:
    """A column with each piece at its row, and nulls between them."""
    kinds = [*dict.fromkeys(own.type for own in pieces.values())]
    blank, chunks, end = kinds[0] if len(kinds) == 1 else pa.null(), [], 0
    for start, values in pieces.items():
        chunks += [pa.nulls(start - end, blank), *values.chunks]
        end = start + len(values)
    chunks = [own for own in (*chunks, pa.nulls(size - end, blank)) if len(own)]
    if len(kinds) > 1:
        return pa.chunked_array([_as_union(own, [blank, *kinds]) for own in chunks])
    return pa.chunked_array(chunks, blank)


def _as_union(values: pa.Array, kinds: list[pa.DataType]) -> pa.UnionArray:
    return pa.UnionArray.from_dense(
        pa.array(np.full(len(values), kinds.index(values.type), np.int8)),
        pa.array(np.arange(len(values), dtype=np.int32)),
        [values if kind == values.type else pa.nulls(0, kind) for kind in kinds],
    )
