"""Reading one table: a delimited text or Parquet file, or a folder of parts as Spark writes it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import parquet
from gpart_neo4j.stores.files.delimited.head import Head, HeaderTest
from gpart_neo4j.stores.files.delimited.sheet import read_text, with_types
from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.shares import ALL_ROWS, IndivisibleError, RowShare
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.streams import read_utf8

_QUOTED_BACKSLASHES = re.compile(rb'(?<![^,;|\t\n])"[^"\r\n]*?\\\\')


def everything(name: str) -> bool:
    return True


def first_rows(
    path: Path, options: FileOptions, is_header: HeaderTest | None = None
) -> list[list[str]]:
    """Peek at up to 50 rows, from the first that `is_header` or else the first that is no comment.

    Of a Parquet file it gives the column names alone, and of an empty file nothing.
    """
    for part in _parts(path):
        if parquet.is_parquet(part):
            return [parquet.column_names(part)]
        if rows := Head.read(part, options, is_header).rows:
            return [[cell.strip() for cell in row.cells] for row in rows]
    return []


def first_head(path: Path, options: FileOptions, is_header: HeaderTest) -> Head:
    """The start of a table of delimited text, which must have a row."""
    return next(head for part in _parts(path) if (head := Head.read(part, options, is_header)).rows)


def separator_of(path: Path, options: FileOptions, is_header: HeaderTest) -> str | None:
    """What parts the cells of a file with a header, unless it is a Parquet file."""
    if parquet.is_parquet(path):
        return None
    return Head.read(path, options, is_header).dialect.separator


def read_sheet(
    path: Path,
    options: FileOptions,
    *,
    names: Sequence[str] | None = None,
    has_header: bool = True,
    is_header: HeaderTest | None = None,
    keys: Collection[str] = (),
    text: Collection[str] = (),
    wanted: Callable[[str], bool] = everything,
    verbatim: bool = False,
    share: RowShare = ALL_ROWS,
) -> Sheet:
    """Read a table, and give each column the type of its values.

    `names` take the place of the header's, and are needed without `has_header`. `is_header` finds a
    header below a title or in a comment. The columns of `keys` become integers if all are plain
    ones, and otherwise stay text, as those of `text` do: only a blank cell is missing there, and
    `delimited.cells.typed` can type them later. Any other that is not `wanted` may come back empty.
    With `verbatim`, no line is a comment, and cells keep the spaces around them.
    A `share` is one of the rows of a single file, and otherwise of the parts.
    """
    parts = mine = _parts(path)
    if len(parts) > 1:
        mine, share = parts[share.of(len(parts))], ALL_ROWS
        if not mine:
            raise IndivisibleError(f"{path} has fewer parts than there are ranks.")
    if parts and all(map(parquet.is_parquet, parts)):
        own = parquet.column_names(parts[0])
        if names is not None and len(names) != len(own):
            raise UsageError(f"{path} has {len(own)} columns, and {len(names)} names were given.")
        renamed = dict(zip(own, names or own, strict=True))

        def is_read(name: str) -> bool:
            name = renamed.get(name, name)
            return name in keys or name in text or wanted(name)

        sheet = _joined(path, {part: parquet.read_parquet(part, is_read, share) for part in mine})
        columns = [renamed.get(name, name) for name in sheet.table.column_names]
        return replace(sheet, table=sheet.table.rename_columns(columns))

    options = options if path in parts else _quoting(parts, options)
    heads = [Head.read(part, options, is_header, verbatim) for part in parts]
    if not (heads := [head for head in heads if head.rows]):
        if names is None:
            raise UsageError(f"{path} is empty.")
        return Sheet(pa.table({name: pa.array([], pa.string()) for name in names}), str(path), str)
    sheets = {}
    for head in heads:
        if has_header and head.rows[0].cells != heads[0].rows[0].cells:
            raise UsageError(
                f"{head.dialect.path} does not start with the header of {heads[0].dialect.path}."
            )
        if head.dialect.path in mine:
            sheets[head.dialect.path] = read_text(head, options, names, has_header, keys, share)
    if not sheets:
        raise IndivisibleError(f"{mine[0]} is empty.")
    sheet = _joined(path, sheets)
    if not len(sheet.table) and (skipped := heads[0].rows[has_header:]):
        raise UsageError(
            f"`uneven_rows` would skip every row of {path}: line {skipped[0].line} has "
            f"{len(skipped[0].cells)} cells, and the table has {sheet.table.num_columns} columns. "
            "Check `separator` and `columns`."
        )
    return with_types(sheet, heads[0], options, keys, text, wanted)


def _parts(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(f"there is no file or folder at {path}.")
    return [part for part in visible_files(path) if part.stat().st_size]


def _quoting(parts: Sequence[Path], options: FileOptions) -> FileOptions:
    """Spark puts a backslash before a quote or a backslash inside a cell, in all its parts."""
    if options.quotes:
        return options
    doubt = ""
    for part in parts:
        content = read_utf8(part, options)
        if content.find(b"\\", 0) < 0:
            continue
        if content.find(b'\\"', 0) >= 0:
            return options.model_copy(update={"quotes": "backslash"})
        if not doubt and (found := _QUOTED_BACKSLASHES.search(content)):
            line = content[: found.start()].count(b"\n") + 1
            doubt = f"{part}, line {line} has {found[0][-40:].decode(errors='replace')}"
    if doubt:
        raise UsageError(
            f"{doubt}, which Spark writes for one backslash. Set `quotes` to backslash if it is "
            "one, or to doubled if it is two."
        )
    return options


def _joined(path: Path, parts: dict[Path, Sheet]) -> Sheet:
    """The parts as one sheet. A subfolder such as `year=2024` gives its rows that value."""
    sheets, tables = [*parts.values()], []
    if path in parts:
        return sheets[0]
    as_text = {f.name for own in sheets for f in own.table.schema if f.type == pa.string()}
    for part, sheet in parts.items():
        table = sheet.table
        for name in as_text & {*table.column_names}:
            table = table.set_column(table.column_names.index(name), name, table[name].cast("utf8"))
        for folder in part.relative_to(path).parts[:-1]:
            name, is_partition, value = map(unquote, folder.partition("="))
            if is_partition and name not in table.column_names:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                table = table.append_column(name, pa.repeat(pa.scalar(cell, "utf8"), len(table)))
        tables.append(table)
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise UsageError(f"the parts of {path} have different columns: {error}") from error
    starts = [0, *accumulate(map(len, tables))]
    left_out = {name: why for own in sheets for name, why in own.left_out.items()}
    places = [sheet.where for sheet in sheets]

    def where(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return places[part](row - starts[part])

    return Sheet(table, str(path), where, left_out)
