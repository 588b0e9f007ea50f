"""What an edge list's values say of its header and its columns, where no known name does."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.column_roles import listed
from gpart_neo4j.stores.files.delimited.cells import MISSING, NA
from gpart_neo4j.stores.files.delimited.head import NUMBER
from gpart_neo4j.stores.files.sheets import EdgeSheet

type Rows = Sequence[Sequence[str]]

_PAIR = ("source", "target")
_WEIGHTED, _TRIPLE = (*_PAIR, "weight"), ("source", "type", "target")
_NO_VALUE = {*MISSING, NA}
_NAMES_BY_KINDS = {
    r"\w+ \w+": _PAIR,
    r"(text|integer|mixed) (text|integer|mixed) decimal|text text integer": _WEIGHTED,
    r"integer text (integer|text)|text text text": _TRIPLE,
}


def has_header(rows: Rows) -> bool | None:
    """Whether the first row names the columns, if numbers show it. A name is no number."""
    if any(map(NUMBER.fullmatch, rows[0])):
        return False
    columns = zip(rows[0], zip(*rows[1:], strict=False), strict=False)
    over_numbers = (name for name, below in columns if _kind(below) in ("integer", "decimal"))
    return any(name not in _NO_VALUE for name in over_numbers) or None


def first_row_recurs(edges: EdgeSheet) -> bool:
    """Whether a key or the type in the first row occurs again, as a column's name would not."""
    table, ends = edges.sheet.table, [edges.source, edges.target]
    for names in (ends, [edges.type_column] if edges.type_column else []):
        columns = [table[name].cast(pa.string()) for name in names]
        first = pa.array([column[0].as_py() for column in columns], pa.string())
        if any(pc.any(pc.is_in(column[1:], first, skip_nulls=True)).as_py() for column in columns):
            return True
    return False


def column_names(rows: Rows, path: Path) -> Sequence[str]:
    """The columns of a file with no header, if they have one reading."""
    columns = [*zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)]
    while not any(columns[-1]):  # Each line ends with a separator.
        columns.pop()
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
    raise UsageError(f"{start}, and does not say what they are. Set `columns`, such as {example}.")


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
