"""Reading a delimited file's rows as columns of text.

pyarrow reads a regular file. It knows no comments or line numbers and forgives a stray quote, so
any other file goes through `Dialect.records`.
"""

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import batched, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.delimited.cells import NA, is_integer
from gpart_neo4j.stores.files.delimited.head import Head
from gpart_neo4j.stores.files.delimited.records import ANY_COMMENT, WHITESPACE, Dialect, Record
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.shares import ALL_ROWS, IndivisibleError, RowShare
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.streams import Content, count_lines, open_text, read_lines, read_utf8

_BLOCK = 2**17
_BATCH_CELLS = 2**16
_UNEVEN = {
    "skip": "skipped",
    "fit": "filled up with missing values, or cut off after the last column",
    "join": "read with each separator before a space as text",
}


def read_rows(
    head: Head,
    options: FileOptions,
    names: Sequence[str],
    has_header: bool,
    keys: Collection[str],
    share: RowShare = ALL_ROWS,
) -> Sheet:
    """Read the cells as trimmed text, in which null stands for an NA without quotes.

    The columns of `keys` may come back as integers, where that loses nothing.
    """
    dialect, first = head.dialect, head.rows[0]
    skipped = first.line - 1 + has_header * (1 + sum(cell.count("\n") for cell in first.cells))
    sample = head.rows[has_header:]
    integers = [
        name
        for at, name in enumerate(names)
        if name in keys and all(is_integer("".join(row.cells[at : at + 1])) for row in sample)
    ]
    start, content = (
        (0, read_utf8(dialect.path, options))
        if share == ALL_ROWS
        else read_lines(dialect.path, options, share)
    )
    skipped = 0 if share.rank else skipped
    table = _read_regular(content, dialect, skipped, names, integers)
    if table is None and (tidy := _tidied(content, dialect)):
        table = _read_regular(*tidy, skipped, names, integers)

    def where(row: int) -> str:
        return _place(dialect, options, skipped + count_lines(dialect.path, start), row)

    if table is not None:
        return Sheet(table, str(dialect.path), where)
    if share != ALL_ROWS:
        raise IndivisibleError(f"{dialect.path} does not have one row on each line.")
    del content
    return _read_irregular(dialect, options, skipped, names)


def _read_regular(
    content: Content, dialect: Dialect, skipped: int, names: Sequence[str], integers: Sequence[str]
) -> pa.Table | None:
    """Read a file that has one row on each line, or return `None`."""
    lines = re.match(rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*+(?:\r\n?|\n|\Z)){%d}" % skipped, content)
    start = lines.end() if lines else 0
    if not _is_regular(content, start, dialect):
        return None
    body = pa.py_buffer(content)[start:]
    if integers and _has_padded_number(np.frombuffer(body, np.uint8), dialect.separator):
        integers = ()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**20, 2**12 * len(names))),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quotes != "none" and '"'
            ),
            pyarrow.csv.ConvertOptions(
                column_types={n: pa.int64() if n in integers else pa.string() for n in names},
                null_values=[NA, f" {NA}", f"{NA} ", f" {NA} "],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return _read_regular(content, dialect, skipped, names, ()) if integers else None
    table = _trimmed(table, dialect)
    blanks = (pc.equal(column, "") for column in table.columns if column.type == pa.string())
    if dialect.separator == WHITESPACE:
        return None if any(pc.any(blank).as_py() for blank in blanks) else table
    return None if not integers and pc.any(reduce(pc.and_, blanks)).as_py() else table


def _tidied(content: Content, dialect: Dialect) -> tuple[bytes, Dialect] | None:
    """The same lines with comments blanked and short separators, if a search can do it safely."""
    has_comments, is_spaced = dialect.comment is ANY_COMMENT, dialect.separator == WHITESPACE
    is_long = len(dialect.separator) > 1 and content.find(b"\t", 0) < 0
    if not (has_comments or is_spaced or is_long) or content.find(b'"', 0) >= 0:
        return None
    text = content[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if has_comments:
        text = re.sub(rb"\n[#%].*", b"\n", text)
    if is_long:
        return text.replace(dialect.separator.encode(), b"\t"), replace(dialect, separator="\t")
    if not is_spaced:
        return text, dialect
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" "), dialect


def _is_regular(content: Content, start: int, dialect: Dialect) -> bool:
    """Whether the rows are free of comments, and each quoted cell is closed on its own line."""

    def has(text: bytes) -> bool:
        # The search for one byte is many times faster.
        return content.find(text[-1:], start) >= 0 and content.find(text, start) >= 0

    if len(dialect.separator.encode()) > 1 or (dialect.separator == WHITESPACE and has(b"\t")):
        return False
    if dialect.comment and any(map(has, (b"\n#", b"\n%", b"\r#", b"\r%"))):
        return False
    if dialect.comment and content[start : start + 1] in (b"#", b"%"):
        return False
    if dialect.quotes == "none" or not has(b'"'):
        return True
    if dialect.quotes == "backslash":
        return False
    edge = re.escape(dialect.separator.encode()) + rb"\r\n"
    quoted = rb'(?<![^%s])"(?:[^"\r\n]++|"")*+"(?![^%s])' % (edge, edge)
    inside_bare_cell = rb'(?<=[^%s ])"' % edge
    pattern = re.compile(rb'(?:[^"]++|%s|%s)*+' % (quoted, inside_bare_cell))
    return bool(pattern.fullmatch(memoryview(content)[start:]))


def _has_padded_number(text: np.ndarray, separator: str) -> bool:
    """Whether a cell starts like 007, 0x1F or -0, which pyarrow would take for an integer."""
    if re.match(rb"-?0\w|-0", text[:3].tobytes()):
        return True
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK + 2]
        before, after, own = block[:-2], block[2:], ord(separator)
        is_first = before < ord(".") if own < ord(".") else (before < ord(".")) | (before == own)
        if not (zero := is_first & (block[1:-1] == ord("0"))).any():
            continue
        goes_on = (after >= ord("0")) & (after != own)
        if (zero & (goes_on | (before == ord("-")) & (after != ord(".")))).any():
            return True
    return False


def _place(dialect: Dialect, options: FileOptions, skipped: int, row: int) -> str:
    with open_text(dialect.path, options) as text:
        lines = enumerate(islice(text, skipped, None), skipped + 1)
        filled = (number for number, line in lines if dialect.is_row(line))
        return f"{dialect.path}, line {next(islice(filled, row, None), '?')}"


def _read_irregular(
    dialect: Dialect, options: FileOptions, skipped: int, names: Sequence[str]
) -> Sheet:
    lines, uneven, comments = array("q"), list[int](), list[int]()

    def rows(records: Iterator[Record]) -> Iterator[Sequence[str | None]]:
        for record in records:
            line, cells, quoted = record
            if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
                uneven.append(line)
                if not (cells := _evened(record, len(names), dialect, options)):
                    continue
            lines.append(line)
            yield [
                None if cell.strip() == NA and at not in quoted else cell
                for at, cell in enumerate(cells[: len(names)])
            ]

    schema = pa.schema(dict.fromkeys(names, pa.string()))
    with open_text(dialect.path, options) as text:
        every = rows(dialect.records(islice(text, skipped, None), skipped + 1, comments))
        batches = [
            pa.record_batch([*zip(*batch, strict=True)], schema=schema)
            for batch in batched(every, max(256, _BATCH_CELLS // len(names)))
        ]
    left_out = {}
    if uneven and options.uneven_rows:
        reason = (
            f"{len(uneven):,} rows without {len(names)} cells were "
            f"{_UNEVEN[options.uneven_rows]}, the first on line {uneven[0]}"
        )
        left_out[f"uneven rows of {dialect.path.name}"] = reason
    if comments and dialect.comment is not ANY_COMMENT:
        reason = f"{len(comments):,} lines start with # or %, the first on line {comments[0]}"
        left_out[f"comments among the rows of {dialect.path.name}"] = reason
    table = _trimmed(pa.Table.from_batches(batches, schema), dialect)
    return Sheet(
        table, str(dialect.path), lambda row: f"{dialect.path}, line {lines[row]}", left_out
    )


def _evened(record: Record, width: int, dialect: Dialect, options: FileOptions) -> list[str]:
    """The cells of a row that has too few or too many, as the key `uneven_rows` says."""
    if options.uneven_rows == "skip":
        return []
    if options.uneven_rows == "fit":
        return record.cells + [""] * (width - len(record.cells))
    if options.uneven_rows == "join":
        groups: list[list[str]] = []
        for cell in record.cells:
            if not (groups and cell.startswith(" ")):
                groups.append([])
            groups[-1].append(cell)
        if len(groups) == width:
            return [*map(dialect.separator.join, groups)]
    raise UsageError(
        f"{dialect.path}, line {record.line} has {len(record.cells)} cells, and the table has "
        f"{width} columns: {dialect.separator.join(record.cells)[:200]!r}. Mend the row, or set "
        "`uneven_rows` to skip, fit or join."
    )


def _trimmed(table: pa.Table, dialect: Dialect) -> pa.Table:
    if not dialect.trims:
        return table
    columns = [pc.utf8_trim_whitespace(c) if c.type == pa.string() else c for c in table.columns]
    return pa.table(columns, table.column_names)
