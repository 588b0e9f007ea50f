"""Splitting lines into cells, while keeping what a message needs: the line, and the quotes."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpart_neo4j.errors import UsageError

WHITESPACE = " "
"""As a separator, any run of spaces and tabs."""
ANY_COMMENT = re.compile(r"[#%]+ ?")
CLEAR_COMMENT = re.compile(r"[#%](?![^\W_])")
"""For keys that are text, among which #python and %C3%89cole are keys."""
_INSIDE_QUOTES = {
    "doubled": (re.compile(r'(?:[^"]++|"")*+'), re.compile(r'"(")')),
    "backslash": (re.compile(r'(?:[^"\\]++|\\.?)*+', re.DOTALL), re.compile(r'\\(["\\])')),
}


class Record(NamedTuple):
    line: int
    cells: list[str]
    quoted: Collection[int] = ()
    """The positions of the cells that were in quotes."""


@dataclass(frozen=True)
class Dialect:
    """How a file writes its rows."""

    path: Path
    separator: str
    quotes: str | None = None
    """The key `quotes`. `None` is doubled, but refuses a cell that seems to hold whole rows."""
    comment: re.Pattern[str] | None = None
    """Matches the start of a line that is no row."""
    trims: bool = True
    """Whether the spaces around a cell's text are padding."""

    def is_row(self, line: str) -> bool:
        return bool(line.strip()) and not (self.comment and self.comment.match(line))

    def records(
        self, lines: Iterable[str], first_line: int = 1, comments: list[int] | None = None
    ) -> Iterator[Record]:
        """The rows that are neither blank nor comments. The latter's lines go into `comments`."""
        numbered, comment, separator = enumerate(lines, first_line), self.comment, self.separator
        for number, line in numbered:
            if comment and comment.match(line):
                if comments is not None:
                    comments.append(number)
                continue
            if '"' in line and self.quotes != "none":
                record = self._with_quotes(number, line, numbered)
            elif separator == WHITESPACE:
                record = Record(number, re.findall(r"[^ \t\r\n]+", line))
            else:
                record = Record(number, line.rstrip("\r\n").split(separator))
            if any(map(str.strip, record.cells)):
                yield record

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
        """What opens a quoted cell, what a bare cell is, and what ends either."""
        if self.separator == WHITESPACE:
            patterns = r'[ \t]*+"', r"[ \t]*+[^ \t\r\n]*+", r"[ \t]*+[\r\n]*+\Z|([ \t]++)"
        else:
            own, first = re.escape(self.separator), re.escape(self.separator[0])
            patterns = (
                r' *+"',
                rf"(?:[^{first}\r\n]++|(?!{own})[^\r\n])*+",
                rf" *+(?:({own})|[\r\n]*+\Z)",
            )
        opening, bare, end = map(re.compile, patterns)
        return opening, bare, end

    def _with_quotes(self, number: int, line: str, more: Iterator[tuple[int, str]]) -> Record:
        opening, bare, end = self._patterns
        inside, escaped = _INSIDE_QUOTES[self.quotes or "doubled"]
        cells, quoted, at, current = list[str](), set[int](), 0, number
        runs_on: list[tuple[int, list[str]]] = []
        while True:
            if found := opening.match(line, at):
                pieces, at, opened = [], found.end(), current
                while (stop := _end_of(inside, line, at)) == len(line):
                    pieces.append(line[at:])
                    (current, line), at = next(more, (0, "")), 0
                    if not line:
                        raise self._stray_quote(opened, pieces[0], "is never closed")
                pieces.append(line[at:stop])
                if not (found := end.match(line, stop + 1)):
                    raise self._stray_quote(opened, pieces[0], "is not closed at the cell's end")
                if len(pieces) > 1:
                    runs_on.append((opened, pieces))
                quoted.add(len(cells))
                cells.append(escaped.sub(r"\1", "".join(pieces)))
            else:
                stop = _end_of(bare, line, at)
                cells.append(line[at:stop])
                found = end.match(line, stop)
            if not (found and found[1]):
                break
            at = found.end()
        for opened, pieces in () if self.quotes else runs_on:
            self._require_no_rows(opened, pieces, len(cells))
        return Record(number, cells, quoted)

    def _require_no_rows(self, line: int, pieces: list[str], width: int) -> None:
        """Two stray quotes make valid CSV, in which one cell swallows the rows between them."""
        counts = [piece.count(self.separator) for piece in pieces]
        is_rows = sum(counts) == (width - 1) * (len(counts) - 1)
        if width > 1 and is_rows and all(count == width - 1 for count in counts[1:-1]):
            problem = f"takes in {len(pieces) - 1:,} more lines that look like rows"
            raise self._stray_quote(line, pieces[0], problem, "doubled if they are one cell")

    def _stray_quote(
        self, line: int, text: str, problem: str, other: str = 'backslash if cells have \\"'
    ) -> UsageError:
        return UsageError(
            f"{self.path}, line {line}: the quote that opens {text.rstrip()[:40]!r} {problem}. "
            f"Set `quotes` to none if quotes are plain text, or to {other}."
        )


def _end_of(pattern: re.Pattern[str], line: str, start: int) -> int:
    found = pattern.match(line, start)
    return found.end() if found else start
