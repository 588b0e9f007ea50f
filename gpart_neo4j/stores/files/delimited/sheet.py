"""Reading delimited text, in one file or in several parts, as a typed sheet."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.delimited import cells
from gpart_neo4j.stores.files.delimited.head import NUMBER, Head
from gpart_neo4j.stores.files.delimited.rows import read_rows
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.shares import ALL_ROWS, RowShare
from gpart_neo4j.stores.files.sheets import Sheet

_UNNAMED = "\0"


def read_text(
    head: Head,
    options: FileOptions,
    names: Sequence[str] | None,
    has_header: bool,
    keys: Collection[str],
    share: RowShare = ALL_ROWS,
) -> Sheet:
    """One file's cells, not typed yet."""
    path, first = head.dialect.path, head.rows[0]
    names = [cell.strip() for cell in first.cells] if names is None else names
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UsageError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    widths = {len(row.cells) if row.cells[-1].strip() else 0 for row in head.rows[1:]}
    if has_header and len(head.rows) > 2 and widths == {len(names) + 1} and not options.uneven_rows:
        raise UsageError(
            f"{path}, line {first.line} names {len(names)} columns, and the rows below it have "
            f"{len(names) + 1} cells. Add the missing name, which is the first if R wrote it. "
            "For relationships, you can also name them all in `columns`."
        )
    names = [name or f"{_UNNAMED}{at}" for at, name in enumerate(names)]
    sheet = read_rows(head, options, names, has_header, keys, share)
    if title := head.title:
        below = "header" if has_header else "first row"
        reason = f"{title[0][:60]!r} stands above the {below}, which is on line {first.line}"
        return sheet.noting(f"the top of {path.name}", reason)
    return sheet


def with_types(
    sheet: Sheet,
    head: Head,
    options: FileOptions,
    keys: Collection[str],
    text: Collection[str],
    wanted: Callable[[str], bool],
) -> Sheet:
    """Type each column, and drop those with no name."""
    columns, quoted = {}, _quoted_numbers(head)
    for at, name in enumerate(sheet.table.column_names):
        values = sheet.table[at]
        if name.startswith(_UNNAMED):
            filled = cells.as_text(values).is_valid()
            # pandas and R save the index first, with no name.
            if (row := filled.index(True).as_py()) >= 0 and at:
                raise UsageError(
                    f"{sheet.where(row)} has {values[row].as_py()!r} in a column with no name."
                )
            if row >= 0:
                sheet = sheet.noting(f"column 1 of {head.dialect.path.name}", "it has no name")
        elif name in keys:
            columns[name] = cells.as_keys(values)
        elif name in text:
            columns[name] = cells.as_text(values)
        elif not wanted(name):
            columns[name] = pa.nulls(len(values))
        else:
            own = options.model_copy(update={"text_columns": [name]}) if at in quoted else options
            columns[name] = cells.typed(sheet, name, own, head.dialect.separator)
    return replace(sheet, table=pa.table(columns))


def _quoted_numbers(head: Head) -> set[int]:
    """The columns whose numbers have quotes without need, in a file where other numbers do not."""
    quoted, bare = set[int](), set[int]()
    for row in head.rows:
        for at, cell in enumerate(row.cells if row.quoted else ()):
            if NUMBER.fullmatch(cell) and "," not in cell:
                (quoted if at in row.quoted else bare).add(at)
    return quoted - bare if bare else set()
