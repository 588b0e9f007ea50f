"""Finding a file's separator, comments and first row from its first lines."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.delimited.records import (
    ANY_COMMENT,
    CLEAR_COMMENT,
    WHITESPACE,
    Dialect,
    Record,
)
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.streams import open_text, plain_name

type HeaderTest = Callable[[Sequence[str]], bool]

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 50
_MAX_CHARACTERS = 2**20
_EXCEL_SEPARATOR = re.compile(r"sep=([,;\t|])[\r\n]*")
_MOVIELENS_ROW = re.compile(r"\d+(::[\d.]+)+\s*")
_COUNT = re.compile(r"\s*\d+\s*")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Head:
    """The start of a delimited file."""

    dialect: Dialect
    rows: Sequence[Record]
    """Its first rows, from the header on if it has one. An empty file has none."""
    above: Sequence[str] = ()
    """The lines before them: comments, blank lines, or a title."""

    @classmethod
    def read(
        cls,
        path: Path,
        options: FileOptions,
        is_header: HeaderTest | None = None,
        verbatim: bool = False,
    ) -> "Head":
        """Start at the first row that `is_header`, or else at the first that is no comment."""
        lines = _first_lines(path, options)
        if lines and (declared := _EXCEL_SEPARATOR.fullmatch(lines[0])):
            lines[0] = "\n"
            options = options.model_copy(update={"separator": options.separator or declared[1]})
        unmarked = next(
            (line for line in lines if line.strip() and not ANY_COMMENT.match(line)), ""
        )
        comment = ANY_COMMENT if re.match(r"\s*\d+[\s,;|]", unmarked) else CLEAR_COMMENT
        given = options.separator or ("::" if _MOVIELENS_ROW.fullmatch(unmarked) else None)
        separators = [given] if given else [*_SEPARATORS, WHITESPACE]
        dialects = [
            Dialect(path, own, options.quotes, None if verbatim else comment, not verbatim)
            for own in separators
        ]
        if is_header and (head := _at_header(lines, dialects, is_header)):
            return head
        if not verbatim and (head := _below_count(lines, dialects)):
            return head
        dialect = _most_regular(lines, dialects)
        rows = _with_row_names(_sample(dialect, lines))
        if not rows:
            with open_text(path, options) as text:  # The first row is long, or has a stray quote.
                rows = [*islice(dialect.records(text), 1)]
        return cls(dialect, rows, lines[: rows[0].line - 1] if rows else ())

    @property
    def title(self) -> list[str]:
        """The lines above the header that are neither blank nor comments."""
        lines = (line.strip(f"{self.dialect.separator} \t\r\n") for line in self.above)
        return [line for line in lines if line and not ANY_COMMENT.match(line)]


def _first_lines(path: Path, options: FileOptions) -> list[str]:
    lines, rows, size = [], 0, 0
    with open_text(path, options) as text:
        for line in text:
            lines.append(line)
            rows, size = rows + (not ANY_COMMENT.match(line)), size + len(line)
            if rows > _LINES_SEARCHED or (size > _MAX_CHARACTERS and len(lines) > 2):
                break
    if lines and "\0" in lines[0]:
        raise UsageError(f"{path} is not text, or needs its `encoding`, such as utf-16-le.")
    return lines


def _sample(dialect: Dialect, lines: Sequence[str], start: int = 0) -> list[Record]:
    """The rows up to the first stray quote, which may only be a sign of the wrong separator."""
    rows: list[Record] = []
    with suppress(UsageError):
        rows.extend(dialect.records(lines[start:], start + 1))
    return rows


def _at_header(lines: list[str], dialects: list[Dialect], is_header: HeaderTest) -> Head | None:
    first_row = next((n for n, line in enumerate(lines) if not ANY_COMMENT.match(line)), 0)
    for number in range(max(0, first_row - 2), len(lines)):
        # SNAP and NumPy write the header as a comment.
        mark = ANY_COMMENT.match(lines[number])
        line = lines[number][mark.end() :] if mark and lines[number][1:2] not in ",;|" else None
        for dialect in dialects:
            found = _sample(replace(dialect, comment=None), [line or lines[number]])
            if not (found and is_header([cell.strip() for cell in found[0].cells])):
                continue
            header = found[0]._replace(line=number + 1)
            if len(header.cells) == 1 and len(dialects) > 1:
                is_csv = plain_name(dialect.path).suffix == ".csv"
                dialect = replace(dialect, separator="," if is_csv else "\t")
            if not (line or any(map(ANY_COMMENT.match, lines[:number]))):
                dialect = replace(dialect, comment=None)
            rows = _sample(dialect, lines, number + 1)
            if _are_rows(_sample(dialect, lines[:number]), len(header.cells)):
                return None
            header, *rows = _with_row_names([header, *rows])
            # A sentence, such as "Links from page to page", may have a header's words.
            may_be_prose = line or dialect.separator == WHITESPACE
            if not may_be_prose or (rows and len(rows[0].cells) == len(header.cells)):
                return Head(dialect, [header, *rows], lines[:number])
    return None


def _below_count(lines: list[str], dialects: list[Dialect]) -> Head | None:
    """OpenKE and others write a count on the first line, which is then no row."""
    if not (lines and _COUNT.fullmatch(lines[0])):
        return None
    dialect = _most_regular(["\n", *lines[1:]], dialects)
    rows = _sample(dialect, lines, 1)
    if not (rows and _are_rows(rows, len(rows[0].cells))):
        return None
    return Head(dialect, rows, lines[: rows[0].line - 1])


def _with_row_names(rows: list[Record]) -> list[Record]:
    """Give a header the blank first cell that R's write.table leaves out above its row numbers."""

    def is_numbered(row: Record) -> bool:
        quoted_numbers = [at for at in row.quoted if NUMBER.fullmatch(row.cells[at])]
        return len(row.cells) == len(rows[0].cells) + 1 and quoted_numbers == [0]

    if len(rows) < 2 or not rows[0].quoted or not all(map(is_numbered, rows[1:])):
        return rows
    return [Record(rows[0].line, ["", *rows[0].cells]), *rows[1:]]


def _are_rows(above: Sequence[Record], width: int) -> bool:
    """In a graph of words, a later row may look like a header, as "head,tail" does."""
    return len(above) > 1 and all(len([*filter(None, row.cells)]) == width > 1 for row in above)


def _most_regular(lines: list[str], dialects: list[Dialect]) -> Dialect:
    """The dialect that gives every row the same number of cells."""
    samples = {dialect: _sample(dialect, lines) for dialect in dialects}
    splitting = [own for own, rows in samples.items() if rows and len(rows[0].cells) > 1]
    regular = [own for own in splitting if len({len(row.cells) for row in samples[own]}) == 1]
    by_separator = {own.separator: own for own in regular}
    if spaced := by_separator.pop(WHITESPACE, None):
        cells = [cell for row in samples[spaced] for cell in row.cells]
        is_numbers = all(NUMBER.fullmatch(cell) and cell[-1] != "," for cell in cells)
        tabbed = by_separator.get("\t")
        if is_numbers and not (tabbed and samples[tabbed] == samples[spaced]):
            return spaced
    if len(by_separator) > 1 and "\t" not in by_separator:
        first, second, *_ = by_separator
        row = samples[by_separator[first]][0]
        raise UsageError(
            f"{dialects[0].path}, line {row.line}: {first.join(row.cells)[:60]!r} can be split at "
            f"{first!r} or at {second!r}. Give the `separator`."
        )
    is_csv = plain_name(dialects[0].path).suffix == ".csv"
    fallback = dialects[0] if is_csv or len(dialects) == 1 else dialects[_SEPARATORS.index("\t")]
    marked = [own for own in splitting if own.separator != WHITESPACE]
    if spaced and marked and len({len(row.cells) > 1 for row in samples[marked[0]]}) > 1:
        marked = []
    return by_separator.get("\t") or [*by_separator.values(), *marked, *splitting[-1:], fallback][0]
