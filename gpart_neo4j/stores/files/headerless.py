"""What an edge list's values say of its header and its columns, where no known name does."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.column_roles import listed
from gpart_neo4j.stores.files.delimited.cells import MISSING, NA
from gpart_neo4j.stores.files.delimited.head import NUMBER, Head
from gpart_neo4j.stores.files.delimited.records import WHITESPACE
from gpart_neo4j.stores.files.sheets import EdgeSheet

type Rows = Sequence[Sequence[str]]

_PAIR = ("source", "target")
_WEIGHTED, _TRIPLE = (*_PAIR, "weight"), ("source", "type", "target")
_KONECT = re.compile(r"% (sym|asym|bip)\s+\w+\s*")
_KONECT_COLUMNS = (*_WEIGHTED, "time")
_COLUMN_WORD = re.compile(
    r"(?i).*[ _.](id|name|code)|(employee|manager|boss|supervisor|parent|child|user|item|product"
    r"|customer|supplier|buyer|seller|sender|receiver|recipient|caller|callee|payer|payee|follower"
    r"|followee|friend|person|member|group|company|author|paper|actor|movie|student|teacher|word"
    r"|gene|protein|drug|disease|page|category|entity|character|node|name|source|target)s?(id|\d)?"
)
_NO_VALUE = {*MISSING, NA}
_FIRST_ROWS = 1000
_NAMES_BY_KINDS = {
    r"\w+ \w+": _PAIR,
    r"(text|integer|mixed) (text|integer|mixed) decimal|text text integer": _WEIGHTED,
    r"integer text (integer|text)|text text text": _TRIPLE,
}


def has_header(rows: Rows) -> bool | None:
    """Whether the first row names the columns, if numbers show it. A name is no number."""
    if _has_index(rows):
        return True
    if any(map(NUMBER.fullmatch, rows[0])):
        return False
    columns = zip(rows[0], zip(*rows[1:], strict=False), strict=False)
    over_numbers = (name for name, below in columns if _kind(below) in ("integer", "decimal"))
    return any(name not in _NO_VALUE for name in over_numbers) or None


def may_be_header(rows: Rows) -> bool:
    """Whether a first row in which numbers show no header could still be one."""
    return _are_positions(rows[0]) or has_header(rows) is None


def require_no_header(edges: EdgeSheet, head: Head, rows: Rows, is_named: bool) -> None:
    """Refuse a first row that was read as a relationship, and may as well be a header.

    `is_named` says that the key `columns` was given, which settles it for a row of words.
    """
    if len(edges.sheet.table) < 2:
        return
    if _are_positions(rows[0]):
        if not _is_numbered_by_pandas(edges, head, rows):
            return
        otherwise = "set it to false"
    elif is_named or has_header(rows) is False or _first_row_recurs(edges):
        return
    else:
        otherwise = f"set `columns` to {','.join(edges.sheet.table.column_names)}"
    raise UsageError(
        f"{edges.sheet.where(0)} has {listed(rows[0])}, which may be a header or a relationship. "
        f"If it is a header, set `header`. If not, {otherwise}."
    )


def column_names(rows: Rows, head: Head, path: Path) -> Sequence[str]:
    """The columns of a file with no header, if they have one reading."""
    columns = [*zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)]
    while not any(columns[-1]):  # Each line ends with a separator.
        columns.pop()
    if head.above and _KONECT.fullmatch(head.above[0]) and 2 <= len(columns) <= 4:
        return _KONECT_COLUMNS[: len(columns)]
    if head.dialect.separator == WHITESPACE:
        _require_no_spaced_name(head)
    kinds = " ".join(map(_kind, columns))
    for pattern, names in _NAMES_BY_KINDS.items():
        if re.fullmatch(pattern, kinds) and not (names == _TRIPLE and _ends_come_first(columns)):
            return names
    start = f"{path} starts with {listed(rows[0])}"
    if len(columns) == 1:
        raise UsageError(f"{start}, but an edge list has two columns. Give its `separator`.")
    if len(columns) == 3:
        example = f"{','.join(_WEIGHTED)} or {','.join(_TRIPLE)} or source,target,type"
    else:
        example = ",".join([*_WEIGHTED, "time", "..."][: len(columns)])
    raise UsageError(
        f"{start}, and does not say what they are. Set `columns`, such as {example}, and also "
        "`header` if that row is one."
    )


def _are_positions(cells: Sequence[str]) -> bool:
    """Whether a row is 0, 1 and so on, as the header of a data frame with no names is."""
    return len(cells) > 1 and all(cell == str(at) for at, cell in enumerate(cells))


def _has_index(rows: Rows) -> bool:
    """Whether the first column has no name and numbers the rows, as pandas and R write it."""
    (corner, *names), below = rows[0], [row[0] for row in rows[1:]]
    if corner or not all(names):
        return False
    are_words = not any(map(NUMBER.fullmatch, names))
    return _are_positions(names) or (are_words and _kind(below) == "integer")


def _is_numbered_by_pandas(edges: EdgeSheet, head: Head, rows: Rows) -> bool:
    """Whether a first row of 0, 1 and so on is unlike the rows below it."""
    columns = [*zip(*rows[1:], strict=False)]
    if any(any(own) and _kind(own) == "text" for own in columns):
        return True
    if head.dialect.separator != ",":
        return False
    # A data frame writes each float with a point, so a bare 2 is not one of them.
    if any(all("." in cell for cell in own) for own in columns):
        return True
    # Nodes that are numbered from 0 go on with 2, even if the first two have no other edge.
    return not _occur_below(edges, (edges.source, edges.target), ["0", "1", "2"])


def _first_row_recurs(edges: EdgeSheet) -> bool:
    """Whether the first row's type or keys occur again, as the names of columns would not."""
    table, ends, kind = edges.sheet.table, (edges.source, edges.target), edges.type_column
    if kind and _occur_below(edges, [kind], [table[kind][0].as_py()]):
        return True
    keys = [table[name][0].as_py() for name in ends]
    lone = [key for key in keys if not _occur_below(edges, ends, [key])]
    # In "employee,manager", one name may well be a key too.
    return not lone or (len(lone) == 1 and not _COLUMN_WORD.fullmatch(str(lone[0])))


def _occur_below(edges: EdgeSheet, names: Sequence[str], values: Sequence[str | None]) -> bool:
    """Whether these columns have any of the values below their first row."""
    wanted = pa.array(values).cast(pa.string())
    # The start of a column mostly settles it, which spares turning all its integers into text.
    pieces = (edges.sheet.table[name][1:stop] for stop in (_FIRST_ROWS, None) for name in names)
    found = (pc.is_in(own.cast(pa.string()), wanted, skip_nulls=True) for own in pieces)
    return any(pc.any(own).as_py() for own in found)


def _require_no_spaced_name(head: Head) -> None:
    """Three capitalised words are likelier two names, one with a space, than a triple."""
    for line, cells, quoted in head.rows:
        if len(cells) == 3 and not quoted and all(c.isalpha() and c.istitle() for c in cells):
            raise UsageError(
                f"{head.dialect.path}, line {line} has {' '.join(cells)[:60]!r}, which may be a "
                "triple or two names. If names have spaces, put a tab between them, or quotes "
                f"around them. If not, set `columns` to {','.join(_TRIPLE)}."
            )


def _ends_come_first(columns: Rows) -> bool:
    """Whether the first column shares more values with the second than with the third."""
    first, second, third = map(set, columns)
    return len(first & second) > len(first & third)


def _kind(cells: Sequence[str]) -> str:
    """What a column has: integer, decimal, text, or mixed if only most cells are numbers."""
    filled = [cell for cell in cells if cell not in _NO_VALUE]
    numbers = [*filter(NUMBER.fullmatch, filled)]
    if 2 * len(numbers) <= len(filled):
        return "text"
    if len(numbers) < len(filled):
        return "mixed"
    return "integer" if all(cell.lstrip("+-").isdigit() for cell in filled) else "decimal"
