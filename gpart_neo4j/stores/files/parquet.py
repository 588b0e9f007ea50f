"""Reading a Parquet file, with its columns in the plain types that the rest of gpart knows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.shares import ALL_ROWS, IndivisibleError, RowShare
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.streams import open_bytes, plain_name

_FLOAT_DIGITS = 15
_BATCH_ROWS = 2**18


def is_parquet(path: Path) -> bool:
    return plain_name(path).suffix in (".parquet", ".pq")


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return _names(file)


def read_parquet(path: Path, wanted: Callable[[str], bool], share: RowShare = ALL_ROWS) -> Sheet:
    """Read a file's rows, or a share of them. A column that is not `wanted` comes back empty."""
    with _opened(path) as file:
        names, rows = _names(file), share.of(file.metadata.num_rows)
        read = [*filter(wanted, names)]
        table = file.read(read) if share == ALL_ROWS else _read_rows(file, read, rows)
        unread = pa.nulls(rows.stop - rows.start)
        table = pa.table([table[name] if wanted(name) else unread for name in names], names)
    return plain_columns(Sheet(table, str(path), lambda row: f"{path}, row {rows.start + row + 1}"))


def _read_rows(file: pq.ParquetFile, names: list[str], rows: slice) -> pa.Table:
    """Read the row groups that have `rows`, in batches, and keep those rows alone."""
    groups = range(file.num_row_groups)
    starts = [0, *accumulate(file.metadata.row_group(number).num_rows for number in groups)]
    chosen = [n for n in groups if starts[n] < rows.stop and starts[n + 1] > rows.start]
    if rows.start == rows.stop:
        raise IndivisibleError("there are more ranks than rows.")
    start, kept = starts[chosen[0]], []
    for batch in file.iter_batches(
        min(_BATCH_ROWS, (rows.stop - rows.start) // 8 + 1), chosen, names
    ):
        if start + len(batch) > rows.start:
            kept.append(batch[max(0, rows.start - start) : rows.stop - start])
        if (start := start + len(batch)) >= rows.stop:
            break
    return pa.Table.from_batches(kept)


def plain_columns(sheet: Sheet) -> Sheet:
    """Decode categories, turn decimals into numbers, and give a struct's fields a column each.

    A column that no property can hold, such as a map, is left out and named.
    """
    table, columns = sheet.table, {}
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            raise UsageError(f"{sheet.name} has two columns named {name!r}. Rename one.")
        if (kind := _plain_type(values.type)) is None:
            reason = f"no property can hold the type {values.type}, which it has in {sheet.name}"
            sheet = sheet.noting(name, reason)
            continue
        try:
            columns[name] = _converted(values, kind)
            if (row := _first_rounded(values, columns[name])) is not None:
                reason = f"a float keeps about 16 digits, and {sheet.where(row)} has more"
                sheet = sheet.noting(f"the last digits of {name}", reason)
        except pa.ArrowException:
            # Whole numbers past 64 bits are codes, whose digits a float would lose.
            columns[name] = values.cast(pa.string())
    return Sheet(pa.table(columns), sheet.name, sheet.where, sheet.left_out)


def _converted(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Arrow's own cast of a decimal can miss the nearest float, as that of its text does not."""
    if pa.types.is_decimal(values.type) and values.type.scale:
        values = values.cast(pa.string())
    elif pa.types.is_list(values.type) and pa.types.is_decimal(values.type.value_type):
        values = values.cast(pa.list_(pa.string()))
    return values.cast(kind)


def _first_rounded(given: pa.ChunkedArray, converted: pa.ChunkedArray) -> int | None:
    """The first row whose decimal has digits that its float lacks."""
    if not (pa.types.is_decimal(given.type) and given.type.precision > _FLOAT_DIGITS):
        return None
    again = converted.cast(pa.string()).cast(pa.decimal256(76, given.type.scale), safe=False)
    row: int = pc.index(pc.not_equal(given.cast(again.type), again), True).as_py()
    return row if row >= 0 else None


def _plain_type(kind: pa.DataType) -> pa.DataType | None:
    types = pa.types
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_decimal(kind):
        return pa.float64() if kind.scale else pa.int64()
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        item = _plain_type(kind.value_type)
        return None if item is None else kind if item == kind.value_type else pa.list_(item)
    if types.is_string_view(kind):
        return pa.large_string()
    if types.is_uint64(kind):
        return pa.int64()
    return None if types.is_nested(kind) and not types.is_union(kind) else kind


def _names(file: pq.ParquetFile) -> list[str]:
    # pandas saves an unnamed index as such a column.
    return [name for name in file.schema_arrow.names if not name.startswith("__index_")]


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    source: Path | pa.BufferReader = path
    if plain_name(path).name != path.name.lower():
        with open_bytes(path) as file:
            source = pa.BufferReader(file.read())
    try:
        with pq.ParquetFile(source) as opened:
            yield opened
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        raise UsageError(f"{path} is not a readable Parquet file: {error}") from error
